"""A reranker in this process, from the Hugging Face hub or a folder. Nothing is loaded until it is wanted."""

import logging
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from agent_recall.backends.models.in_process import Find, Scripts, cause_of, fetch
from agent_recall.kernel.errors import Unavailable
from agent_recall.ports.chat import ModelFailed
from agent_recall.ports.reranker import Reranker, probability

log = logging.getLogger(__name__)

DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_FILES = ("config.json", "tokenizer.json", "model.safetensors")
#: For query and text together. The longer is cut first.
_MAX_TOKENS = 256
_MAX_CHARACTERS = 8 * _MAX_TOKENS
_REST_SECONDS = 60


class CrossEncoder(Reranker):
    def __init__(self, model: str) -> None:
        self.name = model
        #: Why it gives no scores, until it does.
        self._obstacle: str | None = f"{model} is loading. Try again in a moment."
        self._next_try = 0.0
        self._loading, self._core = threading.Lock(), threading.Lock()

    def prepare(self) -> None:
        if self._obstacle and time.monotonic() >= self._next_try and not self._loading.locked():
            threading.Thread(target=self.load, name="reranker", daemon=True).start()

    def load(self) -> bool:
        with self._loading:
            if self._obstacle and time.monotonic() >= self._next_try:
                try:
                    self._open(*self.fetch())
                    self._obstacle = None
                except Exception as error:  # The hub and each file's reader have errors of their own.
                    cause = cause_of(error).rstrip(".")
                    self._obstacle = f"{self.name} could not be loaded: {cause}. Check AGENT_RECALL_RERANKER."
                    self._next_try = time.monotonic() + _REST_SECONDS
                    log.warning("No local reranker, for now: %s", self._obstacle)
        return self._obstacle is None

    def fetch(self) -> list[Path]:
        return fetch(self.name, _files, "Reranker", self._progress)

    def score(self, query: str, texts: Sequence[str], seconds: float) -> list[float | None]:
        deadline, query = time.monotonic() + seconds, query[:_MAX_CHARACTERS]
        if obstacle := self._obstacle:
            self.prepare()
            raise Unavailable(obstacle)
        if not self._scripts.cover(query):
            raise ModelFailed(f"{self.name} does not know the query's language. Choose a reranker that does.")
        if not self._core.acquire(timeout=seconds):  # Requests take turns, so that all share one core.
            raise TimeoutError
        try:
            scores = []
            with self._pools.limit(limits=1, user_api="blas"):
                for text in (text[:_MAX_CHARACTERS] for text in texts):
                    if time.monotonic() >= deadline:
                        raise TimeoutError
                    scores.append(self._run(query, text) if self._scripts.cover(text) else None)
            return scores
        finally:
            self._core.release()

    def _run(self, query: str, text: str) -> float:
        pair = self._tokenizer.encode((query, text), padding=None, truncation=self._truncation)
        return probability(self._bert.logit(pair.ids, pair.type_ids))

    def _open(self, config: Path, tokenizer: Path, weights: Path) -> None:
        from threadpoolctl import ThreadpoolController
        from tokenizers import Tokenizer, Truncation

        from agent_recall.backends.models.bert import Bert

        self._bert = Bert(config, weights)
        self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
        self._truncation = Truncation(min(_MAX_TOKENS, self._bert.max_tokens))
        self._scripts = Scripts(self._tokenizer.get_vocab())
        self._pools = ThreadpoolController()
        with self._pools.limit(limits=1, user_api="blas"):
            self._run("Does the model run?", "A first pair proves it.")

    def _progress(self, detail: str) -> None:
        self._obstacle = f"The server is {detail}. Try again when it is done."


def _files(find: Find) -> list[Path]:
    if len(found := list(filter(None, map(find, _FILES)))) < len(_FILES):
        raise FileNotFoundError(f"it needs {', '.join(_FILES)}")
    return found
