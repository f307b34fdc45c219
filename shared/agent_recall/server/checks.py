"""Tests the server's parts one by one, for `doctor`. Each is a request of its own, since some take time."""

from collections.abc import Callable, Mapping

from fastapi import APIRouter, Request

from agent_recall.features.accounts.routes import Accounts
from agent_recall.features.faces.http import CallerScope
from agent_recall.features.indexing.models import shelf
from agent_recall.kernel.errors import NotFound, Unavailable
from agent_recall.kernel.ids import new_id
from agent_recall.kernel.schema import Schema
from agent_recall.kernel.scope import Scope
from agent_recall.ports.embedder import EmbedderUnavailable
from agent_recall.ports.search import Where
from agent_recall.ports.table import Delete, Item, Key, Put
from agent_recall.server.system import AllPorts
from agent_recall.server.wiring import Ports

#: Says what it found, or raises Unavailable.
Check = Callable[[Ports, Scope], str]

router = APIRouter(tags=["system"])


class CheckNames(Schema):
    checks: list[str]
    #: A second address for MCP, where the deployment has one.
    mcp_url: str | None


class Outcome(Schema):
    ok: bool
    detail: str


def _table(ports: Ports, _: Scope) -> str:
    key = Key("CHECKS", new_id())
    ports.table.transact(Put(Item(key, expires=ports.clock.seconds() + 60)))
    ports.table.count("PENDING", index="gsi1", upto="0")
    if (item := ports.table.get(key)) is None:
        raise Unavailable("an item that was written could not be read")
    ports.table.transact(Delete(key, if_rev=item.rev))
    return "wrote, read and removed an item"


def _blobs(ports: Ports, _: Scope) -> str:
    folder = f"checks/{new_id()}"
    ports.blobs.put(f"{folder}/blob", b"check")
    if ports.blobs.get(f"{folder}/blob") != b"check":
        raise Unavailable("a blob that was written could not be read")
    ports.blobs.delete_folder(folder)
    return "wrote, read and removed a blob"


def _queue(ports: Ports, _: Scope) -> str:
    depth = ports.queue.depth()
    return f"{depth.waiting} waiting, {depth.dead} failed; flows under way: {ports.orchestrator.running()}"


def _embedder(ports: Ports, _: Scope) -> str:
    if ports.embedder.state.status in ("off", "loading"):
        return ports.embedder.state.detail
    (vector,) = ports.embedder.embed(["A text to test the model with."])
    return f"{ports.embedder.name} gives {len(vector or ())} dimensions"


def _index(ports: Ports, scope: Scope) -> str:
    where = Where((frozenset([shelf(scope.user_id, "memory")]),), live_at=ports.clock.seconds())
    found = ports.index.by_terms({"test": 1}, where, 1)
    if ports.embedder.state.status == "ready" and (vector := ports.embedder.embed(["test"])[0]):
        ports.index.by_vector(vector, where, 1, found.candidates)
        return "answered a filtered search by keyword and by vector"
    return "answered a filtered search by keyword"


CHECKS: Mapping[str, Check] = {
    "table": _table,
    "blobs": _blobs,
    "queue": _queue,
    "embedder": _embedder,
    "index": _index,
}


@router.get("/api/admin/checks")
def list_checks(scope: CallerScope, accounts: Accounts, request: Request) -> CheckNames:
    accounts.require_admin(scope)
    return CheckNames(checks=list(CHECKS | request.app.state.own_checks), mcp_url=request.app.state.mcp_url)


@router.post("/api/admin/checks/{name}")
def run_check(
    name: str, scope: CallerScope, accounts: Accounts, ports: AllPorts, request: Request
) -> Outcome:
    """In AWS, checking `index` wakes OpenSearch."""
    accounts.require_admin(scope)
    if name not in (checks := CHECKS | request.app.state.own_checks):
        raise NotFound("There is no such check.")
    try:
        return Outcome(ok=True, detail=checks[name](ports, scope))
    except (Unavailable, EmbedderUnavailable, OSError) as error:
        return Outcome(ok=False, detail=str(error))
