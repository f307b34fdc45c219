"""A user's memories as they were, kept as pages of an export. Restoring one is an import."""

import time
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import zstandard

from agent_recall.features.access.audit import AuditLog
from agent_recall.features.memories.models import Export, ImportRequest, Memory
from agent_recall.features.memories.rows import PERSONAL
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.store import MemoryStore
from agent_recall.features.memories.transfer import TransferService
from agent_recall.features.projects.models import PortableProject
from agent_recall.features.projects.service import ProjectService
from agent_recall.features.records.models import Restore, Restored, Snapshot, SnapshotDraft
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.errors import Conflict, NotFound, TooLarge
from agent_recall.kernel.ids import digest, new_id
from agent_recall.kernel.purging import Needle
from agent_recall.kernel.scope import Scope
from agent_recall.ports.blobs import Blobs
from agent_recall.ports.table import Delete, Item, Key, Put, Table

_MOST, _MOST_MEMORIES, _PAGE = 20, 20_000, 200
#: API Gateway ends a request after 29.
_SECONDS = 10
_WORDS = {"content", "tags", "sources", "files", "topic", "branch"}


def _key(owner: str, snapshot_id: str) -> Key:
    return Key(f"SNAPSHOTS#{owner}", digest(snapshot_id))


def _blob(owner: str, snapshot_id: str, number: int) -> str:
    return f"snapshots/{owner}/{snapshot_id}/{number}.zst"


