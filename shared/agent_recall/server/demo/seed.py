"""Fills a store with the sample, through the services that real work goes through."""

import random
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.resources import files
from typing import Any

from agent_recall.features.accounts.models import ProfileChange
from agent_recall.features.accounts.service import AccountService
from agent_recall.features.capture.models import HookEvent
from agent_recall.features.capture.service import CaptureService
from agent_recall.features.distill.service import DistillService
from agent_recall.features.faces.services import Services
from agent_recall.features.history.intake import Intake, as_piece
from agent_recall.features.history.portable import PortableSession, QuotaReport
from agent_recall.features.history.usage import UsageService
from agent_recall.features.indexing.service import Indexer
from agent_recall.features.memories.models import ImportRequest, ListRequest, MemoryChange
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.transfer import TransferService
from agent_recall.features.recall.context import ContextService
from agent_recall.features.recall.models import ContextRequest
from agent_recall.features.records.models import SnapshotDraft
from agent_recall.features.records.snapshots import Snapshots
from agent_recall.kernel.clock import DAY, HOUR, Clock
from agent_recall.kernel.ids import new_id
from agent_recall.kernel.scope import Scope, Workspace
from agent_recall.server.demo.skills import seed_skills
from agent_recall.server.demo.state import seed_state
from agent_recall.server.demo.team import seed_team
from agent_recall.server.wiring import Ports

Story = Mapping[str, Any]

_PROJECT = "lighthouse"
_WORKSPACE = Workspace(name=_PROJECT, device="laptop", path="/work/lighthouse")
_MODELS = {"claude-code": "claude-sonnet-4-5", "codex": "gpt-5-codex", "opencode": "gpt-5"}
_HOOKS = {"user": "UserPromptSubmit", "assistant": "Stop", "result": "PostToolUse"}
_CHORES, _DAYS = 150, 300


def seed(services: Services) -> None:
    sample = tomllib.loads((files(__package__) / "sample.toml").read_text("utf-8"))
    scope, clock = replace(services[AccountService].owner(), workspace=_WORKSPACE), services[Ports].clock
    services[AccountService].change_profile(scope, ProfileChange(display_name="Demo"))
    chance = random.Random(1)
    stories = [*sample["sessions"], *_chores(sample["chores"], clock, chance)]
    pieces = [as_piece(_session(story, clock, chance), clock.stamp()) for story in stories]
    services[Intake].take(scope, pieces)
    _remember(services, scope, sample["memories"], clock)
    for story in (story for story in (*sample["remarks"], *sample["sessions"]) if "parent" not in story):
        _capture(services, replace(scope, client=story["source"]), story, clock)
    services[DistillService].run_now(scope)
    for client, shares in (("claude-code", (38, 61)), ("codex", (12, 27))):
        windows = [
            {"minutes": minutes, "used_percent": used, "resets_at": clock.stamp(minutes * 25)}
            for minutes, used in zip((300, 10_080), shares, strict=True)
        ]
        report = QuotaReport.model_validate({"at": clock.stamp(-600), "windows": windows})
        services[UsageService].report_quota(scope, client, report)
    seed_team(services, scope, sample["team"], _PROJECT)
    seed_state(services, scope, sample["state"], _PROJECT)
    seed_skills(services, scope, sample["skills"])
    services[CaptureService].crystallise(scope, "retry-jitter")
    services[Snapshots].create(scope, SnapshotDraft(note="Before the spring clean"))
    services[Indexer].catch_up(scope)
    for prompt in sample["prompts"]:
        asked = ContextRequest(query=prompt, project=_PROJECT)
        services[ContextService].for_hook(replace(scope, client="claude-code"), asked)


def _chores(kinds: list[Story], clock: Clock, chance: random.Random) -> Iterator[Story]:
    """Small sessions on working days, more of them lately, so that the charts have something to show."""
    choices = [(kind, subject) for kind in kinds for subject in kind["subjects"]]
    chance.shuffle(choices)
    for number, age in enumerate(sorted(3 + int(_DAYS * chance.random() ** 2) for _ in range(_CHORES))):
        kind, subject = choices[number % len(choices)]
        days = age + 2 * ((clock.now().weekday() - age) % 7 > 4)
        yield {
            "id": f"chore-{number}",
            "source": chance.choices(list(_MODELS), (6, 3, 1))[0],
            "title": kind["title"].replace("SUBJECT", subject),
            "hours_ago": 24 * days + chance.random(),
            "turns": [[part.replace("SUBJECT", subject) for part in turn] for turn in kind["turns"]],
        }


def _times(story: Story, clock: Clock) -> list[str]:
    return [clock.stamp(-story["hours_ago"] * HOUR + 40 * step) for step in range(len(story["turns"]))]


def _session(story: Story, clock: Clock, chance: random.Random) -> PortableSession:
    messages, spend, call = [], [], None
    for number, ((role, text, *more), at) in enumerate(
        zip(story["turns"], _times(story, clock), strict=True)
    ):
        message = {"id": f"m{number}", "role": role, "text": text, "at": at}
        if role in ("call", "result"):
            call = f"c{number}" if role == "call" else call
            message |= {"role": "tool", "kind": role, "call_id": call}
            message |= dict(zip(("tool_name", "subagent_id"), more, strict=False))
        if role in ("call", "assistant"):
            counts = {"input": 14_000, "cache_read": 190_000, "cache_write": 6000, "output": 2600}
            used = {name: int(count * chance.uniform(0.3, 1.7)) for name, count in counts.items()}
            spend.append({"at": at, "model": _MODELS[story["source"]], "requests": 6, **used})
        messages.append(message)
    place = {"project": _PROJECT, "cwd": _WORKSPACE.path, "branch": "main", "environment": _WORKSPACE.device}
    facts = {
        "source": story["source"],
        "id": story["id"],
        "title": story["title"],
        "parent_id": story.get("parent"),
    }
    return PortableSession.model_validate({**facts, **place, "messages": messages, "spend": spend})


def _remember(services: Services, scope: Scope, memories: list[Story], clock: Clock) -> None:
    rows = [
        {"origin": "agent", "said_by": "user", "project": _PROJECT, **memory}
        | {"created_at": clock.stamp(-memory["days_ago"] * DAY)}
        for memory in memories
    ]
    services[TransferService].take_in(scope, ImportRequest.model_validate({"memories": rows}))
    corrections = {memory["content"]: memory.get("corrected") for memory in memories}
    for stored in services[MemoryService].page(scope, ListRequest()):
        if corrected := corrections[stored.content]:
            services[MemoryService].update(scope, stored.id, MemoryChange(content=corrected))


def _capture(services: Services, scope: Scope, story: Story, clock: Clock) -> None:
    tool = None
    for (role, text, *more), at in zip(story["turns"], _times(story, clock), strict=True):
        if role == "call":
            tool = more[0]
        else:
            place = {"session_id": story["id"], "project": _PROJECT, "at": at}
            event = {"event_id": new_id(), "hook": _HOOKS[role], "content": text, **place}
            named = {"tool_name": tool if role == "result" else None}
            services[CaptureService].record(scope, HookEvent.model_validate(event | named))
    services[CaptureService].summarise(
        {"owner": scope.user_id, "client": scope.client, "session": story["id"]}
    )
