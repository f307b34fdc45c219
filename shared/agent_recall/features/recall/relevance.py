"""Whether hits are worth an agent's attention at all. A ranking always has a winner; this may have none.

Two logistic models over raw signals judge the prompt, and each hit. `benchmarks/fit_relevance.py` gives
their weights.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import exp, log, log1p
from operator import mul

from agent_recall.features.recall.ranking import NOISE, Ranked

_HIT_WITH_VECTORS = (-3.2, 1.3, 2.9, -0.8, 12.3)
_HIT_BY_KEYWORDS = (-3.6, 5.4, 4.0, -0.7, 0.0)
_PROMPT_WITH_VECTORS = (-1.9, 3.2, -1.7, -0.8, 12.9, 2.8)
_PROMPT_BY_KEYWORDS = (-1.9, 6.4, -1.7, -0.4, 0.0, 0.0)
#: The least odds at which a prompt gets anything, and a hit beyond the first few is added.
PROMPT_BAR, _HIT_BAR = 0.6, 0.17
#: Which memory a paraphrase means is often unclear, so this many of the best are given on the prompt's odds.
_FIRST_FEW = 5
#: The weights were fitted on stores of up to this size, and say nothing of larger ones.
_LARGEST_FIELD = 200
#: Next to a clear winner, a hit with less than this share of its score is a distraction.
_SHARE_OF_BEST = 0.55


def signals(entry: Ranked) -> tuple[float, ...]:
    # Any two Chinese texts share some characters, however rare those are in a store that is mostly English.
    evidence = log1p(sum(weight for term, weight in entry.matched.items() if term.isascii() or len(term) > 1))
    return 1, evidence, entry.coverage, log(min(max(entry.field, 1), _LARGEST_FIELD)), entry.closeness or 0


def prompt_signals(ranked: Sequence[Ranked]) -> tuple[float, ...]:
    """The best of each signal, and how close the runners-up are: a prompt on the project has many near it."""
    close = sorted((max(entry.closeness or 0, NOISE) for entry in ranked), reverse=True)
    runners_up = sum([*close[1:], *[NOISE] * _FIRST_FEW][: _FIRST_FEW - 1]) / (_FIRST_FEW - 1)
    return *map(max, zip(*map(signals, ranked[:_FIRST_FEW]), strict=True)), runners_up - NOISE


def has_vectors(ranked: Sequence[Ranked]) -> bool:
    return any(entry.closeness is not None for entry in ranked[:_FIRST_FEW])


def _chance(weights: Sequence[float], values: Sequence[float]) -> float:
    return 1 / (1 + exp(-max(sum(map(mul, weights, values)), -50)))


def relevance(entry: Ranked) -> float:
    if entry.closeness is None:
        return _chance(_HIT_BY_KEYWORDS, signals(entry))
    # An exact name in code means little to a model. Keywords overrule it if they would in any store.
    in_any_store = _chance(_HIT_BY_KEYWORDS, signals(replace(entry, field=_LARGEST_FIELD)))
    return max(_chance(_HIT_WITH_VECTORS, signals(entry)), in_any_store)


def prompt_relevance(ranked: Sequence[Ranked]) -> float:
    """The chance that some memory bears on the prompt."""
    weights = _PROMPT_WITH_VECTORS if has_vectors(ranked) else _PROMPT_BY_KEYWORDS
    return (
        max(_chance(weights, prompt_signals(ranked)), *map(relevance, ranked[:_FIRST_FEW])) if ranked else 0
    )


def worth_injecting(ranked: list[Ranked]) -> list[Ranked]:
    if prompt_relevance(ranked) < PROMPT_BAR:
        return []
    return [
        entry
        for place, entry in enumerate(ranked)
        if entry.score >= _SHARE_OF_BEST * ranked[0].score
        and (place < _FIRST_FEW or relevance(entry) >= _HIT_BAR)
    ]
