"""Finds a caller's best memories for a query."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import islice

from agent_recall.features.indexing.models import Ref
from agent_recall.features.memories import git
from agent_recall.features.memories.models import Memory, MemoryFilter
from agent_recall.features.memories.rows import is_in
from agent_recall.features.memories.service import kinds_of
from agent_recall.features.memories.shared import SharedMemories, View, chain_of
from agent_recall.features.memories.source import where
from agent_recall.features.memories.store import MemoryStore
from agent_recall.features.recall.models import Strategy
from agent_recall.features.recall.ranking import Ranked, rank
from agent_recall.features.recall.retriever import Retriever
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.scope import Scope

_POOL = 20
_OTHER_DAYS = 0.6


@dataclass(frozen=True, slots=True)
class Found:
    ranked: list[Ranked]
    strategy: Strategy
    notice: str | None
    #: The ids of those from the days that the query names.
    timely: Set[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Reach:
    """Which memories a search may touch: the caller's own in these projects, and others' in the view."""

    scope: Scope
    wanted: MemoryFilter
    project_ids: Sequence[str] | None
    view: View | None = None


class MemorySearch:
    def __init__(
        self, store: MemoryStore, shared: SharedMemories, retriever: Retriever, clock: Clock
    ) -> None:
        self._shared = shared
        self._store = store
        self._retriever = retriever
        self._clock = clock

    def find(
        self, reach: Reach, query: str, terms: dict[str, float], depth: int, *, dated: bool = True
    ) -> Found:
        """With `dated`, memories from the days that the query names come first among their like."""
        if reach.view is None and (reach.project_ids == [] or reach.wanted.owner == "others"):
            return Found([], "keyword", None)
        passing = where(
            reach.scope.user_id, reach.wanted, reach.project_ids, reach.view, self._clock.seconds()
        )
        teams = reach.view.reader.teams if reach.view else ()
        kinds, now = kinds_of(reach.wanted), self._clock.now() if dated else None
        found = self._retriever.retrieve(
            reach.scope, kinds, passing, query, terms, max(_POOL, depth), now=now, circles=teams
        )
        ranked = rank(found.terms, found.matches, found.noise_floor)
        for entry in ranked if found.timely else ():
            entry.score *= 1 if entry.id in found.timely else _OTHER_DAYS
        return Found(
            sorted(ranked, key=lambda entry: -entry.score), found.strategy, found.notice, found.timely
        )

    def best(self, reach: Reach, ranked: Sequence[Ranked], count: int) -> list[tuple[Ranked, Memory]]:
        """Verified, and with those whose files have changed further down."""
        hits = self.verified(reach, ranked, count)
        first = list(islice(hits, count))
        if not (stale := sum(bool(memory.stale_files) for _, memory in first)):
            return first
        weighed = (
            (replace(entry, score=entry.score * git.weight(memory)), memory)
            for entry, memory in (*first, *islice(hits, stale))
        )
        return sorted(weighed, key=lambda hit: -hit[0].score)[:count]

    def verified(self, reach: Reach, ranked: Sequence[Ranked], step: int) -> Iterator[tuple[Ranked, Memory]]:
        """The Table has the last word, so that a lagging index shows nothing that is gone or has moved."""
        owner, now, kinds = reach.scope.user_id, self._clock.stamp(), kinds_of(reach.wanted)
        for start in range(0, len(ranked), step):
            refs = ((Ref.of(entry.id), entry) for entry in ranked[start : start + step])
            entries = {(ref.owner, ref.id): entry for ref, entry in refs}
            own = self._store.latest(owner, (chain for holder, chain in entries if holder == owner))
            found = [
                memory
                for memory in self._store.as_of(owner, own, reach.wanted.as_of)
                if is_in(memory, reach.project_ids)
            ]
            if reach.view and any(holder != owner for holder, _ in entries):
                found += self._shared.as_of(
                    self._shared.readable(reach.view, entries).values(), reach.wanted.as_of
                )
            by_chain = {
                chain_of(m, owner): m for m in found if m.kind in kinds and reach.wanted.admits(m, now)
            }
            yield from ((entry, by_chain[chain]) for chain, entry in entries.items() if chain in by_chain)


class QuickSearch(MemorySearch):
    """The name under which to ask for the search that never wakes a sleeping index.

    It finds no observations.
    """
