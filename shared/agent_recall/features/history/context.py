"""Scores a passage by its surroundings as well, and a session by all of its passages."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from agent_recall.features.history.header import Header
from agent_recall.features.recall.ranking import Ranked, rank
from agent_recall.ports.search import Matches

_NEIGHBOURS, _SESSION = 0.5, 0.5


class Scored(NamedTuple):
    score: float
    session: str
    number: int
    #: Found by its words alone, so it must still hold one of them.
    needs_term: bool


def in_context(
    terms: Mapping[str, float],
    matches: Matches,
    noise_floor: float,
    places: Mapping[str, tuple[str, int]],
    lineages: Mapping[str, list[Header]],
) -> tuple[list[Scored], list[Scored]]:
    """The passages, best first; and again with their sessions' scores, each session's best first."""
    ranked = {places[entry.id]: entry for entry in rank(terms, matches, noise_floor)}
    members: defaultdict[str, list[Ranked]] = defaultdict(list)
    for (name, _), entry in ranked.items():
        members[lineages[name][-1].id].append(entry)
    whole = sum(max((e.matched.get(term, 0) for e in ranked.values()), default=0) for term in terms) or 1
    sessions = {
        top: entries[0].score
        + sum({t: w for entry in entries for t, w in entry.matched.items()}.values()) / whole / 2
        for top, entries in members.items()
    }
    passages = []
    for (name, number), entry in ranked.items():
        beside = max(near.score if (near := ranked.get((name, number + step))) else 0 for step in (-1, 1))
        score = entry.score + _NEIGHBOURS * beside * entry.score + _SESSION * sessions[lineages[name][-1].id]
        passages.append(Scored(score, name, number, entry.similarity is None))
    passages.sort(key=lambda entry: -entry.score)
    turns: defaultdict[str, int] = defaultdict(int)
    by_session = []
    for passage in passages:
        top = lineages[passage.session][-1].id
        by_session.append((turns[top], -sessions[top], passage._replace(score=sessions[top])))
        turns[top] += 1
    return passages, [entry for _, _, entry in sorted(by_session)]
