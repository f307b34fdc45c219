"""Reads ranked passages, as far as they are needed, and shows why each is a hit."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from agent_recall.features.history.context import Scored
from agent_recall.features.history.excerpts import excerpt, literally
from agent_recall.features.history.header import Header
from agent_recall.features.history.models import Hit, Parts
from agent_recall.features.history.store import HistoryStore, PartMissing, Passage
from agent_recall.kernel.terms import matching_spans

Place = tuple[str, int]


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    terms: Mapping[str, float]
    phrases: Sequence[str]


class Hits:
    """For one search."""

    def __init__(
        self, store: HistoryStore, owner: str, question: Question, lineages: Mapping[str, list[Header]]
    ) -> None:
        self._store, self._owner, self._question, self._lineages = store, owner, question, lineages
        self._phrases = list(map(literally, question.phrases))
        self._known: dict[Place, Hit | None] = {}
        self._texts: dict[int, str] = {}

    def messages(self, ranked: Sequence[Scored], limit: int) -> list[Hit]:
        return self._distinct(ranked, limit, lambda hit: (hit.subagent_id or hit.session_id, hit.position))

    def sessions(self, ranked: Sequence[Scored], limit: int) -> list[Hit]:
        """One hit of each."""
        return self._distinct(ranked, limit, lambda hit: hit.session_id)

    def text_of(self, hit: Hit) -> str:
        return self._texts[id(hit)]

    def _distinct(self, ranked: Sequence[Scored], limit: int, name_of: Callable[[Hit], object]) -> list[Hit]:
        found: dict[object, Hit] = {}
        for hit in self._read(ranked, limit):
            found.setdefault(name_of(hit), hit)
            if len(found) == limit:
                break
        return list(found.values())

    def _read(self, ranked: Sequence[Scored], step: int) -> Iterator[Hit]:
        for part in (ranked[start : start + step] for start in range(0, len(ranked), step)):
            new = {(entry.session, entry.number): entry for entry in part}
            passages = self._passages([place for place in new if place not in self._known])
            for place, entry in new.items():
                if place not in self._known:
                    self._known[place] = self._hit(entry, passages[place]) if place in passages else None
                yield from filter(None, [self._known[place]])

    def _hit(self, entry: Scored, passage: Passage) -> Hit | None:
        text, own = passage.text, entry.own
        if self._phrases:
            if not all(phrase.search(text) for phrase in self._phrases):
                text = passage.message["text"]
            found = [
                [match.span() for match in islice(phrase.finditer(text), 10)] for phrase in self._phrases
            ]
            if not all(found):
                return None
            spans = [span for some in found for span in some]
        else:
            spans = matching_spans(text, self._question.terms.keys()) if own is None or own.counts else []
            if own and own.counts and not spans and "toolName" not in passage.message:
                return None  # The index still shows a message that has been replaced.
        header, top = self._lineages[entry.session][0], self._lineages[entry.session][-1]
        parts = {name: round(getattr(entry, name), 4) for name in ("keyword", "meaning", "context", "date")}
        hit = Hit(
            **excerpt(header, passage.position, passage.message, text, spans),
            session_id=top.id,
            subagent_id=None if header is top else header.id,
            score=round(entry.score, 4),
            scores=Parts(**parts, session=round(entry.of_session, 4)),
            matched=own.telling_terms() if own else [],
        )
        self._texts[id(hit)] = text
        return hit

    def _passages(self, places: Sequence[Place]) -> dict[Place, Passage]:
        wanted = [(self._lineages[name][0], number) for name, number in places]
        try:
            passages = self._store.passages(self._owner, [(header, number or 1) for header, number in wanted])
        except PartMissing:
            return (
                {} if len(places) == 1 else {k: v for one in places for k, v in self._passages([one]).items()}
            )
        for header in (header for header, number in wanted if number == 0 and header.caption):
            first = passages.get((header.id, 1))
            name, text = first and first.message["id"], header.caption
            caption = {"id": name, "role": "title", "at": header.last_at, "text": text, "passages": 1}
            passages[header.id, 0] = Passage(caption, 0, 0)
        return passages
