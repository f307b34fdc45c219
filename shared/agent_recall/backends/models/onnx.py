"""A sentence-embedding model in ONNX Runtime, from the Hugging Face hub or a folder."""

import os
from array import array
from collections.abc import Sequence
from pathlib import Path

from agent_recall.backends.models.in_process import Find, Scripts, cause_of, fetch
from agent_recall.ports.embedder import Embedder, EmbedderState, EmbedderUnavailable, Vector

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_MAX_TOKENS = 256
_MAX_CHARACTERS = 8 * _MAX_TOKENS


class OnnxEmbedder(Embedder):
    def __init__(self, model: str) -> None:
        self.name = model
        self.state = EmbedderState("loading", f"loading {model}")

    def load(self) -> None:
        if self.state.status == "ready":
            return
        try:
            self._open(*self.fetch())
        except Exception as error:  # The hub, the tokeniser and the runtime each have errors of their own.
            self.state = EmbedderState("failed", f"{self.name} could not be loaded: {cause_of(error)}")
        else:
            self.state = EmbedderState("ready")

    def fetch(self) -> tuple[Path, Path]:
        """The tokeniser and the weights. A model that is already here costs no request."""
        return fetch(self.name, _files, "Embedding model", self._progress)

    def embed(self, texts: Sequence[str], *, urgent: bool = False) -> list[Vector | None]:
        if self.state.status != "ready":
            raise EmbedderUnavailable(self.state.detail)
        # One text at a time: a quantised model scales each batch as a whole, so a text's vector would
        # depend on its neighbours. On a processor, batches are no faster.
        cut = (text[:_MAX_CHARACTERS] for text in texts)
        return [self._run(text) if self._scripts.cover(text) else None for text in cut]

    def _run(self, text: str) -> Vector:
        import numpy as np

        encoding = self._tokenizer.encode(text, padding=None, truncation=self._truncation)
        ids = np.array([encoding.ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self._session.run(None, {name: known[name] for name in self._inputs})[0][0]
        pooled = (output.mean(axis=0) if output.ndim == 2 else output).astype(np.float32)
        return array("f", (pooled / (np.linalg.norm(pooled) or np.float32(1))).tobytes())

    def _open(self, tokenizer_file: Path, weights: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read at import, and on unless told otherwise.
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        self._tokenizer = Tokenizer.from_file(str(tokenizer_file)).compile()
        self._truncation = Truncation(_MAX_TOKENS)
        self._scripts = Scripts(self._tokenizer.get_vocab())
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # More gain nothing on short texts, and spin on a laptop's cores.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            str(weights), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self._run("A first text proves that the model runs.")

    def _progress(self, detail: str) -> None:
        self.state = EmbedderState("loading", detail)


def _files(find: Find) -> tuple[Path, Path]:
    tokenizer = find("tokenizer.json")
    weights = next(filter(None, map(find, _WEIGHTS)), None) if tokenizer else None
    if not tokenizer or not weights:
        raise FileNotFoundError(f"it needs tokenizer.json and one of {', '.join(_WEIGHTS)}")
    return tokenizer, weights
