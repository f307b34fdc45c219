"""Reads memories, and commits a change together with everything that follows from it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from heapq import merge

from agent_recall.features.indexing.backlog import request
from agent_recall.features.indexing.models import Ref
from agent_recall.features.memories import rows
from agent_recall.features.memories.models import Memory
from agent_recall.kernel.clock import DAY, Clock
from agent_recall.ports.blobs import Blobs
from agent_recall.ports.table import Add, ConditionFailed, Delete, Item, Key, Put, Table, Write, until_settled

#: A transaction takes 100 writes. Adding or removing a memory takes at most 15, and replacing one 25.
CHANGES_PER_COMMIT, REPLACEMENTS_PER_COMMIT = 6, 4
_TOMBSTONE_SECONDS = 90 * DAY
_PAGE_CHAINS, _PAGE_CHARACTERS = 200, 400_000


@dataclass(frozen=True, slots=True)
class Head:
    """What a chain's key held when it was read: a memory, a tombstone, or nothing."""

    item: Item | None = None
    memory: Memory | None = None

    @property
    def is_tombstone(self) -> bool:
        return self.item is not None and self.memory is None


@dataclass(frozen=True, slots=True)
class Change:
    before: Head
    #: None forgets the memory.
    after: Memory | None
    keep_version: bool = False
    #: Someone has said this just now. It is not an import, and not our own upkeep.
    is_news: bool = False
    #: Without a tombstone, a removed summary can be written again.
    leaves_tombstone: bool = True
    #: A summary is written anew because its session went on, and not because something was forgotten.
    is_growth: bool = False


#: Takes the owner and the changes, and gives what is to be committed with them.
Follower = Callable[[str, Sequence[Change]], Iterable[Write]]
#: Takes the owner and a memory before and after a change, and gives it as it is to be stored.
Stamp = Callable[[str, Memory | None, Memory], Memory]


