"""Scores a passage by its surroundings as well, and a session by all of its passages.

Context gains more than a better model does. The weights are round numbers from a broad plateau, chosen on
the public sets together.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt

from agent_recall.features.history.header import Header
from agent_recall.features.recall.ranking import NOISE, Ranked, idf, saturated
from agent_recall.features.recall.retriever import Retrieved
from agent_recall.kernel.clock import to_seconds

#: What a passage gets from the one so many places before it. An answer owes more to its question than back.
_NEIGHBOURS = {1: 0.5, -1: 0.3, 2: 0.25, -2: 0.25}
_OF_ITS_SESSION = 0.8
#: A session: its words as one text count 1.
_BEST_KEYWORDS, _BEST_MEANING, _BEST_IN_CONTEXT, _DATE = 0.6, 0.8, 0.3, 0.8
#: A passage of more terms than this is about more things, and counts less, down to half.
_SHORT = 50
#: With fewer terms a query is a look-up, and a passage that has none of them is no hit.
_A_QUESTION = 3


@dataclass(slots=True)
class Scored:
    session: str
    number: int
    #: None for a passage that is a hit by its neighbours alone.
    own: Ranked | None
    #: The parts of the score, each on a scale where the best candidate has about 1.
    keyword: float = 0
    meaning: float = 0
    context: float = 0
    of_session: float = 0
    date: float = 0
    score: float = 0


def promising(ranked: Sequence[Ranked], places: Mapping[str, tuple[str, int]], count: int) -> list[str]:
    """The sessions that are worth reading, by their best passage and a little of the others."""
    scores: dict[str, float] = {}
    for entry in ranked:
        name = places[entry.id][0]
        scores[name] = scores[name] + entry.score / 4 if name in scores else entry.score
    return sorted(scores, key=lambda name: -scores[name])[:count]


def in_context(
    retrieved: Retrieved,
    ranked: Sequence[Ranked],
    places: Mapping[str, tuple[str, int]],
    lineages: Mapping[str, list[Header]],
) -> tuple[list[Scored], list[Scored]]:
    """The passages, best first; and again in the order of their sessions, each session's best first."""
    passages = {(entry.session, entry.number): entry for entry in _alone(ranked, places)}
    matched = list(passages.values())
    for entry in matched:
        for step, share in _NEIGHBOURS.items() if entry.number else ():
            place = (entry.session, entry.number + step)
            if (
                place not in passages
                and len(retrieved.terms) >= _A_QUESTION
                and 0 < place[1] < lineages[entry.session][0].passage_count
            ):
                passages[place] = Scored(*place, None)
            if near := passages.get(place):
                near.context += share * (entry.keyword + entry.meaning)
    members: defaultdict[str, list[Scored]] = defaultdict(list)
    for entry in passages.values():
        entry.score = entry.keyword + entry.meaning + entry.context
        members[lineages[entry.session][-1].id].append(entry)
    sessions = _sessions(retrieved, members, lineages)
    best = max((entry.score for entry in passages.values()), default=0) or 1
    by_session: list[tuple[int, float, str, Scored]] = []
    for top, entries in members.items():
        header = lineages[entries[0].session][-1]
        date = (
            retrieved.dates.nearness(to_seconds(header.started_at), to_seconds(header.last_at))
            if retrieved.dates
            else 0
        )
        for entry in entries:
            entry.date, entry.of_session = date, sessions[top] + _DATE * date
            entry.score = entry.score / best + _OF_ITS_SESSION * entry.of_session + _DATE * date
        entries.sort(key=lambda entry: (entry.own is None, -entry.score))
        by_session += ((turn, -entry.of_session, top, entry) for turn, entry in enumerate(entries))
    by_session.sort(key=lambda row: row[:3])
    return sorted(passages.values(), key=lambda entry: -entry.score), [row[3] for row in by_session]


def _focus(entry: Ranked) -> float:
    return min(max(sqrt(_SHORT / (entry.length or 1)), 0.5), 1)


def _alone(ranked: Sequence[Ranked], places: Mapping[str, tuple[str, int]]) -> list[Scored]:
    best = max((entry.keyword * _focus(entry) for entry in ranked), default=0) or 1
    known = [entry.closeness for entry in ranked if entry.closeness is not None]
    lowest = min([*known, NOISE])
    span = max([*known, 0.5]) - lowest
    return [
        Scored(
            *places[entry.id],
            entry,
            keyword=entry.keyword * _focus(entry) / best,
            meaning=0 if entry.closeness is None else (entry.closeness - lowest) / span,
        )
        for entry in ranked
    ]


def _sessions(
    retrieved: Retrieved, members: Mapping[str, list[Scored]], lineages: Mapping[str, list[Header]]
) -> dict[str, float]:
    """The best has 1. No session is in the index as a whole, so its BM25 is estimated from its passages."""
    counts: dict[str, defaultdict[str, float]] = {top: defaultdict(float) for top in members}
    in_passages: Counter[str] = Counter()
    for top, entries in members.items():
        for own in (entry.own for entry in entries if entry.own):
            focus = _focus(own)
            for term, count in own.counts.items():
                in_passages[term] += 1
                counts[top][term] += count * focus
    headers = {
        top: [lineages[name][0] for name in {e.session for e in entries}] for top, entries in members.items()
    }
    sizes = {
        top: sum(chunk.size for header in group for chunk in header.chunks) for top, group in headers.items()
    }
    passages = sum(header.passage_count - 1 for group in headers.values() for header in group) or 1
    total = max(len(members) * retrieved.matches.documents / passages, len(members))
    in_sessions = Counter(term for held in counts.values() for term in held)
    weights = {
        term: retrieved.terms[term]
        * idf(total, max(retrieved.matches.documents_with.get(term, 0) / in_passages[term], 1) * holding)
        for term, holding in in_sessions.items()
    }
    usual = sum(sizes.values()) / (len(sizes) or 1) or 1
    whole = {
        top: sum(weights[term] * saturated(count, sizes[top] / usual) for term, count in held.items())
        for top, held in counts.items()
    }
    best = max(whole.values(), default=0) or 1
    scores = {
        top: whole[top] / best
        + _BEST_KEYWORDS * max(entry.keyword for entry in entries)
        + _BEST_MEANING * max(entry.meaning for entry in entries)
        + _BEST_IN_CONTEXT * max(entry.score for entry in entries)
        for top, entries in members.items()
    }
    best = max(scores.values(), default=0) or 1
    return {top: score / best for top, score in scores.items()}
