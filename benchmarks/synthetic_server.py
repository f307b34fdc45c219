"""The server, with random vectors for what it stores. Queries and memories still go through the real model.

Embedding a million messages would take a day. A search takes as long over these as over real ones.

With BENCHMARK_VECTORS=sentences, a stored text gets the mean of its sentences' real vectors instead. That is
quick where texts are made of few sentences, and keeps a text near the queries on its subject.
"""

import os
import re
from array import array
from collections.abc import Sequence
from functools import cache

import numpy as np

from agent_recall.backends.models.onnx import OnnxEmbedder
from agent_recall.device.cli import main
from agent_recall.ports.embedder import Vector
from benchmarks.harness import SENTENCE_END

_real = OnnxEmbedder.embed
_chance = np.random.default_rng(1)
_embedded = 0
#: The memories come first, and the hook needs their real vectors.
_REAL_ONES = 300


def _embed(self: OnnxEmbedder, texts: Sequence[str], *, urgent: bool = False) -> list[Vector | None]:
    global _embedded
    if urgent or (_embedded := _embedded + len(texts)) <= _REAL_ONES:
        return _real(self, texts, urgent=urgent)
    rows = _chance.standard_normal((len(texts), 384), np.float32)
    return [array("f", (row / np.linalg.norm(row)).tobytes()) for row in rows]


@cache
def _of_sentence(embedder: OnnxEmbedder, sentence: str) -> Vector | None:
    return _real(embedder, [sentence])[0]


def _mean(embedder: OnnxEmbedder, text: str) -> Vector | None:
    parts = ((len(part), _of_sentence(embedder, part)) for part in re.split(SENTENCE_END, text))
    if not (rows := [length * np.frombuffer(vector, np.float32) for length, vector in parts if vector]):
        return None
    total = np.sum(rows, axis=0)
    return array("f", (total / np.linalg.norm(total)).tobytes())


def _by_sentence(self: OnnxEmbedder, texts: Sequence[str], *, urgent: bool = False) -> list[Vector | None]:
    return _real(self, texts, urgent=True) if urgent else [_mean(self, text) for text in texts]


if __name__ == "__main__":
    chosen = _by_sentence if os.environ.get("BENCHMARK_VECTORS") == "sentences" else _embed
    OnnxEmbedder.embed = chosen  # type: ignore[method-assign]
    main()