class MemoryStore:
    def __init__(self, table: Table, blobs: Blobs, clock: Clock, follower: Follower, stamp: Stamp) -> None:
        self._stamp = stamp
        self._follower = follower
        self._table = table
        self._blobs = blobs
        self._clock = clock
        self._codec = rows.Codec(blobs)

    def heads(self, owner: str, chain_ids: Iterable[str]) -> dict[str, Head]:
        keys = {chain_id: rows.chain_key(owner, chain_id) for chain_id in chain_ids}
        items = self._table.get_many(keys.values())
        return {chain_id: self._head(items.get(key)) for chain_id, key in keys.items()}

    def head(self, owner: str, chain_id: str) -> Head:
        return self.heads(owner, [chain_id])[chain_id]

    def latest(self, owner: str, chain_ids: Iterable[str]) -> list[Memory]:
        return [head.memory for head in self.heads(owner, chain_ids).values() if head.memory]

    def of_owners(self, chains: Iterable[tuple[str, str]]) -> dict[tuple[str, str], Memory]:
        """By owner and chain id."""
        keys = {chain: rows.chain_key(*chain) for chain in chains}
        items = self._table.get_many(keys.values())
        return {chain: m for chain, key in keys.items() if (m := self._head(items.get(key)).memory)}

    def existing(self, owner: str, chain_ids: Iterable[str]) -> list[str]:
        """The chains that are not forgotten, without the cost of decoding them."""
        items = self._table.get_many(rows.chain_key(owner, chain_id) for chain_id in chain_ids)
        return [item.data["chain_id"] for item in items.values() if "id" in item.data]

    def head_of_version(self, owner: str, memory_id: str) -> Head:
        alias = self._table.get(rows.chain_key(owner, memory_id, "ALIAS"))
        return self.head(owner, alias.data["chain"] if alias else memory_id)

    def versions(self, owner: str, latest: Memory) -> list[Memory]:
        if latest.version == 1:
            return [latest]
        items = self._table.query(rows.chain_key(owner, latest.chain_id).pk, prefix="V#")
        return [*(old for old in map(self._codec.memory, items) if old.version < latest.version), latest]

    def as_of(self, owner: str, memories: Iterable[Memory], moment: str | None) -> Iterator[Memory]:
        """Each in the version that it had then, unless it came later."""
        for latest in memories:
            if moment is None or latest.created_at <= moment:
                yield latest
            elif earlier := [old for old in self.versions(owner, latest) if old.created_at <= moment]:
                standing = {"superseded_at": latest.superseded_at, "review": latest.review}
                yield earlier[-1].model_copy(update=standing)

    def citing(self, owner: str, session_id: str) -> list[Memory]:
        """The memories that quote a session, or once did."""
        pointers = self._table.query(rows.session_key(owner, session_id).pk, prefix="CITED#")
        return self.latest(owner, (item.data["chain"] for item in pointers))

    def amend(
        self, owner: str, chain_id: str, edit: Callable[[Memory], Mapping[str, object]], *more: Write
    ) -> None:
        """Change a memory's standing in place, if it is still there and `edit` gives any fields."""

        def attempt() -> None:
            head = self.head(owner, chain_id)
            if head.memory and (fields := edit(head.memory)):
                self.commit(owner, [self.amended(head, **fields)], *more)

        until_settled(attempt)

    def amended(self, head: Head, **fields: object) -> Change:
        assert head.memory
        return Change(head, head.memory.model_copy(update={"updated_at": self._clock.stamp(), **fields}))

    def newest(self, owner: str, kinds: Iterable[str], project_ids: Sequence[str] | None) -> Iterator[Memory]:
        """Of these projects, or with None of all."""
        lists = [
            self._table.query(
                rows.list_partition(owner, kind, project_id),
                index="gsi2" if project_id else "gsi1",
                descending=True,
            )
            for kind in kinds
            for project_id in ([""] if project_ids is None else project_ids)
        ]
        return map(self._codec.memory, merge(*lists, key=_order, reverse=True))

    def page(self, owner: str, cursor: str) -> tuple[list[list[Memory]], str | None]:
        """Whole chains, observations too, as many as one request can carry; and the next page's cursor."""
        lists = (
            self._table.query(
                rows.list_partition(owner, kind), index="gsi1", upto=cursor or None, descending=True
            )
            for kind in ("memory", "observation")
        )
        chains: list[list[Memory]] = []
        characters = 0
        for item in merge(*lists, key=_order, reverse=True):
            if item.gsi1 and (len(chains) == _PAGE_CHAINS or characters > _PAGE_CHARACTERS):
                return chains, item.gsi1.sk
            chains.append(self.versions(owner, self._codec.memory(item)))
            characters += sum(len(version.content) for version in chains[-1])
        return chains, None

    def forgotten(self, owner: str, cursor: str) -> tuple[list[str], str | None]:
        """The chains that have a tombstone, and the next page's cursor."""
        items = self._table.query(
            f"FORGOTTEN#{owner}", index="gsi1", upto=cursor or None, descending=True, limit=_PAGE_CHAINS + 1
        )
        chain_ids = [item.gsi1.sk for item in items if item.gsi1]
        return chain_ids[:_PAGE_CHAINS], next(iter(chain_ids[_PAGE_CHAINS:]), None)

    def bury(self, owner: str, chain_id: str) -> None:
        """Forget a chain, or one that has yet to arrive."""
        head = self.head(owner, chain_id)
        if head.memory:
            self.commit(owner, [Change(head, None)])
        elif head.item is None:
            self._table.transact(Put(self._bare_tombstone(owner, chain_id), if_absent=True))

    def of_session(
        self, owner: str, session_id: str, *, newest_first: bool, skip: int = 0, limit: int | None = None
    ) -> Iterator[Memory]:
        pointers = self._table.query(
            rows.session_key(owner, session_id).pk, prefix="MEM#", descending=newest_first, limit=limit
        )
        chain_ids = [item.data["chain"] for item in pointers]
        for start in range(skip, len(chain_ids), 100):
            yield from self.latest(owner, chain_ids[start : start + 100])

    def commit(self, owner: str, changes: Sequence[Change], *more: Write) -> None:
        """Raises ConditionFailed if a head has changed since it was read."""
        now = self._clock.seconds()
        changes = [
            replace(c, after=c.after and self._stamp(owner, c.before.memory, c.after)) for c in changes
        ]
        shared = [change.after for change in changes if change.after and change.after.sharing]
        writes: dict[Key, Write] = {write.key: write for write in (*self._follower(owner, changes), *more)}
        counts: Counter[tuple[Key, float | None]] = Counter()
        sessions: defaultdict[str, list[tuple[Memory, int]]] = defaultdict(list)
        for change in changes:
            writes |= {write.key: write for write in self._writes(owner, change)}
            for memory, sign in ((change.before.memory, -1), (change.after, 1)):
                if memory:
                    counts.update(dict.fromkeys(rows.counters(owner, memory, now), sign))
                    if memory.session_id:
                        sessions[memory.session_id].append((memory, sign))
        for session_id, members in sessions.items():
            write, new_sessions = self._session_write(owner, session_id, members)
            writes[write.key] = write
            counts[Key(f"STATS#{owner}", "SESSIONS"), None] += new_sessions
        additions = [Add(key, amount, expires=expires) for (key, expires), amount in counts.items() if amount]
        # These may be many. One too many does no harm, so they are written first and need no transaction.
        loose = [item for change in changes if change.after for item in rows.citations(owner, change.after)]
        loose += (
            Item(rows.asset_key(owner, memory.id), {"owner": owner, "chain": memory.chain_id})
            for memory in shared
            if memory.id != memory.chain_id
        )
        if loose:
            self._table.batch(put={item.key: item for item in loose}.values())
        self._table.transact(*writes.values(), *additions)
        if shared:
            self._table.batch(
                put=[
                    request(Ref(owner, memory.kind, memory.chain_id), self._clock.stamp(), circle=circle)
                    for memory in shared
                    for circle in (memory.sharing.circles(owner) if memory.sharing else ())
                ]
            )
        for gone in (change.before.memory for change in changes if change.before.memory and not change.after):
            keys = [item.key for item in rows.citations(owner, gone)]
            self._table.batch(delete=keys + [rows.asset_key(owner, gone.id)] * (gone.id != gone.chain_id))
            self.purge(owner, gone.chain_id)

    def put_history(self, owner: str, versions: Sequence[Memory]) -> None:
        """Earlier versions show only once their chain has a head."""
        items = [
            item for old in versions for item in (self._codec.version(owner, old), *rows.alias(owner, old))
        ]
        self._table.batch(put={item.key: item for item in items}.values())

    def drop_texts(self, owner: str, replaced: Iterable[Memory]) -> None:
        """Of versions that have been given another text in place."""
        self._blobs.delete([rows.blob_key(owner, memory) for memory in replaced if rows.is_long(memory)])

    def remains(self, owner: str, chain_id: str) -> int:
        """How many items of a chain are stored, but for a bare tombstone."""
        return sum(bool(item.data) for item in self._table.query(rows.chain_key(owner, chain_id).pk))

    def purge(self, owner: str, chain_id: str) -> None:
        """Remove what a forgotten memory leaves behind. Until that is done, its tombstone stays due."""
        items = {item.key.sk: item for item in self._table.query(rows.chain_key(owner, chain_id).pk)}
        tombstone = items.pop("HEAD", None)
        if tombstone is None or "id" in tombstone.data:
            return
        ids = [item.data["id"] for item in items.values() if "id" in item.data]
        aliases = [
            key for name in ids for key in (rows.chain_key(owner, name, "ALIAS"), rows.asset_key(owner, name))
        ]
        self._blobs.delete_folder(rows.blob_folder(owner, chain_id))
        self._table.batch(delete={*aliases, *(item.key for item in items.values())})
        with suppress(ConditionFailed):
            self._table.transact(Put.over(tombstone, self._bare_tombstone(owner, chain_id)))

    def due(self, task: str, upto: str) -> list[tuple[str, str]]:
        """The owner and chain of each memory for which `expiry` or `purge` is due."""
        items = self._table.query(f"DUE#{task}", index="gsi1", upto=upto, limit=1000)
        return [(item.data["owner"], item.data["chain"]) for item in items]

    def _bare_tombstone(self, owner: str, chain_id: str) -> Item:
        """It keeps a replayed event, or a move, from bringing the memory back."""
        expires = self._clock.seconds() + _TOMBSTONE_SECONDS
        return Item(
            rows.chain_key(owner, chain_id), gsi1=Key(f"FORGOTTEN#{owner}", chain_id), expires=expires
        )

    def _head(self, item: Item | None) -> Head:
        return Head(item, self._codec.memory(item) if item and "id" in item.data else None)

    def _writes(self, owner: str, change: Change) -> Iterator[Write]:
        """Where two writes share a key, the later one counts."""
        before, after = change.before.memory, change.after
        now = self._clock.stamp()
        if before:
            yield from (Delete(item.key) for item in rows.pointers(owner, before))
            if change.keep_version:
                yield Put(self._codec.version(owner, before))
            if not after:
                yield from (Delete(item.key) for item in rows.alias(owner, before))
            if (
                before.origin == "summary"
                and not change.is_growth
                and before.content != (after and after.content)
            ):
                yield Delete(rows.salt_key(owner, before.chain_id))
        if after:
            yield Put.over(change.before.item, self._codec.head(owner, after))
            yield from map(Put, (*rows.pointers(owner, after), *rows.alias(owner, after)))
        elif before and change.before.item and not change.leaves_tombstone:
            yield Delete(change.before.item.key, if_rev=change.before.item.rev)
        elif before:
            data = {"owner": owner, "chain": before.chain_id}
            tombstone = Item(rows.chain_key(owner, before.chain_id), data, gsi1=Key("DUE#purge", now))
            yield Put.over(change.before.item, tombstone)
        for ref in {Ref(owner, memory.kind, memory.chain_id) for memory in (before, after) if memory}:
            yield Put(request(ref, now))

    def _session_write(
        self, owner: str, session_id: str, members: list[tuple[Memory, int]]
    ) -> tuple[Write, int]:
        """The session's new header, and by how much that changes the number of sessions."""
        key = rows.session_key(owner, session_id)
        seen = self._table.get(key)
        old = seen.data if seen else {}
        count = old.get("count", 0) + sum(sign for _, sign in members)
        if count <= 0:
            return Delete(key, if_rev=seen.rev if seen else None), -1 if seen else 0
        times = [*old.get("times", []), *(memory.created_at for memory, sign in members if sign > 0)]
        projects = [
            *old.get("projects", []),
            *(memory.project_id for memory, _ in members if memory.project_id),
        ]
        data = {
            "id": session_id,
            "count": count,
            "times": [min(times), max(times)],
            "projects": list(dict.fromkeys(projects))[:50],
        }
        return Put.over(seen, Item(key, data, gsi1=Key(f"SESSIONS#{owner}", max(times)))), 0 if seen else 1


def _order(head: Item) -> str:
    """By time, whichever list it is in."""
    return head.gsi1.sk if head.gsi1 else ""
