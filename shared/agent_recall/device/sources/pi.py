"""pi: a JSON Lines file for each session, whose entries form a tree."""

import json
import re
import uuid
from collections.abc import Iterator, Sequence

from agent_recall.device.sources.base import Copy, Place, Source, Turn, as_lines
from agent_recall.device.sources.machine import Machine
from agent_recall.device.sources.parser import Parser, Record, UnknownRecord, blocks, text_of
from agent_recall.kernel.clock import Clock, to_seconds

_BOOKKEEPING = ("custom", "custom_message", "label", "model_change", "thinking_level_change")
_TOKENS = ("input", "cacheRead", "cacheWrite", "output")
_ATTACHED = re.compile(r'\A(?:<file name="[^"\n]*">.*?</file>\s*)+', re.DOTALL)


class PiParser(Parser):
    def take(self, record: Record) -> None:
        kind, name = record.get("type"), record.get("id")
        self.when(record.get("timestamp"))
        if kind == "session":
            self.facts.update(id=record["id"], cwd=record.get("cwd"))
            return self.mark("None")
        if "parentId" in record:
            self.rewind(str(record["parentId"]))
        if kind == "message":
            self._message(record["message"], name, f"{name} {record.get('timestamp')}")
        elif kind in ("compaction", "branch_summary"):
            self.say("system", record.get("summary") or "", name, kind="summary")
        elif kind == "session_info":
            self.facts["title"] = record.get("name")
        if name:
            self.mark(str(name))
        if kind not in ("message", "compaction", "branch_summary", "session_info", *_BOOKKEEPING):
            raise UnknownRecord(kind)
        return None

    def _message(self, message: Record, name: str | None, key: str) -> None:
        role, text = message["role"], text_of(message.get("content"))
        if role == "user":
            if attached := _ATTACHED.match(text):  # What `@file` puts before the user's words.
                held, self.attachments = self.attachments, []
                self.say("system", attached[0], name and f"{name}:files", kind="notice")
                self.attachments, text = held, text[attached.end() :]
            self.prompt(text, name)
        elif role == "assistant":
            usage: Record = {kind: (message.get("usage") or {}).get(kind) for kind in _TOKENS}
            self.spend(
                message.get("model"), f"{key} {message.get('timestamp')} {usage}", repeats=False, **usage
            )
            self.say("assistant", text, name)
            for position, block in enumerate(blocks(message.get("content"))):
                if block.get("type") == "toolCall":
                    self.call(
                        block["name"], block.get("arguments"), block.get("id"), name and f"{name}:{position}"
                    )
        elif role == "toolResult":
            self.result(text, message.get("toolCallId"), name, isError=bool(message.get("isError")))
        elif role == "bashExecution":
            self.say("system", f"$ {message.get('command')}\n{message.get('output')}", name, kind="notice")


def _sessions(machine: Machine) -> str:
    return f"{machine.folder('PI_CODING_AGENT_DIR', '.pi/agent')}/sessions"


def recognises(_: str, records: Sequence[Record]) -> bool:
    return any(record.get("type") == "session" and "id" in record for record in records[:3])


def _path(machine: Machine, folder: str, session: str, at: str) -> str:
    slug = re.sub(r"[/\\:]", "-", re.sub(r"^[/\\]", "", folder))
    return f"{_sessions(machine)}/--{slug}--/{re.sub('[:.]', '-', at[:23])}Z_{session}.jsonl"


def _write(machine: Machine, folder: str, title: str, turns: Sequence[Turn]) -> str:
    session, now = str(uuid.uuid4()), Clock().stamp()
    entries: list[Record] = [{"type": "session_info", "timestamp": now, "name": title}]
    for turn in turns:
        content = [{"type": "text", "text": turn.text}]
        message = {"role": turn.role, "content": content, "timestamp": int(to_seconds(turn.at) * 1000)}
        if turn.role == "assistant":
            usage = {
                **dict.fromkeys((*_TOKENS, "totalTokens"), 0),
                "cost": dict.fromkeys((*_TOKENS, "total"), 0),
            }
            message |= dict.fromkeys(("api", "provider", "model"), "imported")
            message |= {"stopReason": "stop", "usage": usage}
        entries.append({"type": "message", "timestamp": turn.at, "message": message})
    for position, entry in enumerate(entries):
        entry.update(id=f"{position + 1:08x}", parentId=f"{position:08x}" if position else None)
    header = {"type": "session", "version": 3, "id": session, "timestamp": now, "cwd": folder}
    machine.write(_path(machine, folder, session, now), as_lines([header, *entries]))
    return session


def _restore(machine: Machine, copy: Copy) -> None:
    def moved() -> Iterator[bytes]:
        rest = iter(copy.blocks)
        header, _, entries = next(rest).partition(b"\n")
        yield from (*as_lines([json.loads(header) | {"cwd": copy.folder}]), entries)
        yield from rest

    machine.write(copy.path or _path(machine, copy.folder, copy.native_id, copy.started_at), moved())


SOURCE = Source(
    "pi",
    "pi",
    lambda machine: [Place(_sessions(machine), r"[^/]+/[^/]+\.jsonl")],
    PiParser,
    recognises,
    resume=("pi", "--session"),
    write=_write,
    restore=_restore,
)
