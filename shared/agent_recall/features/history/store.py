"""Reads sessions: headers from the Table, and messages, native records and attachments from Blobs."""

import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from agent_recall.features.history.header import Chunk, Header, header_of, holding, key
from agent_recall.kernel.errors import NotFound
from agent_recall.kernel.packing import unpack
from agent_recall.kernel.transcripts import session_id
from agent_recall.ports.blobs import Blobs
from agent_recall.ports.table import ConditionFailed, Table

#: As in a portable session, with `passages`: how many documents the index has for it.
Stored = dict[str, Any]

_CACHED_BYTES = 8_000_000
_DEEPEST_NESTING = 6
_OVERLAP = 80
_SPACE = re.compile(r"\s")


@dataclass(frozen=True, slots=True)
class Passage:
    message: Stored
    position: int
    #: Which of the message's passages.
    part: int

    @property
    def text(self) -> str:
        """Passages overlap, so that no cut hides a word."""
        whole, count = self.message["text"], self.message["passages"]
        if count == 1:
            return str(whole)
        start, end = (len(whole) * part // count for part in (self.part, self.part + 1))
        opens = _SPACE.search(whole, start - _OVERLAP, start) if start else None
        closes = _SPACE.search(whole, end, end + _OVERLAP)
        return str(
            whole[opens.end() if opens else max(start - _OVERLAP, 0) : closes.start() if closes else end]
        )


def folder(owner: str, name: str) -> str:
    return f"history/{owner}/{name}"


class HistoryStore:
    """A read raises ConditionFailed when a writer has replaced a blob meanwhile. Read the header again."""

    def __init__(self, table: Table, blobs: Blobs) -> None:
        self._table = table
        self._blobs = blobs
        self._recent: dict[str, tuple[list[Stored], int]] = {}
        self._recent_bytes = 0
        self._lock = threading.Lock()

    def headers(self, owner: str, names: Iterable[str]) -> dict[str, Header]:
        items = self._table.get_many({key(owner, name) for name in names})
        return {header.id: header for header in map(header_of, items.values()) if header}

    def all(self, owner: str, prefix: str = "") -> Iterator[Header]:
        return filter(None, map(header_of, self._table.query(f"HISTORY#{owner}", prefix=prefix)))

    def children(self, owner: str, name: str) -> list[Header]:
        listed = self._table.query(f"CHILDREN#{owner}#{name}", index="gsi1")
        return sorted(
            self.headers(owner, (item.key.sk for item in listed)).values(), key=lambda h: h.started_at
        )

    def descendants(self, owner: str, name: str) -> list[Header]:
        found: dict[str, Header] = {}
        waiting = [name]
        while waiting:
            new = [child for child in self.children(owner, waiting.pop()) if child.id not in (name, *found)]
            found.update((child.id, child) for child in new)
            # Where a sub-agent's id depends on its parent's, it can have none of its own.
            waiting += (child.id for child in new if child.id == session_id(child.source, child.native_id))
        return list(found.values())

    def lineages(self, owner: str, names: Iterable[str]) -> dict[str, list[Header]]:
        """Each session, followed by its parents as far as they are here. None is under a deleted one."""
        wanted = set(names)
        known: dict[str, Header | None] = {}
        asking = wanted
        for _ in range(_DEEPEST_NESTING):
            items = self._table.get_many(key(owner, name) for name in asking) if asking else {}
            found = {item.key.sk: header_of(item) for item in items.values()}
            known |= found
            asking = {h.parent_id for h in found.values() if h and h.parent_id} - known.keys()
        lineages = {}
        for name in wanted & known.keys():
            line, following = list[Header | None](), name
            while following in known and len(line) < _DEEPEST_NESTING:
                line.append(header := known[following])
                following = (header and header.parent_id) or ""
            if all(line):
                lineages[name] = [header for header in line if header]
        return lineages

    def messages(self, owner: str, header: Header, start: int = 0) -> Iterator[tuple[int, Stored]]:
        for chunk, first, _ in header.placed():
            if first + chunk.messages > start:
                stored = self.chunks(owner, [(header, chunk)])[chunk.name]
                yield from list(enumerate(stored, first))[max(start - first, 0) :]

    def passages(self, owner: str, wanted: Sequence[tuple[Header, int]]) -> dict[tuple[str, int], Passage]:
        """By session and number. One that the session no longer has is left out."""
        placed = {header.id: header.placed() for header in {h.id: h for h, _ in wanted}.values()}
        homes = {
            home[0].name: (header, *home)
            for header, number in wanted
            if (home := holding(placed[header.id], number))
        }
        chunks = self.chunks(owner, [(header, chunk) for header, chunk, _, _ in homes.values()])
        asked, found = {(header.id, number) for header, number in wanted}, {}
        for header, chunk, first, number in homes.values():
            for position, message in enumerate(chunks[chunk.name], first):
                for part in range(message["passages"]):
                    if (header.id, number + part) in asked:
                        found[header.id, number + part] = Passage(message, position, part)
                number += message["passages"]  # noqa: PLW2901
        return found

    def chunks(self, owner: str, wanted: Sequence[tuple[Header, Chunk]]) -> dict[str, list[Stored]]:
        """Callers must not change what they get: it is cached."""
        found = {chunk.name: held[0] for _, chunk in wanted if (held := self._recent.get(chunk.name))}
        missing = {
            f"{folder(owner, h.id)}/{chunk.name}": chunk for h, chunk in wanted if chunk.name not in found
        }
        for path, data in self._blobs.get_many(list(missing)).items():
            chunk = missing[path]
            found[chunk.name] = from_json(self._unpacked(owner, path, data))
            with self._lock:
                self._recent_bytes += 0 if chunk.name in self._recent else chunk.size
                self._recent[chunk.name] = (found[chunk.name], chunk.size)
                while self._recent_bytes > _CACHED_BYTES:
                    self._recent_bytes -= self._recent.pop(next(iter(self._recent)))[1]
        return found

    def records(self, owner: str, header: Header, number: int) -> bytes:
        path = f"{folder(owner, header.id)}/{header.records[number][0]}"
        return self._unpacked(owner, path, self._blobs.get(path))

    def attachment(self, owner: str, name: str, file_id: str) -> tuple[str, bytes]:
        """Its media type and its contents."""
        is_id = re.fullmatch(r"[0-9a-f]{64}", file_id)
        if (data := self._blobs.get(f"{folder(owner, name)}/files/{file_id}") if is_id else None) is None:
            raise NotFound("This session has no such attachment.")
        media_type, _, contents = data.partition(b"\n")
        return media_type.decode(), contents

    def undone_texts(self, owner: str, client: str, native_id: str) -> set[str]:
        headers = self.headers(owner, [session_id(client, native_id)]).values()
        said: Mapping[bool, set[str]] = {True: set(), False: set()}
        for header in (header for header in headers if header.undone):
            for position, message in self.messages(owner, header):
                if message["role"] in ("user", "assistant"):
                    said[header.is_undone(position)].add(message["text"].strip())
        return said[True] - said[False]

    def _unpacked(self, owner: str, path: str, data: bytes | None) -> bytes:
        if data is not None:
            return unpack(data)
        _, _, name, blob = path.split("/")
        header = self.headers(owner, [name]).get(name)
        if header and any(entry[0] == blob for entry in (*header.chunks, *header.records)):
            raise PartMissing(
                f"A part of session {name} is missing from the store. Delete it, and import it again."
            )
        raise ConditionFailed(path)


class PartMissing(NotFound):
    pass
