"""Our own export: one portable session, a list of them, or `{"sessions": […]}`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from agent_recall.device.sources.base import Source, Transcript
from agent_recall.device.sources.machine import File, Machine
from agent_recall.device.sources.parser import Parser, Record, number, stamp_of
from agent_recall.kernel.transcripts import FORMAT

_FACTS = ("id", "source", "project", "title", "cwd", "branch", "parentId", "continues")
_FIELDS = ("kind", "toolName", "callId", "isError", "subagentId", "sidechain")
_TOKENS = ("input", "cacheRead", "cacheWrite", "output")


class PortableParser(Parser):
    def take(self, record: Record) -> None:
        if "messages" in record:
            self.facts.update({name: record.get(name) for name in _FACTS}, hasRecords=False)
            self.facts["source"] = str(record["source"]).strip().lower()
            self.when(record.get("startedAt"))
            spent = record.get("spend") or [{**(record.get("usage") or {}), "model": record.get("model")}]
            for entry in spent:
                before = len(self.spent)
                self.spend(entry.get("model"), None, **{kind: entry.get(kind) for kind in _TOKENS})
                for added in self.spent[before:]:
                    added.update(
                        at=stamp_of(entry.get("at")) or added["at"], requests=number(entry.get("requests", 1))
                    )
            return
        self.when(record.get("at"))
        self.mark("before")
        fields = {name: record.get(name) for name in _FIELDS}
        self.say(record["role"].strip().lower(), record["text"], record.get("id"), **fields)
        if record.get("undone"):
            self.rewind("before")


def _sessions(document: object) -> list[Record]:
    found = document.get("sessions", [document]) if isinstance(document, dict) else document
    return [session for session in found if isinstance(session, dict)] if isinstance(found, list) else []


def _rows(session: Record) -> Iterator[Record]:
    yield {**session, "messages": None}
    yield from session["messages"]


def _recognises(_: str, records: Sequence[Record]) -> bool:
    return any(session.get("format") == FORMAT for record in records for session in _sessions(record))


def _transcripts(machine: Machine, file: File) -> Iterable[Transcript]:
    data = machine.read(file.path)
    documents = data.splitlines() if file.path.endswith(".jsonl") else [data]
    sessions = [
        session for document in documents if document.strip() for session in _sessions(json.loads(document))
    ]
    if not all(isinstance(session.get("messages"), list) and session.get("id") for session in sessions):
        raise ValueError("each session needs an `id` and a list of `messages`")
    return [
        Transcript(
            file, rows=partial(_rows, session), part=f"{session.get('source')} {session['id']}", stamp=file
        )
        for session in sessions
    ]


SOURCE = Source("portable", "Agent Recall's export", lambda _: [], PortableParser, _recognises, _transcripts)
