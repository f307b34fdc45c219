"""Memories that were made of other memories, and must not outlive them."""

from collections.abc import Iterable, Sequence
from functools import partial

from agent_recall.features.memories.models import Memory
from agent_recall.features.memories.store import MemoryStore
from agent_recall.kernel.clock import to_seconds
from agent_recall.kernel.ids import digest
from agent_recall.kernel.transcripts import headline
from agent_recall.ports.table import Item, Key, Table, until_settled


def _key(owner: str, way: str, chain_id: str, other: str | None = None) -> Key:
    return Key(f"DERIVED#{owner}", f"{way}#{digest(chain_id)}#{digest(other) if other else ''}")


def quoted(memory: Memory) -> str:
    return headline(memory.content, 120)


class Derivations:
    def __init__(self, table: Table, store: MemoryStore) -> None:
        self._table = table
        self._store = store

    def note(self, owner: str, derived: Memory, sources: Sequence[Memory]) -> bool:
        """Return whether the sources are still as they were read.

        It is called before the derived memory is stored and again after, so that a forgetting in between
        either finds the memory or is found.
        """
        until, made = to_seconds(derived.expires_at) if derived.expires_at else None, derived.chain_id
        links = [
            (way, *pair)
            for s in sources
            for way, pair in (("INTO", (s.chain_id, made)), ("FROM", (made, s.chain_id)))
        ]
        self._table.batch(put=[Item(_key(owner, *link), {"chain": link[2]}, expires=until) for link in links])
        now = self._store.latest(owner, (source.chain_id for source in sources))
        return {(m.id, m.content) for m in now} == {(m.id, m.content) for m in sources}

    def sources(self, owner: str, chain_id: str) -> list[str]:
        return self._linked(owner, "FROM", chain_id)

    def made_of(self, owner: str, memories: Iterable[Memory]) -> list[Memory]:
        statements = [memory for memory in memories if memory.origin not in ("hook", "summary")]
        if not statements or not any(self._table.query(f"DERIVED#{owner}", limit=1)):
            return []
        made = {name for memory in statements for name in self._linked(owner, "INTO", memory.chain_id)}
        return self._store.latest(owner, made)

    def outdate(self, owner: str, source: Memory) -> None:
        """A reflection goes when a memory no longer says what it quotes."""
        for made in (made for made in self.made_of(owner, [source]) if made.is_digest):
            if not source.is_current or quoted(source) not in made.content:
                until_settled(partial(self._store.bury, owner, made.chain_id))

    def dissolve(self, owner: str, derived: Memory) -> None:
        """What it stood in for holds again."""

        def restored(source: Memory) -> dict[str, None]:
            is_ours = source.superseded_by == derived.chain_id
            return {"superseded_at": None, "superseded_by": None} if is_ours else {}

        for chain_id in (sources := self.sources(owner, derived.chain_id)):
            self._store.amend(owner, chain_id, restored)
        into = (_key(owner, "INTO", chain_id, derived.chain_id) for chain_id in sources)
        self._table.batch(delete=[*into, *map(partial(_key, owner, "FROM", derived.chain_id), sources)])

    def _linked(self, owner: str, way: str, chain_id: str) -> list[str]:
        start = _key(owner, way, chain_id)
        return [item.data["chain"] for item in self._table.query(start.pk, prefix=start.sk)]