class Snapshots:
    def __init__(
        self,
        table: Table,
        blobs: Blobs,
        memories: tuple[MemoryStore, MemoryService, TransferService],
        projects: ProjectService,
        audit: AuditLog,
        clock: Clock,
    ) -> None:
        self._table = table
        self._blobs = blobs
        self._store, self._memories, self._transfer = memories
        self._projects = projects
        self._audit = audit
        self._clock = clock

    def create(self, scope: Scope, draft: SnapshotDraft) -> Snapshot:
        """Every version of the memories within the caller's reach, without observations."""
        scope.require("write")
        owner, reach = scope.user_id, self._projects.in_reach(scope, PERSONAL)
        if len(self.all(scope)) >= _MOST:
            raise Conflict(f"At most {_MOST} snapshots are kept. Remove one: agent-recall snapshot delete ID")
        listed = self._store.newest(owner, ["memory"], reach) if reach != [] else iter(())
        if len(memories := list(islice(listed, _MOST_MEMORIES + 1))) > _MOST_MEMORIES:
            raise TooLarge(
                f"A snapshot takes {_MOST_MEMORIES} memories. Use instead: agent-recall export FILE"
            )
        snapshot = Snapshot(
            id=new_id(), note=draft.note, memory_count=len(memories), created_at=self._clock.stamp()
        )
        starts = range(0, len(memories), _PAGE)
        pages = {
            _blob(owner, snapshot.id, number): _packed(self._export(scope, memories[start : start + _PAGE]))
            for number, start in enumerate(starts)
        }
        # The item comes first, so that a crash leaves no page which a purge would not find.
        data = snapshot.model_dump(by_alias=False) | {"pages": len(pages)}
        self._table.transact(Put(Item(_key(owner, snapshot.id), data)))
        try:
            self._blobs.put_many(pages)
        except Exception:
            self._drop(owner, snapshot.id)
            raise
        return snapshot

    def all(self, scope: Scope) -> list[Snapshot]:
        """The latest first."""
        found = (Snapshot.model_validate(item.data) for item in self._items(scope.user_id))
        return sorted(found, key=lambda snapshot: snapshot.created_at, reverse=True)

    def restore(self, scope: Scope, snapshot_id: str, request: Restore) -> Restored:
        """Later memories stay."""
        scope.require("all")
        item, result, deadline = self._find(scope, snapshot_id), Restored(), time.monotonic() + _SECONDS
        for number in range(request.cursor, item.data["pages"]):
            if time.monotonic() > deadline:
                result.next = number
                break
            if (page := self._page(scope.user_id, snapshot_id, number)) is None:
                raise Conflict("This snapshot was cut short while it was made. Its first part is restored.")
            rows = ImportRequest.model_validate(page.model_dump() | {"strategy": request.strategy})
            for name, count in self._transfer.take_in(scope, rows):
                setattr(result, name, getattr(result, name) + count)
        self._audit.record(scope, "snapshot.restore", snapshotId=snapshot_id, imported=result.imported)
        return result

    def delete(self, scope: Scope, snapshot_id: str) -> None:
        scope.require("all")
        self._drop(scope.user_id, self._find(scope, snapshot_id).data["id"])

    def may_hold(self, owner: str, versions: Sequence[Memory]) -> bool:
        times = [memory.created_at for memory in versions if memory.origin != "hook"]
        return bool(times) and any(item.data["created_at"] >= min(times) for item in self._items(owner))

    def purge(self, owner: str, needle: Needle, *, is_trial: bool) -> int:
        """A memory that holds the text leaves each snapshot whole. Return how many did."""

        def holds(memory: Memory) -> bool:
            return needle.is_in_json(memory.model_dump(include=_WORDS))

        notes = [item for item in self._items(owner) if needle.is_in(item.data["note"])]
        for item in () if is_trial else notes:
            self._table.transact(
                Put(Item(item.key, {**item.data, "note": needle.blanked(item.data["note"])}))
            )
        return len(notes) + self.strike(owner, holds, is_trial=is_trial)

    def strike(self, owner: str, is_gone: Callable[[Memory], bool], *, is_trial: bool = False) -> int:
        total = 0
        for item in self._items(owner):
            struck = 0
            for number in range(item.data["pages"]):
                page = self._page(owner, item.data["id"], number)
                gone = {memory.chain_id for memory in page.memories if is_gone(memory)} if page else set()
                struck += len(gone)
                if page and gone and not is_trial:
                    page.memories = [memory for memory in page.memories if memory.chain_id not in gone]
                    homes = {memory.project_id for memory in page.memories}
                    page.projects = [project for project in page.projects if project.id in homes]
                    self._blobs.put(_blob(owner, item.data["id"], number), _packed(page))
            if struck and not is_trial:
                count = item.data["memory_count"] - struck
                self._table.transact(Put(Item(item.key, {**item.data, "memory_count": count})))
            total += struck
        return total

    def erase(self, owner: str) -> None:
        for item in self._items(owner):
            self._drop(owner, item.data["id"])

    def _export(self, scope: Scope, latest: Iterable[Memory]) -> Export:
        versions = (old for memory in latest for old in self._store.versions(scope.user_id, memory))
        memories = self._memories.present(scope, versions)
        homes = self._projects.by_ids(scope, {memory.project_id for memory in memories if memory.project_id})
        projects = [PortableProject.model_validate(dict(project)) for project in homes.values()]
        return Export(exported_at=self._clock.stamp(), projects=projects, memories=memories)

    def _page(self, owner: str, snapshot_id: str, number: int) -> Export | None:
        packed = self._blobs.get(_blob(owner, snapshot_id, number))
        return Export.model_validate_json(zstandard.decompress(packed)) if packed else None

    def _items(self, owner: str) -> list[Item]:
        return list(self._table.query(_key(owner, "").pk))

    def _find(self, scope: Scope, snapshot_id: str) -> Item:
        if (item := self._table.get(_key(scope.user_id, snapshot_id))) is None:
            raise NotFound("You have no snapshot with this id. See them with: agent-recall snapshot list")
        return item

    def _drop(self, owner: str, snapshot_id: str) -> None:
        self._blobs.delete_folder(f"snapshots/{owner}/{snapshot_id}")
        self._table.transact(Delete(_key(owner, snapshot_id)))


def _packed(page: Export) -> bytes:
    return zstandard.compress(page.model_dump_json().encode())
