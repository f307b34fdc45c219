"""BM25 over a wiki's sections, with its postings in flat arrays."""

import math
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

from agent_recall.features.wiki.content import Page, Section
from agent_recall.kernel.terms import index_terms, matching_spans

_TITLE, _HEADING, _K1, _B = 5, 2, 1.2, 0.6
_SNIPPET, _LEAD = 320, 60
_LINK = re.compile(r"\[([^][]{0,200})\]\([^()]{0,500}\)")


@dataclass(frozen=True, slots=True)
class Index:
    #: Each term's number. Its postings run from its start to the next term's.
    terms: Mapping[str, int]
    starts: "array[int]"
    #: Pairs: a section's number, and the term's weighted count there.
    postings: "array[int]"
    lengths: "array[int]"

    @classmethod
    def of(cls, sections: Iterable[tuple[Page, Section]]) -> Self:
        lists, lengths = defaultdict[str, "array[int]"](lambda: array("I")), array("I")
        for number, (page, section) in enumerate(sections):
            lengths.append(len(terms := index_terms(section.text)))
            named = index_terms(f"{page.title} {page.source.rpartition('.')[0]}")
            terms += index_terms(section.heading) * _HEADING
            terms += named + index_terms(page.title) * (_TITLE - 1) * (section is page.sections[0])
            for term, count in Counter(terms).items():
                lists[term].extend((number, count))
        starts, postings = array("I", accumulate(map(len, lists.values()), initial=0)), array("I")
        for one in lists.values():
            postings += one
        return cls({term: number for number, term in enumerate(lists)}, starts, postings, lengths)

    @classmethod
    def load(cls, parts: Sequence[bytes]) -> Self:
        terms = {term: number for number, term in enumerate(parts[0].decode().split())}
        return cls(terms, array("I", parts[1]), array("I", parts[2]), array("I", parts[3]))

    def dump(self) -> list[bytes]:
        return [" ".join(self.terms).encode(), *map(bytes, (self.starts, self.postings, self.lengths))]

    def spread(self, term: str) -> int:
        """How many sections hold it."""
        number = self.terms.get(term)
        return 0 if number is None else (self.starts[number + 1] - self.starts[number]) // 2

    def holding(self, term: str) -> Sequence[int]:
        return self._pairs(term)[::2]

    def scores(self, weights: Mapping[str, float]) -> dict[int, float]:
        """By section. One that has more of the query's terms gains on one that repeats a few."""
        total, scores, shares = (
            len(self.lengths),
            defaultdict[int, float](float),
            defaultdict[int, float](float),
        )
        usual, whole = max(sum(self.lengths) / (total or 1), 1), sum(weights.values())
        for term, weight in weights.items():
            pairs = self._pairs(term)
            rarity = math.log(1 + (total - self.spread(term) + 0.5) / (self.spread(term) + 0.5))
            for number, count in zip(pairs[::2], pairs[1::2], strict=True):
                damping = _K1 * (1 - _B + _B * self.lengths[number] / usual)
                scores[number] += weight * rarity * count * (_K1 + 1) / (count + damping)
                shares[number] += weight / whole
        return {number: score * (1 + shares[number]) for number, score in scores.items()}

    def _pairs(self, term: str) -> Sequence[int]:
        number = self.terms.get(term)
        return () if number is None else self.postings[self.starts[number] : self.starts[number + 1]]


def snippet(text: str, terms: Set[str]) -> tuple[str, list[tuple[int, int]]]:
    """The stretch with the most of these terms, and where they stand in it."""
    spans = matching_spans(text := " ".join(_LINK.sub(r"\1", text).split()), terms)[:200]

    def variety(start: int) -> int:
        return len({text[a:b].lower() for a, b in spans if start <= a < start + _SNIPPET - _LEAD})

    best = max((start for start, _ in spans), key=variety, default=0)
    if start := max(min(best - _LEAD, len(text) - _SNIPPET), 0):
        start = text.find(" ", start, best) + 1 or start
    if (end := start + _SNIPPET) < len(text):
        end = max(text.rfind(" ", end - 30, end), end - 30)
    shown = "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
    marks: list[tuple[int, int]] = []
    for first, last in matching_spans(shown, terms):
        marks.append((marks.pop()[0] if marks and first <= marks[-1][1] else first, last))
    return shown, marks
