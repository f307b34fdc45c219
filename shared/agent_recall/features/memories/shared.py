"""Other people's and agents' memories. Every read of one goes through `readable`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import merge
from itertools import groupby, islice

from agent_recall.features.access.audit import AuditLog
from agent_recall.features.access.models import Access, Author
from agent_recall.features.access.policy import Reader, Right, right, standing
from agent_recall.features.access.rosters import Rosters
from agent_recall.features.indexing.models import ANY_PLACE, shared_label
from agent_recall.features.memories import rows
from agent_recall.features.memories.models import Memory
from agent_recall.features.memories.sharing import Place
from agent_recall.features.memories.stamping import Stamper
from agent_recall.features.memories.store import MemoryStore
from agent_recall.kernel.scope import Scope, is_agent
from agent_recall.ports.table import Index, Item, Table

#: An owner's id and a chain's.
Chain = tuple[str, str]

#: All that others get of a memory. The rest tells of its owner's conversations and other memories.
_PUBLIC = [
    "id",
    "chain_id",
    "content",
    "origin",
    "type",
    "tags",
    "said_by",
    "expires_at",
    "version",
    "created_at",
    "superseded_at",
    "review",
    "branch",
    "unmerged",
    "stale_files",
    "is_latest",
    "sharing",
]
_BATCH = 25


@dataclass(frozen=True)
class View:
    """What of others' a request may touch."""

    reader: Reader
    #: None for every project.
    places: Sequence[Place] | None = None

    @cached_property
    def passes(self) -> frozenset[str]:
        return self.reader.passes | set(map(shared_label, self.reader.chats))

    @cached_property
    def place_labels(self) -> frozenset[str]:
        return frozenset([ANY_PLACE] if self.places is None else (n for p in self.places for n in p.wanted()))

    def covers(self, memory: Memory) -> bool:
        return self.places is None or bool(
            memory.sharing and memory.sharing.place.labels() & self.place_labels
        )


def governing(reader: Reader, owner: str, memory: Memory) -> tuple[str, Access]:
    """The person who owns a memory's asset, and its access as it stands for this reader."""
    sharing = memory.sharing
    agent = reader.chats.get(owner) if sharing and sharing.chat_in and not sharing.is_sealed else None
    if agent and sharing and sharing.is_confined:
        return agent.owner_id, Access()
    holder, access = (
        (agent.owner_id, agent.access) if agent else (owner, sharing.access if sharing else Access())
    )
    return holder, standing(reader, holder, access)


def inbox_partition(user_id: str) -> str:
    return f"SHARES#{user_id}"


def chain_of(memory: Memory, caller: str) -> Chain:
    return memory.author.id if memory.author else caller, memory.chain_id


def _chain(pointer: Item) -> Chain:
    return pointer.data["owner"], pointer.data["chain"]


def _outward(memory: Memory, author: Author, access: Access) -> Memory:
    assert memory.sharing
    return Memory(
        **{name: getattr(memory, name) for name in _PUBLIC},
        project=memory.sharing.place.name,
        parent_id=memory.parent_id if memory.version > memory.sharing.since else None,
        updated_at=memory.arrived_at,
        author=author,
        visibility=access.shown_as,
    )


