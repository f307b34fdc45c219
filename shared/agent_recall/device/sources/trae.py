"""Trae: its editor's summaries, since the chats are encrypted, and its command line's Codex rollouts."""

import re
from collections.abc import Iterable, Sequence

from agent_recall.device.sources import codex
from agent_recall.device.sources.base import Place, Source, Transcript, stem
from agent_recall.device.sources.foreign import objects, workspace_named
from agent_recall.device.sources.machine import File, Machine
from agent_recall.device.sources.parser import Record
from agent_recall.kernel.transcripts import headline

_PREFIX = "session_memory_"
_PARTS = ("intent", "actions", "outcome", "learned")


class TraeParser(codex.CodexParser):
    def take(self, record: Record) -> None:
        if "type" in record or not any(part in record for part in _PARTS):
            super().take(record)
            return
        if (name := record.get("message_id")) and self.is_marked(str(name)):
            return
        self.when(
            (record.get("compact_summary_meta") or {}).get("created_at_ms")
            or record.get("message_summary_time")
        )
        if record.get("intent"):
            self.facts.setdefault("title", headline(record["intent"]))
        # Even the intent is a model's wording, so none of this is the user's.
        parts = (f"{part.capitalize()}:{_listed(record[part])}" for part in _PARTS if record.get(part))
        self.say("system", "\n".join(parts), name, kind="summary")
        self.mark(str(name))


def _listed(value: object) -> str:
    return "".join(f"\n- {item}" for item in value) if isinstance(value, list) else f" {value}"


def _places(machine: Machine) -> list[Place]:
    memories = rf"[^/]+/(?:.+/)?{_PREFIX}[^/]+\.jsonl"
    return [
        *(Place(f"{machine.home}/{name}/memory/projects", memories) for name in (".trae", ".trae-cn")),
        *codex.places_in(f"{machine.home}/.trae/cli"),
    ]


def _transcripts(machine: Machine, file: File) -> Iterable[Transcript]:
    if not (found := re.search(rf"/memory/projects/([^/]+)/(?:(.+)/)?{_PREFIX}[^/]+$", file.path)):
        return [Transcript(file)]
    # A session has a file in the folder of each day that it was used on.
    session = "-".join([stem(file.path).removeprefix(_PREFIX), *(found[2].split("/") if found[2] else [])])
    return [Transcript(file, {"id": session, **workspace_named(machine, found[1].partition("--p2-")[0])})]


def _recognises(path: str, records: Sequence[Record]) -> bool:
    if "/.trae/cli/" in path:
        return codex.recognises(path, objects(records))
    return any({"intent", "message_summary_time"} <= record.keys() for record in objects(records))


SOURCE = Source("trae", "Trae", _places, TraeParser, _recognises, _transcripts)
