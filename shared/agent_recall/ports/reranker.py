"""Judges how well each of a few texts answers a query, reading the two together."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from agent_recall.ports.chat import Endpoint


class Reranker(ABC):
    name: str

    def prepare(self) -> None:
        """Start to get ready, without waiting for it."""
        return

    @abstractmethod
    def score(self, query: str, texts: Sequence[str], seconds: float) -> Sequence[float | None]:
        """From 0 to 1 for each text, in their order, or None for one in a script that it does not know.

        Raises an AppError that says why there are no scores, or TimeoutError soon after `seconds`.
        """


ConnectReranker = Callable[[Endpoint], Reranker]


def probability(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2  # The logistic function, in a form that cannot overflow.
