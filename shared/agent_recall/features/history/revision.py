"""Works out what one piece changes in one session. Nothing is written here."""

import json
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from pydantic.alias_generators import to_camel
from pydantic_core import to_json

from agent_recall.features.history.header import Chunk, Header
from agent_recall.features.history.portable import Attachment, Piece, PortableMessage
from agent_recall.features.history.store import HistoryStore, Stored, folder
from agent_recall.features.projects.models import Project
from agent_recall.kernel.errors import Invalid, TooLarge
from agent_recall.kernel.packing import pack
from agent_recall.kernel.scrubbing import needs_scrubbing, scrub_json
from agent_recall.kernel.transcripts import headline

#: A search reads one chunk for each hit, and a growing session rewrites its last, so they are small.
_CHUNK_BYTES = 128_000
_MOST_BLOBS = 9000
#: The characters of a passage. A prompt is embedded whole, and a model reads about this much at once.
_PROMPT, _OTHER = 1500, 6000
_FIELDS = [
    (field, to_camel(field))
    for field in PortableMessage.model_fields
    if field not in ("undone", "attachments")
]
_FACTS = ("title", "cwd", "branch", "continues", "environment")


class Revision:
    def __init__(self, store: HistoryStore, owner: str, header: Header) -> None:
        self._store = store
        self._owner = owner
        self._before = header
        self.header = header.model_copy(update={"chunks": [*header.chunks], "records": [*header.records]})
        self.blobs: dict[str, bytes] = {}
        #: The piece's messages as they are stored, and the first passage that is not as it was.
        self.messages: list[Stored] = []
        self.changed_from: int | None = None

    def obsolete(self) -> list[str]:
        names = [{str(entry[0]) for entry in (*h.chunks, *h.records)} for h in (self._before, self.header)]
        return [self._path(name) for name in names[0] - names[1]]

    def apply(self, piece: Piece, project: Project | None) -> None:
        header = self.header
        if piece.start > header.message_count:
            raise Invalid(
                f"A piece starts at message {piece.start}, and the session has {header.message_count}."
            )
        self.messages = list(self._stored(piece, project))
        self._place(piece.start, is_last=piece.is_last)
        header.undone, header.conflict = piece.undone, None
        if piece.project or not (piece.workspace and header.project_id):  # Another clone does not move it.
            header.project_id = project.id if project else None
        was_paused = bool(project and any(project.was_paused(message["at"]) for message in self.messages))
        for name in _FACTS:
            if not (was_paused and name == "title"):
                setattr(header, name, getattr(piece, name))
        self._tally(piece, was_paused=was_paused)
        if header.has_records and piece.device is None and self.changed_from is None:
            return  # Its own export has come back, and the native records still fit.
        header.revision, header.source = piece.revision, piece.source
        for name in ("device", "host", "abilities", "resume"):
            setattr(header, name, getattr(piece, name))
        header.has_records = piece.has_records and not was_paused and (piece.is_first or header.has_records)
        if piece.is_first or not header.has_records:
            header.records = []
        if header.has_records and piece.records:
            self._append(piece.records)
        for file in () if was_paused else piece.files:
            self._attach(file)
        if len(header.chunks) + len(header.records) > _MOST_BLOBS:
            raise TooLarge("This session has grown past what one session can hold, about 1 GB of text.")

    def _tally(self, piece: Piece, *, was_paused: bool) -> None:
        header, times = self.header, [message["at"] for message in self.messages]
        prompts = [message["text"] for message in self.messages if message["role"] == "user"]
        if piece.is_first:
            header.started_at = header.last_at = piece.started_at or min(times, default=header.started_at)
            header.prompts, header.opening = 0, None
        header.last_at = max([header.last_at, *times])
        header.prompts += len(prompts)
        opening = None if was_paused else piece.opening
        header.opening = header.opening or opening or next(filter(None, map(headline, prompts)), None)

    def _stored(self, piece: Piece, project: Project | None) -> Iterator[Stored]:
        at = piece.started_at or next((m.at for m in piece.messages if m.at), self.header.started_at)
        for position, given in enumerate(piece.messages, piece.start):
            at = given.at or at
            message = {name: value for field, name in _FIELDS if (value := getattr(given, field)) is not None}
            if project and project.paused_at and project.was_paused(at):
                message = {"role": "system", "kind": "notice", "text": "[Said while the project was paused.]"}
            elif given.attachments:
                message["attachments"] = list(map(self._attach, given.attachments))
            length = _PROMPT if message["role"] == "user" else _OTHER
            passages = -(-len(message["text"]) // length) or int("toolName" in message)
            yield message | {"id": given.id or f"m{position}", "at": at, "passages": passages}

    def _attach(self, file: Attachment) -> dict[str, Any]:
        described = file.model_dump(exclude_none=True, exclude={"data"})
        if file.data is not None:
            data = file.contents()
            described.update(id=file.id or file.digest(), size=len(data))
            self.blobs[self._path(f"files/{described['id']}")] = f"{file.media_type}\n".encode() + data
        return described

    def _place(self, start: int, *, is_last: bool) -> None:
        """Messages that are there already stay as they are, with their vectors."""
        header, same = self.header, 0
        there = islice(self._store.messages(self._owner, header, start), len(self.messages))
        for (_, old), new in zip(there, self.messages, strict=False):
            if old != new:
                break
            same += 1
        kept = start + same
        if same == len(self.messages) and (kept == header.message_count or not is_last):
            return
        # A small last chunk is written again with the new messages.
        whole = [
            (chunk, first)
            for chunk, first, _ in header.placed()
            if first + chunk.messages + (chunk.size <= _CHUNK_BYTES // 2) <= kept
        ]
        first = sum(chunk.messages for chunk, _ in whole)
        leading = [
            message for _, message in islice(self._store.messages(self._owner, header, first), kept - first)
        ]
        header.chunks = [chunk for chunk, _ in whole]
        self.changed_from = header.passage_count + sum(message["passages"] for message in leading)
        self._pack([*leading, *self.messages[same:]])

    def _pack(self, messages: Sequence[Stored]) -> None:
        start, size = 0, 0
        for end, message in enumerate(messages, 1):
            size += len(message["text"]) + 150
            if size >= _CHUNK_BYTES or end == len(messages):
                part = messages[start:end]
                passages = sum(message["passages"] for message in part)
                self.header.chunks.append(Chunk(self._add(to_json(part)), len(part), passages, size))
                start, size = end, 0

    def _append(self, records: str) -> None:
        data, held = records.encode().rstrip(b"\n") + b"\n", self.header.records
        if needs_scrubbing(data):
            data = b"".join(map(_scrubbed, data.splitlines()))
        if held and held[-1][1] < _CHUNK_BYTES:
            data = self._store.records(self._owner, self.header, len(held) - 1) + data
            held.pop()
        held.append((self._add(data), len(data)))

    def _add(self, data: bytes) -> str:
        name = os.urandom(6).hex()
        self.blobs[self._path(name)] = pack(data)
        return name

    def _path(self, name: str) -> str:
        return f"{folder(self._owner, self.header.id)}/{name}"


def _scrubbed(line: bytes) -> bytes:
    """The device has done this once, but may be of an older release."""
    if needs_scrubbing(line):
        try:
            record = json.loads(line)
            if (clean := scrub_json(record)) != record:
                line = to_json(clean)
        except (ValueError, RecursionError):
            raise Invalid("`records` should be JSON Lines.") from None
    return line + b"\n"
