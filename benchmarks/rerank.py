"""What the local reranker adds to history search: `python -m benchmarks.rerank DATA`.

A seeded sample of LoCoMo's questions is asked twice of one server, without the reranker and with it.
"""

import argparse
import random
import time
from collections import defaultdict
from pathlib import Path

from benchmarks import harness, public_sets, quality
from benchmarks.speed import report

_LOADING_SECONDS = 600


def measure(data: Path, size: int) -> None:
    stacks = list(public_sets.locomo(data))
    questions = [(stack, question) for stack in stacks for question in stack.questions]
    sample = random.Random(1).sample(questions, min(size, len(questions)))
    figures: dict[bool, quality.Figures] = {False: defaultdict(list), True: defaultdict(list)}
    times: dict[bool, list[float]] = {False: [], True: []}
    with harness.server() as server:
        quality.load(server, stacks)
        deadline = time.monotonic() + _LOADING_SECONDS
        while not (found := quality.ask(server, *sample[0], rerank=True))["reranked"]:
            if time.monotonic() > deadline:
                raise SystemExit(found["notice"])
            time.sleep(2)
        stood = 0
        for stack, question in sample:
            for rerank in (False, True):
                started = time.perf_counter()
                found = quality.ask(server, stack, question, rerank=rerank)
                times[rerank].append(1000 * (time.perf_counter() - started))
                quality.score_reply(figures[rerank], question, found)
                stood += rerank and not found["reranked"]
    print(f"locomo: {len(sample)} of {len(questions)} questions; the reranker gave no answer to {stood}")
    for rerank, label in ((False, "fused"), (True, "reranked")):
        quality.show(label, figures[rerank])
        report(f"  {label}", times[rerank])
    for name, fused in figures[False].items():
        gains = [after - before for before, after in zip(fused, figures[True][name], strict=True)]
        print(f"  {name}: {sum(gain > 0 for gain in gains)} better, {sum(gain < 0 for gain in gains)} worse")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--questions", type=int, default=100)
    options = parser.parse_args()
    measure(options.data, options.questions)


if __name__ == "__main__":
    main()
