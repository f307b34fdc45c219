"""What the Table holds of a session."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from pydantic import Field

from agent_recall.features.indexing import backlog
from agent_recall.features.indexing.models import Ref
from agent_recall.kernel.ids import digest
from agent_recall.kernel.schema import Schema
from agent_recall.kernel.transcripts import session_id
from agent_recall.ports.table import Item, Key, Put

KIND = "history"
NO_PROJECT = "none"


class Chunk(NamedTuple):
    """A blob of consecutive messages. It never changes: a longer one takes its place under a new name."""

    name: str
    messages: int
    passages: int
    size: int


class Header(Schema):
    id: str
    native_id: str
    source: str
    started_at: str
    last_at: str
    updated_at: str
    revision: str = ""
    project_id: str | None = None
    cwd: str | None = None
    branch: str | None = None
    #: The first prompt, the client's title, and the user's.
    opening: str | None = None
    title: str | None = None
    name: str | None = None
    native_parent: str | None = None
    continues: str | None = None
    environment: str | None = None
    device: str | None = None
    host: str | None = None
    abilities: list[str] = Field(default_factory=list)
    resume: list[str] = Field(default_factory=list)

    chunks: list[Chunk] = Field(default_factory=list)
    prompts: int = 0
    undone: list[tuple[int, int]] = Field(default_factory=list)
    #: The blobs of native records, by name and size.
    records: list[tuple[str, int]] = Field(default_factory=list)
    has_records: bool = False
    #: Input, cache reads, cache writes and output; and the weeks that have a roll-up.
    tokens: list[int] = Field(default_factory=lambda: [0, 0, 0, 0])
    models: list[str] = Field(default_factory=list)
    weeks: list[int] = Field(default_factory=list)

    tags: list[str] = Field(default_factory=list)
    favourite: bool = False
    hidden: bool = False
    summary: str | None = None
    conflict: dict[str, Any] | None = None
    #: A purge has blanked some of it.
    has_blanks: bool | None = None

    @property
    def parent_id(self) -> str | None:
        parent = session_id(self.source, self.native_parent) if self.native_parent else None
        return None if parent == self.id else parent

    @property
    def shown_title(self) -> str:
        return self.name or self.title or self.opening or "Untitled session"

    @property
    def caption(self) -> str:
        """What is searched beside the messages. It is passage 0."""
        return "\n".join(filter(None, [self.name or self.title, *self.tags, self.summary]))

    @property
    def message_count(self) -> int:
        return sum(chunk.messages for chunk in self.chunks)

    @property
    def passage_count(self) -> int:
        return 1 + sum(chunk.passages for chunk in self.chunks)

    @property
    def order(self) -> str:
        return f"{self.last_at}#{self.id}"

    def placed(self) -> list[tuple[Chunk, int, int]]:
        """Each chunk, with the numbers of its first message and its first passage."""
        messages = accumulate((chunk.messages for chunk in self.chunks), initial=0)
        passages = accumulate((chunk.passages for chunk in self.chunks), initial=1)
        return list(zip(self.chunks, messages, passages, strict=False))

    def is_undone(self, position: int) -> bool:
        return any(start <= position < stop for start, stop in self.undone)

    def marks(self, owner: str) -> dict[Key, Item]:
        """The items by which a favourite, a hidden or a tagged session is found."""
        names: dict[str, dict[str, str]] = {
            flag: {} for flag in ("favourite", "hidden") if getattr(self, flag)
        } | {tag_mark(tag): {"tag": tag} for tag in self.tags}
        items = (Item(Key(f"MARKS#{owner}", f"{name}#{self.id}"), data) for name, data in names.items())
        return {item.key: item for item in items}

    def item(self, owner: str) -> Item:
        data = self.model_dump(by_alias=False, exclude_none=True)
        if parent := self.parent_id:
            return Item(key(owner, self.id), data, gsi1=Key(f"CHILDREN#{owner}#{parent}", self.order))
        listed = f"LIST#{owner}#{KIND}"
        in_project = Key(f"{listed}#{self.project_id or NO_PROJECT}", self.order)
        return Item(key(owner, self.id), data, gsi1=Key(listed, self.order), gsi2=in_project)


def key(owner: str, name: str) -> Key:
    return Key(f"HISTORY#{owner}", name)


def tag_mark(tag: str) -> str:
    return f"tag#{digest(tag.casefold())[:32]}"


def header_of(item: Item | None) -> Header | None:
    """None for a session that was deleted, too."""
    return None if item is None or item.data.get("deleted") else Header.model_validate(item.data)


def holding(placed: list[tuple[Chunk, int, int]], passage: int) -> tuple[Chunk, int, int] | None:
    position = bisect_right(placed, passage, key=lambda entry: entry[2]) - 1
    is_within = position >= 0 and passage < placed[position][2] + placed[position][0].passages
    return placed[position] if is_within else None


def spans(owner: str, name: str, start: int, stop: int, most: int = 20) -> Iterator[Ref]:
    """A session's passages, in a few runs."""
    step = max(1000, -((start - stop) // most))
    return (Ref.span(owner, KIND, name, first, min(first + step, stop)) for first in range(start, stop, step))


def reindexing(owner: str, header: Header, start: int, stop: int, now: str) -> list[Put]:
    """Dated as the session is, so that memories and recent work are indexed before old sessions."""
    return [
        Put(backlog.request(ref, min(header.last_at, now))) for ref in spans(owner, header.id, start, stop)
    ]
