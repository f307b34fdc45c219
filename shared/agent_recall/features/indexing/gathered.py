"""A SearchIndex over an engine that costs money whenever it is awake.

Writes go to the packs and to an outbox at once, and to the engine in one batch later. A search lays the
outbox over the engine's answer. So it shows every write, whether the engine has it yet or not.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from agent_recall.features.indexing import bundle
from agent_recall.features.indexing.bundle import Bundle, BundleLost, BundleStore, Packed
from agent_recall.features.indexing.packs import Packs
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.errors import Unavailable
from agent_recall.kernel.ids import new_id
from agent_recall.ports.blobs import Blobs
from agent_recall.ports.embedder import Vector
from agent_recall.ports.search import Candidate, Document, Engine, Matches, SearchIndex, Where
from agent_recall.ports.table import Item, Key, Put, Table

_STATE, _OUTBOX = Key("SYSTEM", "ENGINE"), Key("SYSTEM", "OUTBOX")
_HURRY, _HURRY_SECONDS = Key("SYSTEM", "HURRY"), 900
#: So many changes are sent without waiting. Past the larger number, a rebuild costs less than the outbox.
_ENOUGH, _TOO_MANY = 1000, 10_000
#: After a failure: seconds, and a multiple of the time for gathering.
_FIRST_REST, _LONGEST_REST = 240, 6


@dataclass(frozen=True, slots=True)
class Pace:
    #: How long a change waits for others, and how long after that the engine may take to show it.
    gather_seconds: float
    lag_seconds: float


class GatheredIndex(SearchIndex):
    """For one writer at a time.

    The outbox notes the time of each change under `unsent` and then under `sent`. A removal is a change
    with no document.
    """

    def __init__(
        self, engine: Engine, address: str, table: Table, blobs: Blobs, clock: Clock, pace: Pace
    ) -> None:
        self._engine = engine
        self._address = address
        self._table = table
        self._clock = clock
        self._pace = pace
        self._bundles = BundleStore(table, blobs)
        self.packs = Packs(table, self._bundles, clock)

    @property
    def epoch(self) -> str:
        return f"{self._address} {self._state().get('epoch')}"

    def write(self, put: Sequence[Document] = (), remove: Sequence[str] = ()) -> None:
        if self.packs.write(put, remove):
            self._set_state(epoch=new_id())
        documents, unsent, sent = self._open_outbox()
        for name in (*remove, *(document.id for document in put)):
            documents.pop(name, None)
            sent.pop(name, None)
            unsent.setdefault(name, self._clock.seconds())
        documents |= {document.id: Packed.of(document) for document in put}
        if len(unsent) > _TOO_MANY:
            self._set_state(is_behind=True)
            unsent = dict(list(unsent.items())[-_ENOUGH:])
        self._save_outbox(documents, unsent, sent)

    def send(self) -> None:
        """Give the engine what has gathered, if it is time."""
        documents, unsent, sent = self._open_outbox()
        moment, state = self._clock.seconds(), self._state()
        settling = {name: at for name, at in sent.items() if at > moment - self._pace.lag_seconds}
        if len(settling) < len(sent):
            self._save_outbox(documents, unsent, settling)
        has_waited = min(unsent.values(), default=moment + 1) <= moment - self._pace.gather_seconds
        has_waited = has_waited or bool(unsent and self._table.get(_HURRY))
        # A new index, and its first vectors, go at once: that is when a mistake in the set-up should show.
        has_first_vectors = not state.get("has_vectors") and any(
            packed.steps for packed in documents.values()
        )
        if not (has_waited or len(unsent) >= _ENOUGH or not state.get("engine") or has_first_vectors):
            return
        if moment < state.get("rest_until", 0):
            raise Unavailable(state["problem"])
        try:
            if self._deliver(documents, unsent):
                self._save_outbox(documents, {}, settling | dict.fromkeys(unsent, self._clock.seconds()))
        except Unavailable as error:
            # Trying every few minutes would keep an engine awake that refuses for good.
            rest = min(2 * state.get("rest", 0) or _FIRST_REST, _LONGEST_REST * self._pace.gather_seconds)
            self._set_state(problem=str(error), rest=rest, rest_until=moment + rest)
            raise

    def untried(self) -> str | None:
        """What a search does not ask the engine yet."""
        state = self._state()
        return "anything" if not state.get("engine") else None if state.get("has_vectors") else "vectors"

    def _deliver(self, documents: Mapping[str, Packed], unsent: Mapping[str, float]) -> bool:
        """False if the engine has lost its place. The indexer then sees a new epoch, and starts again."""
        if not self._state().get("engine"):
            self._engine.clear()
            self._set_state(engine=self._engine.epoch or "missing")
        state = self._state()
        if state.get("is_behind") or self._engine.epoch != state["engine"]:
            self._set_state(epoch=new_id())
            return False
        put = [_in_space(documents[name].document(), state) for name in unsent if name in documents]
        if unsent:
            self._engine.write(put, [name for name in unsent if name not in documents])
        self._set_state(
            rest=0, has_vectors=state.get("has_vectors") or any(document.vector for document in put)
        )
        return True

    def by_terms(self, terms: Mapping[str, float], where: Where, limit: int) -> Matches:
        outbox, changed, state = self._view()
        recent = bundle.by_terms(outbox.documents.values(), terms, where, limit)
        if not state.get("engine"):
            return recent
        older = self._engine.by_terms(terms, where, limit)
        return Matches(
            [
                *recent.candidates,
                *(candidate for candidate in older.candidates if candidate.id not in changed),
            ],
            recent.documents + older.documents,
            Counter(recent.documents_with) + Counter(older.documents_with),
        )

    def by_vector(
        self, vector: Vector, where: Where, limit: int, found: Sequence[Candidate]
    ) -> list[Candidate]:
        outbox, changed, state = self._view()
        older = [candidate for candidate in found if candidate.id not in changed]
        if state.get("has_vectors"):
            comparable = replace(where, groups=(*where.groups, frozenset([_space(state)])))
            older = [
                hit
                for hit in self._engine.by_vector(vector, comparable, limit, older)
                if hit.id not in changed
            ]
        recent = [candidate for candidate in found if candidate.id in changed]
        return [*older, *bundle.by_vector(outbox.documents.values(), vector, where, limit, recent)]

    def drop_vectors(self) -> None:
        """The engine keeps its old vectors until they are overwritten, but no search asks for their space."""
        self._set_state(space=new_id(), has_vectors=False)
        documents, unsent, sent = self._open_outbox()
        self._save_outbox(Bundle(documents).without_vectors().documents, unsent, sent)
        self.packs.drop_vectors()

    def clear(self) -> None:
        """The engine is emptied when it is next written. The packs stay, so that hooks notice nothing."""
        self._set_state(epoch=new_id(), engine=None, has_vectors=False, is_behind=False, rest_until=0)
        self._save_outbox({}, {}, {})

    def scrub(self) -> None:
        """For a while, changes go to the engine without waiting for others. Anyone may call this."""
        self._table.transact(Put(Item(_HURRY, expires=self._clock.seconds() + _HURRY_SECONDS)))

    def _view(self) -> tuple[Bundle, set[str], Mapping[str, Any]]:
        items = self._table.get_many([_STATE, _OUTBOX])
        outbox = self._bundles.read(items.get(_OUTBOX))
        changed = {name for times in outbox.notes.values() for name in times}
        return outbox, changed, items[_STATE].data if _STATE in items else {}

    def _open_outbox(self) -> tuple[dict[str, Packed], dict[str, float], dict[str, float]]:
        try:
            outbox = self._bundles.read(self._table.get(_OUTBOX))
        except BundleLost:
            self._set_state(epoch=new_id())
            outbox = Bundle()
        return (
            dict(outbox.documents),
            dict(outbox.notes.get("unsent", {})),
            dict(outbox.notes.get("sent", {})),
        )

    def _save_outbox(
        self, documents: Mapping[str, Packed], unsent: dict[str, float], sent: dict[str, float]
    ) -> None:
        """In a bulk import, only the latest of what was sent is kept for the engine's lag."""
        sent = dict(list(sent.items())[-2 * _ENOUGH :])
        kept = {name: packed for name, packed in documents.items() if name in unsent or name in sent}
        self._bundles.write(Item(_OUTBOX), Bundle(kept, {"unsent": unsent, "sent": sent}))

    def _state(self) -> dict[str, Any]:
        item = self._table.get(_STATE)
        return dict(item.data) if item else {}

    def _set_state(self, **changes: object) -> None:
        self._table.transact(Put(Item(_STATE, self._state() | changes)))


def _space(state: Mapping[str, Any]) -> str:
    return f"space:{state.get('space')}"


def _in_space(document: Document, state: Mapping[str, Any]) -> Document:
    return replace(document, labels=document.labels | {_space(state)}) if document.vector else document
