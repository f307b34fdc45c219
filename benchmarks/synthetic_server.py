"""The server, with random vectors for what it stores. Queries and memories still go through the real model.

Embedding a million messages would take a day. A search takes as long over these as over real ones.
"""

from array import array
from collections.abc import Sequence

import numpy as np

from agent_recall.backends.models.onnx import OnnxEmbedder
from agent_recall.device.cli import main
from agent_recall.ports.embedder import Vector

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


if __name__ == "__main__":
    OnnxEmbedder.embed = _embed  # type: ignore[method-assign]
    main()
