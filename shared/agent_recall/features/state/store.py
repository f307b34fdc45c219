"""Entries by namespace and key. They are outside recall and the export."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from agent_recall.features.projects.service import ProjectService
from agent_recall.features.state.models import (
    MAX_VALUE_BYTES,
    TOO_LARGE,
    Entry,
    EntryDraft,
    EntryList,
    EntryPaging,
    size_of,
)
from agent_recall.kernel.clock import Clock, to_seconds
from agent_recall.kernel.errors import Conflict, NotFound, TooLarge
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import Delete, Item, Key, Put, Table, until_settled

#: The area of all that is not in an isolated project.
COMMON = "common"
#: A page ends early at this size, well within what Lambda can send.
_PAGE_BYTES = 2_000_000


def partition(owner: str) -> str:
    return f"STATE#{owner}"


def entry_of(item: Item) -> Entry:
    return Entry.model_validate(item.data)


@dataclass(frozen=True, slots=True)
class Shelf:
    """The entries that one caller reaches."""

    table: Table
    clock: Clock
    scope: Scope
    owner: str
    area: str = COMMON

    def key(self, namespace: str, key: str) -> Key:
        return Key(partition(self.owner), f"{self.area}#{namespace}#{key}")

    def item(self, namespace: str, key: str) -> Item | None:
        return self.table.get(self.key(namespace, key))

    def find(self, namespace: str, key: str) -> Entry | None:
        return entry_of(item) if (item := self.item(namespace, key)) else None

    def get(self, namespace: str, key: str) -> Entry:
        if (entry := self.find(namespace, key)) is None:
            raise NotFound(f"There is nothing of this name in {namespace}. It may have expired.")
        return entry

    def many(self, namespace: str, keys: Iterable[str]) -> dict[str, Entry]:
        items = self.table.get_many({self.key(namespace, key) for key in keys})
        return {entry.key: entry for entry in map(entry_of, items.values())}

    def all(self, namespace: str) -> Iterator[Entry]:
        start = self.key(namespace, "")
        return map(entry_of, self.table.query(start.pk, prefix=start.sk))

    def page(self, namespace: str, paging: EntryPaging) -> EntryList:
        """By key."""
        rest = (entry for entry in self.all(namespace) if entry.key >= paging.cursor)
        entries: list[Entry] = []
        size = 0
        for entry in islice(rest, paging.limit + 1):
            if len(entries) == paging.limit or size > _PAGE_BYTES:
                return EntryList(entries=entries, next=entry.key)
            entries.append(entry)
            size += size_of(entry.value)
        return EntryList(entries=entries)

    def writing(
        self, seen: Item | None, namespace: str, key: str, value: Any, until: str | None = None, **hidden: str
    ) -> Put:
        """It holds only while the key has what was `seen`. No reply shows what is `hidden`."""
        self.scope.require("write")
        if size_of(value) > MAX_VALUE_BYTES:
            raise TooLarge(f"{TOO_LARGE} This one is full: consume, replace or delete it.")
        now = self.clock.stamp()
        since = seen.data["created_at"] if seen else now
        entry = Entry(
            namespace=namespace, key=key, value=value, expires_at=until, created_at=since, updated_at=now
        )
        data = entry.model_dump(by_alias=False) | hidden
        return Put.over(
            seen, Item(self.key(namespace, key), data, expires=to_seconds(until) if until else None)
        )

    def edit(
        self, namespace: str, key: str, change: Callable[[Entry | None], Any], seconds: int | None = None
    ) -> Entry:
        """`change` gives the new value, and may be asked again. Without `seconds`, the expiry stays."""

        def attempt() -> Entry:
            old = entry_of(seen) if (seen := self.item(namespace, key)) else None
            until = self.clock.stamp(seconds) if seconds else old.expires_at if old else None
            write = self.writing(seen, namespace, key, change(old), until)
            self.table.transact(write)
            return entry_of(write.item)

        return until_settled(attempt)

    def put(self, namespace: str, key: str, draft: EntryDraft) -> tuple[Entry, bool]:
        """With whether it was written. If not, the entry is the one that holds the key."""
        self.scope.require("write")

        def attempt() -> tuple[Entry, bool]:
            if (seen := self.item(namespace, key)) and draft.if_absent:
                return entry_of(seen), False
            until = self.clock.stamp(draft.ttl_seconds) if draft.ttl_seconds else None
            write = self.writing(seen, namespace, key, draft.value, until)
            self.table.transact(write)
            return entry_of(write.item), True

        return until_settled(attempt)

    def set(self, namespace: str, key: str, value: Any) -> Entry:
        """For a value that has been checked."""
        return self.put(namespace, key, EntryDraft.model_construct(value=value))[0]

    def append(self, namespace: str, key: str, value: Any, seconds: int | None = None) -> Entry:
        def extended(old: Entry | None) -> list[Any]:
            if old and not isinstance(old.value, list):
                raise Conflict("This holds something other than an array. Replace it with one first.")
            return [*(old.value if old else []), value]

        return self.edit(namespace, key, extended, seconds)

    def delete(self, namespace: str, key: str) -> bool:
        self.scope.require("write")
        if seen := self.item(namespace, key):
            self.table.transact(Delete(seen.key))
        return seen is not None


class StateStore:
    def __init__(self, table: Table, projects: ProjectService, clock: Clock) -> None:
        self._table = table
        self._projects = projects
        self._clock = clock

    def shelf(self, scope: Scope) -> Shelf:
        """A chosen folder has a shelf of its own."""
        area = COMMON
        if scope.workspace and scope.workspace.folder:
            area = self._projects.ensure(scope, scope.workspace.name).id
        return Shelf(self._table, self._clock, scope, scope.user_id, area)

    def shelves(self, scope: Scope) -> dict[str | None, Shelf]:
        """For the owner: each chosen folder's by its name, and the common one under None."""
        scope.require("all")
        isolated = (project for project in self._projects.search(scope) if project.isolated)
        areas: dict[str | None, str] = {None: COMMON}
        areas |= {self._projects.handle(scope, project): project.id for project in isolated}
        return {name: Shelf(self._table, self._clock, scope, scope.user_id, a) for name, a in areas.items()}
