"""Purges one transcript: its messages, native records, attachments and titles."""

import os
from collections.abc import Iterable
from functools import partial
from typing import Any

from pydantic_core import from_json, to_json

from agent_recall.features.history.blanks import TITLES, Blanks
from agent_recall.features.history.header import Header, header_of, key, reindexing
from agent_recall.features.history.store import HistoryStore, folder
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.packing import pack
from agent_recall.kernel.purging import Needle, edited
from agent_recall.kernel.transcripts import FILE_REFERENCE
from agent_recall.ports.blobs import Blobs
from agent_recall.ports.table import ConditionFailed, Delete, Put, Table, until_settled

_BLOBS_A_STEP = 20


class TranscriptPurge:
    def __init__(self, table: Table, blobs: Blobs, store: HistoryStore, clock: Clock) -> None:
        self._table = table
        self._blobs = blobs
        self._store = store
        self._clock = clock

    def step(
        self, owner: str, name: str, start: int, needle: Needle, *, is_trial: bool
    ) -> tuple[int, int | None]:
        """Some of its blobs, from that one on. Return how many texts held it, and where to go on."""
        return until_settled(partial(self._step, owner, name, start, needle, is_trial))

    def _step(
        self, owner: str, name: str, start: int, needle: Needle, is_trial: bool
    ) -> tuple[int, int | None]:
        seen = self._table.get(key(owner, name))
        if (before := header_of(seen)) is None:
            return 0, None
        blanks = Blanks.load(self._blobs, owner, name) if before.has_blanks else Blanks({}, [])
        editing = _Editing(self._store, owner, before, needle, blanks)
        if not start:
            editing.titles()
        for number in range(start, start + _BLOBS_A_STEP):
            editing.chunk(number)
            editing.records(number)
        home = folder(owner, name)
        files = [file for file in editing.files if self._holds(f"{home}/files/{file}", needle)]
        found, stop = editing.found + len(files), start + _BLOBS_A_STEP
        if found and not is_trial:
            blanks.files += files
            blanks.save(self._blobs, owner, name)
            self._blobs.put_many({f"{home}/{blob}": data for blob, data in editing.blobs.items()})
            after, now = editing.header, self._clock.stamp()
            try:
                self._table.transact(
                    Put.over(seen, after.item(owner)),
                    *map(Delete, before.marks(owner).keys() - after.marks(owner).keys()),
                    *reindexing(owner, after, 0, int(after.caption != before.caption), now),
                    *(
                        reindexing(owner, after, min(editing.passages), max(editing.passages), now)
                        if editing.passages
                        else ()
                    ),
                )
            except ConditionFailed:
                self._blobs.delete([f"{home}/{blob}" for blob in editing.blobs])
                raise
            self._blobs.delete(
                [
                    *(f"{home}/{blob}" for blob in editing.replaced),
                    *(f"{home}/files/{file}" for file in files),
                ]
            )
        return found, stop if stop < max(len(before.chunks), len(before.records)) else None

    def _holds(self, path: str, needle: Needle) -> bool:
        """Such an attachment goes whole, since it may be of any format."""
        return needle.is_in((self._blobs.get(path) or b"").decode(errors="replace"))


class _Editing:
    """Messages keep their places and their number of passages, so that nothing else moves."""

    def __init__(
        self, store: HistoryStore, owner: str, header: Header, needle: Needle, blanks: Blanks
    ) -> None:
        self._store = store
        self._owner = owner
        self._before = header
        self._needle = needle
        self._blank = partial(blanks.learn, needle)
        self.header = header.model_copy(update={"has_blanks": True}, deep=True)
        self.found = 0
        self.blobs: dict[str, bytes] = {}
        self.replaced: list[str] = []
        self.passages: list[int] = []
        self.files: set[str] = set()

    def titles(self) -> None:
        header = self.header
        for name in (*TITLES, "name", "summary"):
            if self._needle.is_in(text := getattr(header, name)):
                setattr(header, name, self._blank(text))
                self.found += 1
        if self._needle.is_in_json([header.tags, list((header.conflict or {}).values())]):
            header.tags = [tag for tag in header.tags if not self._needle.is_in(tag)]
            header.conflict = header.conflict and header.conflict | {"lastPrompt": None}
            self.found += 1

    def chunk(self, number: int) -> None:
        for chunk, _, first in self._before.placed()[number : number + 1]:
            old = self._store.chunks(self._owner, [(self._before, chunk)])[chunk.name]
            self.files.update(
                file["id"] for message in old for file in message.get("attachments", ()) if "id" in file
            )
            if self._count(old, new := list(map(self._message, old))):
                self.header.chunks[number] = chunk._replace(name=self._add(chunk.name, to_json(new)))
                self.passages += [first, first + chunk.passages]

    def records(self, number: int) -> None:
        for name, _ in self._before.records[number : number + 1]:
            data = self._store.records(self._owner, self._before, number)
            self.files.update(FILE_REFERENCE.findall(data.decode()))
            old = list(map(_parsed, data.splitlines()))
            if self._count(old, new := [edited(record, self._blank) for record in old]):
                data = b"".join(to_json(record) + b"\n" for record in new)
                self.header.records[number] = (self._add(name, data), len(data))

    def _message(self, message: dict[str, Any]) -> dict[str, Any]:
        texts = {name: self._blank(message[name]) for name in ("text", "toolName") if name in message}
        named = [
            file | {"name": self._blank(file["name"])} if "name" in file else file
            for file in message.get("attachments", ())
        ]
        return message | texts | ({"attachments": named} if named else {})

    def _count(self, old: Iterable[object], new: Iterable[object]) -> int:
        changed = sum(first != second for first, second in zip(old, new, strict=True))
        self.found += changed
        return changed

    def _add(self, replaced: str, data: bytes) -> str:
        name = os.urandom(6).hex()
        self.blobs[name] = pack(data)
        self.replaced.append(replaced)
        return name


def _parsed(line: bytes) -> Any:
    try:
        return from_json(line)
    except ValueError:
        return line.decode(errors="replace")
