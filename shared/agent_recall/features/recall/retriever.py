"""Gathers candidates of any kind: by keyword, by vector, and from what is not indexed yet."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from agent_recall.features.indexing.models import Entry, Ref
from agent_recall.features.indexing.service import Indexer
from agent_recall.features.recall.models import Strategy
from agent_recall.kernel.dates import Mention, mentioned
from agent_recall.kernel.errors import Unavailable
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.terms import query_terms
from agent_recall.ports.embedder import Embedder, EmbedderUnavailable, Vector, cosine
from agent_recall.ports.search import Candidate, Finder, Matches, Where

_MOST_TERMS = 256
#: The weight of the words that make up a date. They tell when, and rarely stand in the text.
_DATE_WORDS = 0.3
#: Of the changes that the index does not show yet, this many are embedded.
_UNINDEXED_VECTORS = 8
_STOOD_IN = "The search index is asleep or away, so the oldest memories of a very large project are left out."


@dataclass(frozen=True, slots=True)
class Retrieved:
    matches: Matches
    #: The terms that were asked for.
    terms: Mapping[str, float]
    noise_floor: float
    strategy: Strategy
    notice: str | None
    #: The days that the query names, and the candidates from those days.
    dates: Mention | None = None
    timely: Set[str] = frozenset()
    #: The query's vector, or why it has none.
    embedding: Future[tuple[Vector | None, str | None]] | None = None


def _within(where: Where, since: float, before: float) -> Where | None:
    since, before = max(since, where.since or since), min(before, where.before or before)
    return replace(where, since=since, before=before) if since < before else None


class Retriever:
    def __init__(
        self, index: Finder, indexer: Indexer, embedder: Embedder, standby: Finder | None = None
    ) -> None:
        """The standby answers for memories while the index cannot."""
        self._standby = standby
        self._index = index
        self._indexer = indexer
        self._embedder = embedder
        self._embedding = ThreadPoolExecutor(16, "embed")

    def retrieve(
        self,
        scope: Scope,
        kinds: Sequence[str],
        passing: Where,
        query: str,
        terms: Mapping[str, float],
        depth: int,
        *,
        unindexed: int = 1000,
        now: datetime | None = None,
        by_meaning: int | None = None,
        earlier: Retrieved | None = None,
        circles: Iterable[str] = (),
    ) -> Retrieved:
        """`depth` candidates by keyword, and as many `by_meaning`. With `now`, dates are understood.

        Of the latest changes, the caller's and those shared in their `circles`, `unindexed` are searched if
        the index does not show them yet. An `earlier` answer to the same query lends its vector.
        """
        if dates := now and mentioned(query, now):
            rest = query_terms(dates.rest)
            terms = {term: weight * (1 if term in rest else _DATE_WORDS) for term, weight in terms.items()}
        floor = self._indexer.noise_floor()
        # Keywords are searched meanwhile.
        embedding = (earlier and earlier.embedding) or self._embedding.submit(self._vector, query, floor)
        if len(terms) > _MOST_TERMS:  # The ask in a long prompt stands at its start or its end.
            pairs = list(terms.items())
            terms = dict(pairs[: _MOST_TERMS // 2] + pairs[-_MOST_TERMS // 2 :])
        # The backlog is read first: what leaves it meanwhile is then in the index.
        waiting = [ref for kind in kinds for ref in self._indexer.waiting(scope, kind, unindexed)]
        is_behind = len(waiting) >= unindexed
        waiting += (
            ref for name in circles for ref in self._indexer.waiting(Scope(name), "memory", unindexed)
        )

        timely: set[str] = set()

        def gather(index: Finder, where: Where) -> Matches:
            found = index.by_terms(terms, where, depth)
            if vector := embedding.result()[0]:
                return replace(
                    found, candidates=index.by_vector(vector, where, by_meaning or depth, found.candidates)
                )
            return found

        def ask(index: Finder) -> Matches:
            """Better matches from other days must not crowd out those of the days that were asked for."""
            found = gather(index, passing)
            if not dates or not (then := _within(passing, *dates.periods[0])):
                return found
            more = gather(index, then).candidates
            timely.update(candidate.id for candidate in more)
            return replace(found, candidates=list({c.id: c for c in (*found.candidates, *more)}.values()))

        try:
            matches, stood_in = ask(self._index), None
        except Unavailable:
            if self._standby is None or list(kinds) != ["memory"]:
                raise
            matches, stood_in = ask(self._standby), _STOOD_IN
        vector, notice = embedding.result()
        behind = "Not everything is indexed yet." if is_behind else None
        notice = " ".join(filter(None, [stood_in, behind, notice])) or None
        if waiting:
            matches = self._with_unindexed(matches, waiting, terms, vector, passing)
        strategy: Strategy = "hybrid" if vector else "keyword"
        return Retrieved(matches, terms, floor or 0, strategy, notice, dates or None, timely, embedding)

    def _vector(self, query: str, floor: float | None) -> tuple[Vector | None, str | None]:
        reason = self._embedder.state.detail or "the vectors are being rebuilt"
        if floor is not None:
            try:
                if vector := self._embedder.embed([query], urgent=True)[0]:
                    return vector, None
                reason = "the embedding model does not know this language"
            except EmbedderUnavailable as error:
                reason = str(error)
        return None, f"Keyword search only: {reason.rstrip('.')}."

    def _with_unindexed(
        self,
        matches: Matches,
        waiting: list[Ref],
        terms: Mapping[str, float],
        vector: Vector | None,
        passing: Where,
    ) -> Matches:
        changed = {ref.document_id for ref in waiting}
        candidates = [candidate for candidate in matches.candidates if candidate.id not in changed]
        documents = {entry: entry.document() for entry in self._indexer.entries(waiting)}
        fresh = [entry for entry, document in documents.items() if passing.admits(document)]
        similarities = self._similarities(vector, fresh) if vector else {}
        holding = Counter(matches.documents_with)
        for entry in fresh:
            document = documents[entry]
            holding.update(terms.keys() & document.terms)
            candidates.append(Candidate(document.id, document.terms, similarities.get(entry)))
        return Matches(candidates, matches.documents + len(fresh), holding)

    def _similarities(self, query: Vector, entries: list[Entry]) -> dict[Entry, float]:
        newest = [entry for entry in entries if entry.wants_vector][:_UNINDEXED_VECTORS]
        with suppress(EmbedderUnavailable):
            vectors = self._embedder.embed([entry.text[: entry.embedded] for entry in newest], urgent=True)
            return {
                entry: cosine(query, vector) for entry, vector in zip(newest, vectors, strict=True) if vector
            }
        return {}
