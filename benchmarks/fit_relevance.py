"""Fits the weights in `features/recall/relevance.py`: `python -m benchmarks.fit_relevance [FOLDER…]`.

It sees only the even prompts, so that `benchmarks.silence` can judge the result on the odd ones. Each is
asked of stores of several sizes, since a chance match is likelier among many memories than among few.
"""

import argparse
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent_recall.backends.models.onnx import DEFAULT_MODEL, OnnxEmbedder
from agent_recall.features.indexing.service import measure_noise_floor
from agent_recall.features.recall.ranking import Ranked, rank
from agent_recall.features.recall.relevance import has_vectors, prompt_signals, signals
from agent_recall.kernel.terms import index_terms, is_small_talk, query_terms
from agent_recall.ports.embedder import Embedder, cosine
from agent_recall.ports.search import Candidate, Matches
from benchmarks import harness

SIZES = (2, 5, 15, 50, 100, 200, 200)
DRAWS = 3


Rows = list[tuple[tuple[float, ...], bool]]


def searches(folder: Path, embedder: Embedder | None) -> Iterator[tuple[list[Ranked], list[str]]]:
    """Rankings, each with its right answers."""
    memories = harness.read_lines(folder / "memories.jsonl")
    terms_of = {row["id"]: index_terms(row["content"]) for row in memories}
    vector_of = {row["id"]: embedder and embedder.embed([row["content"]])[0] for row in memories}
    floor, chance = measure_noise_floor(embedder) if embedder else 0, random.Random(1)
    for row in harness.read_lines(folder / "prompts.jsonl")[::2]:
        terms, query = query_terms(row["prompt"]), embedder and embedder.embed([row["prompt"]])[0]
        similarity: dict[str, Any] = {name: query and v and cosine(query, v) for name, v in vector_of.items()}
        for size in () if is_small_talk(terms) else SIZES * DRAWS:
            store = {*row["answers"], *chance.sample(list(terms_of), min(size, len(terms_of)))}
            holding = Counter(term for name in store for term in terms.keys() & terms_of[name])
            candidates = [Candidate(name, terms_of[name], similarity[name]) for name in sorted(store)]
            yield rank(terms, Matches(candidates, len(store), holding), floor), row["answers"]


def examples(folders: list[Path], embedder: Embedder | None) -> tuple[Rows, Rows]:
    """The signals of each search's best three hits, and of each prompt, with the truth."""
    hits: Rows = []
    prompts: Rows = []
    for ranked, answers in (search for folder in folders for search in searches(folder, embedder)):
        best = (entry for entry in ranked[:3] if (entry.closeness is not None) == bool(embedder))
        hits += ((signals(entry), entry.id in answers) for entry in best)
        if ranked and has_vectors(ranked) == bool(embedder):
            prompts.append((prompt_signals(ranked), bool(answers)))
    return hits, prompts


def logistic_regression(rows: Rows) -> NDArray[Any]:
    inputs, answers = np.array([row[0] for row in rows]), np.array([row[1] for row in rows])
    weights, ridge = np.zeros(inputs.shape[1]), np.eye(inputs.shape[1])
    for _ in range(30):
        guess = 1 / (1 + np.exp(-inputs @ weights))
        curvature = (inputs.T * guess * (1 - guess)) @ inputs + ridge
        weights += np.linalg.solve(curvature, inputs.T @ (answers - guess) - ridge @ weights)
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", default=harness.CODING_SETS)
    embedder = OnnxEmbedder(DEFAULT_MODEL)
    embedder.load()
    for name, model in (("WITH_VECTORS", embedder), ("BY_KEYWORDS", None)):
        for kind, rows in zip(("HIT", "PROMPT"), examples(parser.parse_args().folders, model), strict=True):
            print(f"_{kind}_{name} = {tuple(logistic_regression(rows).round(1).tolist())}")


if __name__ == "__main__":
    main()
