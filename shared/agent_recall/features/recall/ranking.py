"""Scores candidates, whichever engine found them. Pure functions, and no storage."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from math import log

from agent_recall.ports.search import Matches, spaced

_K1, _B = 0.6, 0.6
#: What two terms add by standing as close as they do in the query, as a share of the commoner one's weight.
_ADJACENT = 0.8
_KEYWORD_SHARE = 0.4
#: Holding this many rare terms of a query, or all of a shorter one, is a real match.
_TELLING_TERMS = 2.5
#: Without a shared term, a candidate less close than this is noise.
NOISE = 0.2
#: A word that every memory holds tells none from another, but still shows that the query is on their subject.
_LEAST_RARITY = 0.35


@dataclass(slots=True)
class Ranked:
    id: str
    keyword: float
    similarity: float | None
    #: Similarity on a scale where unrelated texts are at 0 and equal ones at 1, whatever the model.
    closeness: float | None
    #: Each shared term, with its weight in the query times its rarity, from 0 to 1.
    matched: dict[str, float]
    #: The share of the query that the candidate holds, rare terms counting for more.
    coverage: float
    #: How many documents it was picked from.
    field: int
    #: How often it holds each shared term, and how many terms it has.
    counts: dict[str, int]
    length: int
    score: float = 0.0

    def telling_terms(self) -> list[str]:
        return sorted(self.matched, key=lambda term: (-self.matched[term], term))[:5]


def saturated(count: float, relative_length: float, by_length: float = _B) -> float:
    return count * (_K1 + 1) / (count + _K1 * (1 - by_length + by_length * relative_length))


def _follows(text: str, first: str, second: str) -> bool:
    """Whether `second` stands after `first`, with at most a term between."""
    return any(second in after[:250].split(" ", 2)[:2] for after in text.split(f" {first} ")[1:])


def idf(documents: float, holding: float) -> float:
    return log(1 + (max(documents, holding) - holding + 0.5) / (holding + 0.5))


def rank(
    terms: Mapping[str, float], matches: Matches, noise_floor: float, by_length: float = _B
) -> list[Ranked]:
    """Best first, by BM25 and closeness, each scaled to its range among the candidates.

    Fusing scores keeps the gap between a clear winner and the rest, which fusing ranks throws away.
    """
    candidates = matches.candidates
    if not candidates:
        return []
    holding = {term: max(matches.documents_with.get(term, 0), 1) for term in terms}
    weights = {term: weight * idf(matches.documents, holding[term]) for term, weight in terms.items()}
    # In a small store every term looks common, so rarity is judged as if there were a few more documents.
    size = matches.documents + 20
    rarity = {
        term: weight * max(idf(size, holding[term]) / idf(size, 1), _LEAST_RARITY)
        for term, weight in terms.items()
    }
    whole = sum(rarity.values()) or 1
    # As text, since searching a string is quicker than making a list of it.
    texts = [f" {spaced(candidate.terms)} " for candidate in candidates]
    lengths = [text.count(" ") - 1 for text in texts]
    usual_length = sum(lengths) / len(candidates) or 1

    asked, ranked, following = {f" {term} ": term for term in terms}, [], dict(pairwise(terms))
    for candidate, text, length in zip(candidates, texts, lengths, strict=True):
        shared = {term: text.count(alone) for alone, term in asked.items() if alone in text}
        similarity = candidate.similarity
        closeness = None if similarity is None else (similarity - noise_floor) / (1 - noise_floor or 1)
        if shared or (closeness or 0) >= NOISE:
            keyword = 0.0
            for term, count in shared.items():
                keyword += weights[term] * saturated(count, length / usual_length, by_length)
                if (second := following.get(term, "")) in shared and _follows(text, term, second):
                    keyword += _ADJACENT * min(weights[term], weights[second])
            matched = {term: rarity[term] for term in shared}
            ranked.append(
                Ranked(
                    candidate.id,
                    keyword,
                    similarity,
                    closeness,
                    matched,
                    sum(matched.values()) / whole,
                    matches.documents,
                    shared,
                    length,
                )
            )
    _fuse(ranked, telling=min(sum(weights.values()), _TELLING_TERMS * idf(matches.documents, 1)))
    return sorted(ranked, key=lambda entry: (-entry.score, entry.id))


def _fuse(ranked: list[Ranked], telling: float) -> None:
    """Neither signal is stretched to its full range unless some candidate is a real match by it."""
    best_keyword = max([telling, *(entry.keyword for entry in ranked)]) or 1
    known = [entry.closeness for entry in ranked if entry.closeness is not None]
    lowest = min([*known, NOISE])
    span = max([*known, 0.5]) - lowest
    for entry in ranked:
        by_keyword = entry.keyword / best_keyword
        # With no vector to confirm them, keywords speak for both halves as far as they cover the query.
        by_meaning = (
            by_keyword * entry.coverage if entry.closeness is None else (entry.closeness - lowest) / span
        )
        entry.score = _KEYWORD_SHARE * by_keyword + (1 - _KEYWORD_SHARE) * by_meaning
