"""Rollouts that Codex resumes."""

import json
import tomllib
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from agent_recall.device.home import DeviceError
from agent_recall.device.sources.base import Copy, Turn, as_lines
from agent_recall.device.sources.machine import Machine
from agent_recall.device.sources.parser import Record
from agent_recall.kernel.clock import to_stamp


def root(machine: Machine) -> str:
    return machine.folder("CODEX_HOME", ".codex")


def _path(machine: Machine, thread: str, started: datetime) -> str:
    local = started.astimezone()
    return f"{root(machine)}/sessions/{local:%Y/%m/%d}/rollout-{local:%Y-%m-%dT%H-%M-%S}-{thread}.jsonl"


def _provider(machine: Machine) -> str:
    """The picker hides the sessions of any other provider."""
    with suppress(ValueError):
        settings = tomllib.loads(machine.read(f"{root(machine)}/config.toml").decode("utf-8-sig"))
        return str(settings.get("model_provider") or "openai")
    return "openai"


def write(machine: Machine, folder: str, title: str, turns: Sequence[Turn]) -> str:
    """Each turn goes to both streams: the model is given the items, and the user is shown the events."""
    thread, now = str(uuid.uuid4()), datetime.now(UTC)
    meta = {
        "id": thread,
        "timestamp": to_stamp(now),
        "cwd": folder,
        "originator": "agent-recall",
        "cli_version": "0.0.0",
        "source": "cli",
        "model_provider": _provider(machine),
    }
    records: list[Record] = [{"timestamp": meta["timestamp"], "type": "session_meta", "payload": meta}]
    for turn in turns:
        content, event = (
            ("input_text", "user_message") if turn.role == "user" else ("output_text", "agent_message")
        )
        item = {"type": "message", "role": turn.role, "content": [{"type": content, "text": turn.text}]}
        records.append({"timestamp": turn.at, "type": "response_item", "payload": item})
        records.append(
            {"timestamp": turn.at, "type": "event_msg", "payload": {"type": event, "message": turn.text}}
        )
    machine.write(_path(machine, thread, now), as_lines(records))
    return thread


def restore(machine: Machine, copy: Copy) -> None:
    path = copy.path or _path(machine, copy.native_id, datetime.fromisoformat(copy.started_at))
    machine.write(path.removesuffix(".zst"), _rebased(machine, copy))


def _rebased(machine: Machine, copy: Copy) -> Iterator[bytes]:
    blocks = iter(copy.blocks)
    first, _, rest = next(blocks).partition(b"\n")
    record = json.loads(first)
    if meta := record.get("payload"):
        meta["cwd"] = copy.folder
        if base := meta.get("history_base"):
            base["end_byte_offset"] = _offset(machine, base["thread_id"], base["end_ordinal_exclusive"])
    yield from (*as_lines([record]), rest)
    yield from blocks


def _offset(machine: Machine, thread: str, ordinal: int) -> int:
    """A fork points to a byte of its parent's file, and redaction has moved the bytes."""
    for file in machine.files(f"{root(machine)}/sessions"):
        if file.path.endswith(f"-{thread}.jsonl"):
            with machine.open(file.path) as lines:
                return sum(len(line) for line in lines if json.loads(line).get("ordinal", 0) < ordinal)
    raise DeviceError(
        f"This is a fork of Codex session {thread}, which is missing. Use `history migrate` instead."
    )