class SharedMemories:
    def __init__(
        self, table: Table, store: MemoryStore, rosters: Rosters, stamper: Stamper, audit: AuditLog
    ) -> None:
        self._table = table
        self._store = store
        self._rosters = rosters
        self._stamper = stamper
        self._audit = audit

    def reader(self, scope: Scope) -> Reader:
        return self._rosters.reader(scope.user_id)

    def readable(self, view: View, chains: Iterable[Chain], least: Right = Right.READ) -> dict[Chain, Memory]:
        """In the order given, as the Table has them now, and with only what others may know of them."""
        reader, allowed = view.reader, {}
        for chain, memory in self._store.of_owners(c for c in chains if c[0] != reader.id).items():
            holder, access = governing(reader, chain[0], memory)
            if right(reader, holder, access) >= least and memory.review != "pending" and view.covers(memory):
                allowed[chain] = memory, access
        authors = self._rosters.authors(owner for owner, _ in allowed) if allowed else {}
        return {
            chain: _outward(memory, authors[chain[0]], access)
            for chain, (memory, access) in allowed.items()
            if chain[0] in authors
        }

    def find(self, reader: Reader, memory_id: str) -> Memory | None:
        """The latest version, by the id of any that the reader may see."""
        pointers = self._table.query(rows.asset_key("", memory_id).pk)
        for latest in self.readable(View(reader), map(_chain, pointers)).values():
            if memory_id in (latest.id, latest.chain_id) or any(
                v.id == memory_id for v in self.versions(latest)
            ):
                return latest
        return None

    def versions(self, latest: Memory) -> list[Memory]:
        """Those from before it was shared were written in private."""
        assert latest.author
        assert latest.sharing
        same = {"sharing": latest.sharing, "superseded_at": latest.superseded_at}
        earlier = self._store.versions(latest.author.id, latest)[:-1]
        shown = [
            _outward(old.model_copy(update=same), latest.author, Access(visibility=latest.visibility))
            for old in earlier
            if old.version >= latest.sharing.since and old.review != "pending"
        ]
        return [*shown, latest]

    def as_of(self, memories: Iterable[Memory], moment: str | None) -> Iterator[Memory]:
        for latest in memories:
            if moment is None or latest.created_at <= moment:
                yield latest
            else:
                yield from [old for old in self.versions(latest) if old.created_at <= moment][-1:]

    def newest(self, view: View, *, with_chats: bool = True) -> Iterator[Memory]:
        """By when they reached the reader."""
        circles = [*view.reader.teams, *(view.reader.chats if with_chats else ())]
        offers = self._table.query(inbox_partition(view.reader.id), prefix="IN#")
        accepted = [_chain(item) for item in offers if item.data["status"] == "accepted"]
        personally = (
            sorted(self.readable(view, accepted).values(), key=_order, reverse=True) if accepted else []
        )
        both = merge(self.in_circles(view, circles), personally, key=_order, reverse=True)
        return (next(twins) for _, twins in groupby(both, _order))

    def in_circles(self, view: View, circles: Iterable[str]) -> Iterator[Memory]:
        names: list[tuple[str, Index]] = [("", "gsi1")] if view.places is None else []
        for by_name, *by_remote in (place.lists for place in view.places or ()):
            names.append((f"#{by_name}", "gsi2"))
            names += ((f"#{remote}", "gsi1") for remote in by_remote)
        return self._listed(
            view, [(f"SHARED#{circle}{name}", index) for circle in circles for name, index in names]
        )

    def bound(self, view: View) -> Iterator[Memory]:
        """The memories that are bound to an agent, and then those of the chat memories that are."""
        agent = view.reader.id
        for memory in self._listed(view, [(f"SHARED#{team}#bound", "gsi2") for team in view.reader.teams]):
            if memory.sharing and agent in memory.sharing.access.agents:
                yield memory
        yield from self.in_circles(
            view, (a.id for a in view.reader.chats.values() if agent in a.access.agents)
        )

    def note_read(self, scope: Scope, memories: Iterable[Memory]) -> None:
        """For the audit logs of their owners and teams. The caller's own are passed over."""
        logs: defaultdict[str, list[str]] = defaultdict(list)
        others = [memory for memory in memories if memory.author and memory.sharing]
        chats = self.reader(scope).chats if any(not memory.is_shared for memory in others) else {}
        for memory in others:
            assert memory.author
            assert memory.sharing
            agent = chats.get(memory.author.id)
            access, asset_id = (agent.access, agent.id) if agent else (memory.sharing.access, memory.chain_id)
            logs[agent.owner_id if agent else memory.author.id].append(asset_id)
            if memory.visibility == "team" and access.team_id:
                logs[access.team_id].append(asset_id)
        for log, asset_ids in logs.items():
            self._audit.note_read(scope, log, asset_ids)
        if is_agent(scope.user_id) and (narrow := [m for m in others if m.visibility != "team"]):
            self._note_given(scope, narrow)

    def _note_given(self, scope: Scope, memories: Sequence[Memory]) -> None:
        agent = next((agent for agent in self.reader(scope).agents() if agent.id == scope.user_id), None)
        owner = self._rosters.reader(agent.owner_id if agent else "")
        for memory in memories:
            is_open = right(owner, *governing(owner, chain_of(memory, "")[0], memory)) >= Right.READ
            self._stamper.note_given(scope, memory.content, "CONFINED" if is_open else "SEALED")

    def _listed(self, view: View, lists: Sequence[tuple[str, Index]]) -> Iterator[Memory]:
        """A list may lag, and holds what this reader may not see."""
        queries = (self._table.query(name, index=index, descending=True) for name, index in lists)
        ordered = merge(*queries, key=_listed_at, reverse=True)
        pointers = (next(twins) for _, twins in groupby(ordered, _listed_at))
        while batch := list(islice(pointers, _BATCH)):
            yield from self.readable(view, map(_chain, batch)).values()


def _listed_at(pointer: Item) -> str:
    return (pointer.gsi1 or pointer.gsi2 or pointer.key).sk


def _order(memory: Memory) -> str:
    assert memory.author
    return rows.arrival(memory.author.id, memory)
