"""The steps that every kind of forgetting is made of."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from agent_recall.features.distill.withdrawing import withdraw
from agent_recall.features.drafting.models import Draft
from agent_recall.features.drafting.store import DraftStore
from agent_recall.features.forgetting.receipts import Tally
from agent_recall.features.indexing.service import Indexer
from agent_recall.features.layers.service import LayerService
from agent_recall.features.memories.derivations import Derivations
from agent_recall.features.memories.models import Memory, Source
from agent_recall.features.memories.rows import PERSONAL
from agent_recall.features.memories.store import CHANGES_PER_COMMIT, Change, MemoryStore
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import until_settled


class Remover:
    def __init__(
        self,
        store: MemoryStore,
        derivations: Derivations,
        drafts: DraftStore,
        layers: LayerService,
        indexer: Indexer,
        scrubs: Sequence[Callable[[], None]],
    ) -> None:
        self._store = store
        self._derivations = derivations
        self._drafts = drafts
        self._layers = layers
        self._indexer = indexer
        self._scrubs = scrubs

    def remove(self, owner: str, memories: Iterable[Memory], tally: Tally) -> list[Memory]:
        """Return those that were still there."""
        chains, removed = [memory.chain_id for memory in memories], []
        for start in range(0, len(chains), CHANGES_PER_COMMIT):
            removed += until_settled(partial(self._commit, owner, chains[start : start + CHANGES_PER_COMMIT]))
        counts = tally.receipt.removed
        for memory in removed:
            counts.observations += memory.origin == "hook"
            counts.memories += memory.origin != "hook"
            counts.versions += memory.version * (memory.origin != "hook")
        tally.note(removed)
        self.remove_made_of(owner, removed, tally)
        return removed

    def withdraw(
        self, owner: str, session_id: str, is_gone: Callable[[Source], bool], tally: Tally
    ) -> list[Memory]:
        removed = withdraw(self._store, owner, self._store.citing(owner, session_id), is_gone)
        tally.receipt.removed.derived += len(removed)
        tally.note(removed)
        self.remove_made_of(owner, removed, tally)
        return removed

    def remove_drafts(self, owner: str, is_gone: Callable[[Draft], bool], tally: Tally) -> None:
        """Of skills. Call it after the agenda is disturbed, so that none is still on its way."""
        tally.receipt.removed.derived += self._drafts.strike(owner, is_gone, is_trial=tally.is_trial)

    def rebuild_pages(self, owner: str, removed: Iterable[Memory]) -> None:
        """No page would show them any more, but a model's sentence about one is still stored."""
        for name in {m.project_id or PERSONAL for m in removed if m.origin not in ("hook", "summary")}:
            self._layers.build(owner, name)

    def drop_pages(self, owner: str, removed_projects: Iterable[str]) -> None:
        for name in removed_projects:
            self._layers.build(owner, name)

    def scrub(self, scope: Scope) -> None:
        self._indexer.catch_up(scope)
        for scrub in self._scrubs:
            scrub()

    def remove_made_of(self, owner: str, sources: Sequence[Memory], tally: Tally) -> None:
        for made in self._derivations.made_of(owner, sources):
            removed = until_settled(partial(self._commit, owner, [made.chain_id]))
            tally.receipt.removed.derived += len(removed)
            tally.note(removed)
            self.remove_made_of(owner, removed, tally)
            self._derivations.dissolve(owner, made)

    def _commit(self, owner: str, chain_ids: list[str]) -> list[Memory]:
        heads = [head for head in self._store.heads(owner, chain_ids).values() if head.memory]
        if heads:
            self._store.commit(owner, [Change(head, None) for head in heads])
        return [head.memory for head in heads if head.memory]
