from typing import Annotated

from fastapi import APIRouter

from agent_recall.features.faces.http import CallerScope, TokenScope, provide
from agent_recall.features.gateway.dispatch import Dispatcher
from agent_recall.features.gateway.models import (
    Listening,
    NetworkRule,
    Networks,
    OneSource,
    RunnerAnswer,
    RunnerCalls,
    SourceChange,
    SourceDraft,
    SourceList,
)
from agent_recall.features.gateway.networks import NetworkService
from agent_recall.features.gateway.sources import SourceService
from agent_recall.kernel.waiting import in_own_thread

router = APIRouter(tags=["gateway"])
Sources = Annotated[SourceService, provide(SourceService)]
Rules = Annotated[NetworkService, provide(NetworkService)]
Calls = Annotated[Dispatcher, provide(Dispatcher)]


@router.get("/api/gateway/sources")
def list_sources(scope: CallerScope, sources: Sources) -> SourceList:
    return SourceList(sources=sources.all(scope))


@router.post("/api/gateway/sources", status_code=201)
async def add_source(draft: SourceDraft, scope: CallerScope, sources: Sources) -> OneSource:
    """Save a source and read its catalogue. If that fails it is saved all the same, with `error`."""
    return await in_own_thread(sources.add, scope, draft)


@router.get("/api/gateway/sources/{source_id}")
def get_source(source_id: str, scope: CallerScope, sources: Sources) -> OneSource:
    return sources.get(scope, source_id)


@router.put("/api/gateway/sources/{source_id}")
async def replace_source(
    source_id: str, draft: SourceDraft, scope: CallerScope, sources: Sources
) -> OneSource:
    """Its id and switches stay. Leave out `headers` or `env` to keep them, for the same destination."""
    return await in_own_thread(sources.replace, scope, source_id, draft)


@router.patch("/api/gateway/sources/{source_id}")
def change_source(source_id: str, change: SourceChange, scope: CallerScope, sources: Sources) -> OneSource:
    """Switch the source or some of its tools, or set its time limit."""
    return sources.change(scope, source_id, change)


@router.delete("/api/gateway/sources/{source_id}", status_code=204)
def remove_source(source_id: str, scope: CallerScope, sources: Sources) -> None:
    sources.remove(scope, source_id)


@router.post("/api/gateway/sources/{source_id}/refresh")
async def refresh_source(source_id: str, scope: CallerScope, sources: Sources) -> OneSource:
    """Read its catalogue again. A failure keeps the last good one, and is told in `error`."""
    return await in_own_thread(sources.refresh, scope, source_id)


@router.get("/api/admin/gateway")
def get_networks(scope: CallerScope, rules: Rules) -> NetworkRule:
    return rules.rule(scope)


@router.put("/api/admin/gateway")
def allow_networks(networks: Networks, scope: CallerScope, rules: Rules) -> NetworkRule:
    """Choose the private networks in which every user's sources may be."""
    return rules.allow(scope, networks)


@router.post("/api/devices/{device}/tool-calls")
async def take_tool_calls(device: str, listening: Listening, scope: TokenScope, calls: Calls) -> RunnerCalls:
    """For the device's runner: wait for calls to its STDIO sources."""
    return await in_own_thread(calls.take, scope, device, listening)


@router.post("/api/devices/{device}/tool-answers", status_code=204)
def answer_tool_call(device: str, answer: RunnerAnswer, scope: TokenScope, calls: Calls) -> None:
    """For the device's runner."""
    calls.answer(scope, device, answer)
