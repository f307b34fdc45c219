"""Does the prompt hook speak when it should, and only then? `python -m benchmarks.silence [FOLDER]`

Judged on the odd prompts, which `fit_relevance` does not see. The baseline injects recall's best three.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

from agent_recall.features.recall.wording import tokens
from benchmarks import harness


def measure(folder: Path, title: str, **settings: str) -> None:
    right: defaultdict[str, list[tuple[bool, bool]]] = defaultdict(list)
    sizes = []
    with harness.server(None, **settings) as server:
        server.load([row | {"project": "parcels"} for row in harness.read_lines(folder / "memories.jsonl")])
        for row in harness.read_lines(folder / "prompts.jsonl")[1::2]:
            reply = server.client.request(
                "POST", "/api/hooks/context", {"query": row["prompt"], "project": "parcels"}
            )
            ours = {memory["id"] for memory in reply["memories"]}
            plain = {
                memory["id"] for memory in server.client.recall(row["prompt"], project="parcels", limit=3)
            }
            answers = set(row["answers"])
            outcome = (bool(ours & answers), bool(plain & answers)) if answers else (not ours, not plain)
            group = "has an answer" if answers else "has none"
            right[group].append(outcome)
            right[f"{group}: {row['kind']}"].append(outcome)
            sizes += [tokens(reply["context"])] if ours else []
    print(f"{title:<32}{'n':>4}{'hook':>7}{'best 3':>8}")
    for group, outcomes in sorted(right.items()):
        hook, baseline = (mean(column) for column in zip(*outcomes, strict=True))
        print(f"  {group:<30}{len(outcomes):>4}{hook:>7.0%}{baseline:>8.0%}")
    print(f"  median size of a context: {median(sizes):.0f} tokens")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=harness.CODING_SET)
    folder = parser.parse_args().folder
    measure(folder, "keywords and meaning")
    measure(folder, "keywords alone", AGENT_RECALL_EMBEDDER="off")


if __name__ == "__main__":
    main()
