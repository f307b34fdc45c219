"""A rerank API in the shape that Cohere and Jina share."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

from agent_recall.backends.models.chat_http import OpenAiChat
from agent_recall.ports.chat import Endpoint, ModelFailed
from agent_recall.ports.reranker import Reranker, probability


class ApiReranker(OpenAiChat, Reranker):
    """It posts as a chat model does: the same address rules, and errors that never quote the key."""

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(replace(endpoint, base_url=(endpoint.base_url or "").removesuffix("/rerank")), "")
        self.name = endpoint.model

    def score(self, query: str, texts: Sequence[str], seconds: float) -> list[float]:
        deadline = time.monotonic() + seconds
        body = {"model": self.name, "query": query, "documents": texts, "top_n": len(texts)}
        for base in self._bases():
            if (response := self._post(f"{base}/rerank", body, deadline)).status != 404:
                break
        try:
            given = {row["index"]: float(row["relevance_score"]) for row in self._read(response)["results"]}
            scores = [given[position] for position in range(len(texts))]
            if not all(map(math.isfinite, scores)):
                raise ValueError
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            raise ModelFailed("The reply does not score each text. Check the base URL.") from None
        # Some self-hosted services give a model's raw logits.
        return scores if all(0 <= score <= 1 for score in scores) else list(map(probability, scores))
