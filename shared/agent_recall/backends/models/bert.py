"""BERT's forward pass with a one-label head. Rerankers are published for torch, which is too heavy."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

Matrix = NDArray[Any]


class Bert:
    def __init__(self, config_file: Path, weights_file: Path) -> None:
        config = json.loads(config_file.read_text(encoding="utf-8"))
        kind = (config["model_type"], config.get("hidden_act"), config.get("position_embedding_type"))
        if kind not in (("bert", "gelu", "absolute"), ("bert", "gelu", None)):
            raise ValueError("only plain BERT models run here. Serve others behind a rerank API")
        # Matrices are multiplied transposed, which is faster if they lie in memory that way.
        self._weights = {
            name.removeprefix("bert."): np.asarray(values, np.float32, "C" if "embeddings" in name else "F")
            for name, values in load_file(weights_file).items()
        }
        if len(self._weights.get("classifier.weight", ())) != 1:
            raise ValueError("it is not a cross-encoder with one label")
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon = config.get("layer_norm_eps", 1e-12)
        self.max_tokens: int = config["max_position_embeddings"]

    def logit(self, ids: Sequence[int], type_ids: Sequence[int]) -> float:
        looked_up = {"word": ids, "token_type": type_ids, "position": range(len(ids))}
        rows = [self._weights[f"embeddings.{name}_embeddings.weight"][at] for name, at in looked_up.items()]
        states = self._norm("embeddings", np.sum(rows, axis=0))
        for layer in range(self._layers):
            # The head reads only the first token, so the last layer works out no other.
            wanted = states[:1] if layer == self._layers - 1 else states
            states = self._layer(f"encoder.layer.{layer}", wanted, states)
        return float(self._dense("classifier", np.tanh(self._dense("pooler.dense", states)))[0, 0])

    def _layer(self, name: str, wanted: Matrix, states: Matrix) -> Matrix:
        queries, keys, values = (
            self._dense(f"{name}.attention.self.{part}", rows)
            .reshape(len(rows), self._heads, -1)
            .swapaxes(0, 1)
            for part, rows in (("query", wanted), ("key", states), ("value", states))
        )
        attention = (queries * queries.shape[-1] ** -0.5) @ keys.swapaxes(1, 2)
        attention -= attention.max(axis=-1, keepdims=True)
        # Below this, exp gives subnormal numbers, which processors multiply very slowly.
        np.exp(np.maximum(attention, -50, out=attention), out=attention)
        mixed = (attention @ values / attention.sum(axis=-1, keepdims=True)).swapaxes(0, 1)
        attended = self._output(f"{name}.attention.output", mixed.reshape(wanted.shape), wanted)
        inner = _gelu(self._dense(f"{name}.intermediate.dense", attended))
        return self._output(f"{name}.output", inner, attended)

    def _output(self, name: str, rows: Matrix, residual: Matrix) -> Matrix:
        return self._norm(name, self._dense(f"{name}.dense", rows) + residual)

    def _dense(self, name: str, rows: Matrix) -> Matrix:
        result: Matrix = rows @ self._weights[f"{name}.weight"].T
        result += self._weights[f"{name}.bias"]
        return result

    def _norm(self, name: str, rows: Matrix) -> Matrix:
        """In place."""
        rows -= rows.mean(axis=-1, keepdims=True)
        rows /= np.sqrt(np.square(rows).mean(axis=-1, keepdims=True) + self._epsilon)
        rows *= self._weights[f"{name}.LayerNorm.weight"]
        rows += self._weights[f"{name}.LayerNorm.bias"]
        return rows


def _gelu(rows: Matrix) -> Matrix:
    """The tanh form, since NumPy has no erf. In place, since new arrays cost more than the arithmetic."""
    gate = rows * rows
    gate *= 0.0356774081
    gate += 0.7978845608
    gate *= rows
    np.tanh(gate, out=gate)
    gate += 1
    rows *= gate
    rows *= 0.5
    return rows
