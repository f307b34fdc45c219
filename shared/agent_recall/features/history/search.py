"""Finds passages and sessions, by keywords, phrases and meaning."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from agent_recall.features.history.context import Scored, in_context
from agent_recall.features.history.excerpts import excerpt, literally
from agent_recall.features.history.header import KIND, Header
from agent_recall.features.history.models import (
    Found,
    Hit,
    RecentSearch,
    ScoredSession,
    SearchRequest,
    SessionFilter,
)
from agent_recall.features.history.selection import Selection, Selector
from agent_recall.features.history.service import HistoryService
from agent_recall.features.history.store import HistoryStore, PartMissing, Passage
from agent_recall.features.indexing.models import Ref
from agent_recall.features.recall.retriever import Retriever
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.errors import Unavailable
from agent_recall.kernel.redaction import redact
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.terms import matching_spans, query_terms
from agent_recall.ports.table import ConditionFailed, Delete, Item, Key, Put, Table, until_settled

#: How many passages are ranked: at first, and when too few of those pass the filter or hold the phrase.
_POOLS = (200, 2000)
_RECENT = 20
_QUOTED = re.compile(r'["“”]([^"“”]+)["“”]')
_NO_PHRASE = "No message holds the quoted words in that order, so they were searched as separate words."


@dataclass(frozen=True, slots=True)
class _Question:
    text: str
    terms: Mapping[str, float]
    phrases: Sequence[str]


class HistorySearch:
    def __init__(
        self,
        table: Table,
        store: HistoryStore,
        selector: Selector,
        retriever: Retriever,
        history: HistoryService,
        clock: Clock,
    ) -> None:
        self._table = table
        self._store = store
        self._selector = selector
        self._retriever = retriever
        self._history = history
        self._clock = clock

    def search(self, scope: Scope, request: SearchRequest) -> Found:
        selection, query = self._selector.select(scope, request.filter or SessionFilter()), request.query
        phrases = [phrase for phrase in _QUOTED.findall(query) if query_terms(phrase, keep_stop_words=True)]
        terms = query_terms(query) or query_terms(query, keep_stop_words=True)
        question = _Question(query, query_terms(" ".join(phrases), keep_stop_words=True) | terms, phrases)
        found = until_settled(partial(self._search, scope, selection, question, request.limit))
        if phrases and not found.hits and query_terms(_QUOTED.sub("", query)):
            loose = _Question(query, terms, [])
            found = until_settled(partial(self._search, scope, selection, loose, request.limit))
            found.notice = " ".join(filter(None, [_NO_PHRASE, found.notice]))
        return found

    def remember(self, scope: Scope, query: str) -> None:
        """A search is not worth failing for its place in the list."""
        key, entry = _recent_key(scope), {"query": redact(query)[:500], "at": self._clock.stamp()}
        if scope.may("write"):
            with suppress(ConditionFailed, Unavailable):
                seen = self._table.get(key)
                others = [
                    old for old in (seen.data["searches"] if seen else []) if old["query"] != entry["query"]
                ]
                self._table.transact(Put.over(seen, Item(key, {"searches": [entry, *others][:_RECENT]})))

    def recent(self, scope: Scope) -> list[RecentSearch]:
        item = self._table.get(_recent_key(scope))
        return [RecentSearch(**entry) for entry in (item.data["searches"] if item else [])]

    def clear_recent(self, scope: Scope) -> None:
        scope.require("write")
        self._table.transact(Delete(_recent_key(scope)))

    def _search(self, scope: Scope, selection: Selection, question: _Question, limit: int) -> Found:
        if selection.is_empty:
            return Found(sessions=[], hits=[], strategy="keyword", notice=None)
        for pool in _POOLS:
            depth = max(pool, 4 * limit)
            retrieved = self._retriever.retrieve(
                scope, [KIND], selection.where(), question.text, question.terms, depth, unindexed=300
            )
            candidates = retrieved.matches.candidates
            places = {candidate.id: Ref.of(candidate.id).numbered for candidate in candidates}
            lineages = self._store.lineages(scope.user_id, (name for name, _ in places.values()))
            admitted = {name: line for name, line in lineages.items() if selection.admits(line[-1])}
            passing = [candidate for candidate in candidates if places[candidate.id][0] in admitted]
            if question.phrases:
                needed = query_terms(" ".join(question.phrases), keep_stop_words=True)
                passing = [c for c in passing if 2 * len(needed.keys() & c.terms) > len(needed)]
            matches = replace(retrieved.matches, candidates=passing)
            by_passage, by_session = in_context(
                question.terms, matches, retrieved.noise_floor, places, admitted
            )
            show = partial(self._hits, scope, question, admitted, limit)
            hits = list(islice(_distinct(show(by_passage), "message"), limit))
            best = list(islice(_distinct(show(by_session), "session"), limit))
            is_starved = len(best) < limit and (
                question.phrases or len(passing) < len(candidates) or limit > 1
            )
            if not is_starved or len(candidates) < depth:
                break
        sessions = self._history.present(
            scope, (admitted[hit.subagent_id or hit.session_id][-1] for hit in best)
        )
        scored = [
            ScoredSession.model_construct(**session.__dict__, score=hit.score, match=hit)
            for session, hit in zip(sessions, best, strict=True)
        ]
        return Found(sessions=scored, hits=hits, strategy=retrieved.strategy, notice=retrieved.notice)

    def _hits(
        self,
        scope: Scope,
        question: _Question,
        lineages: Mapping[str, list[Header]],
        step: int,
        ranked: Sequence[Scored],
    ) -> Iterator[Hit]:
        """Passages are read only as far as hits are taken."""
        patterns = list(map(literally, question.phrases))
        for start in range(0, len(ranked), step):
            part = ranked[start : start + step]
            passages = self._passages(scope, [(lineages[entry.session][0], entry.number) for entry in part])
            for entry in part:
                header, top = lineages[entry.session][0], lineages[entry.session][-1]
                passage = passages.get((entry.session, entry.number))
                if passage is None:
                    continue
                text = passage.text
                if patterns:
                    text = (
                        text if all(pattern.search(text) for pattern in patterns) else passage.message["text"]
                    )
                    if not all(pattern.search(text) for pattern in patterns):
                        continue
                    spans = [
                        match.span() for pattern in patterns for match in islice(pattern.finditer(text), 10)
                    ]
                else:
                    spans = matching_spans(text, question.terms.keys())
                    if not spans and entry.needs_term and "toolName" not in passage.message:
                        continue  # The index still shows a message that has been replaced.
                yield Hit(
                    **excerpt(header, passage.position, passage.message, text, spans),
                    session_id=top.id,
                    subagent_id=None if header is top else header.id,
                    score=round(entry.score, 4),
                )

    def _passages(self, scope: Scope, wanted: list[tuple[Header, int]]) -> dict[tuple[str, int], Passage]:
        try:
            passages = self._store.passages(
                scope.user_id, [(header, number or 1) for header, number in wanted]
            )
        except PartMissing:
            return (
                {}
                if len(wanted) == 1
                else {k: v for one in wanted for k, v in self._passages(scope, [one]).items()}
            )
        for header in (header for header, number in wanted if number == 0 and header.caption):
            first = passages.get((header.id, 1))
            name, text = first and first.message["id"], header.caption
            caption = {"id": name, "role": "title", "at": header.last_at, "text": text, "passages": 1}
            passages[header.id, 0] = Passage(caption, 0, 0)
        return passages


def _distinct(hits: Iterator[Hit], unit: str) -> Iterator[Hit]:
    seen = set()
    for hit in hits:
        name = hit.session_id if unit == "session" else (hit.subagent_id or hit.session_id, hit.position)
        if name not in seen:
            seen.add(name)
            yield hit


def _recent_key(scope: Scope) -> Key:
    return Key(f"USER#{scope.user_id}", "SEARCHES")
