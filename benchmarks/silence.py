"""Does the prompt hook speak when it should, and only then? `python -m benchmarks.silence [FOLDER…]`

Judged on the odd prompts, which `fit_relevance` does not see. The baseline injects recall's best three.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, median
from typing import Any

from agent_recall.backends.models.onnx import DEFAULT_MODEL, OnnxEmbedder
from agent_recall.features.recall.wording import tokens
from benchmarks import harness

#: From a prompt to the ids of what is injected, and its text.
Ask = Callable[[str], tuple[set[str], str]]


def _reply(context: dict[str, Any]) -> tuple[set[str], str]:
    return {memory["id"] for memory in context["memories"]}, context["context"]


def _rows(folder: Path) -> list[dict[str, Any]]:
    return [row | {"project": folder.name} for row in harness.read_lines(folder / "memories.jsonl")]


@contextmanager
def local(folder: Path, **settings: str) -> Iterator[tuple[Ask, Ask]]:
    """The hook's request, and the baseline."""
    with harness.server(None, **settings) as server:
        server.load(_rows(folder))
        client, project = server.client, folder.name
        yield (
            lambda prompt: _reply(
                client.request("POST", "/api/hooks/context", {"query": prompt, "project": project})
            ),
            lambda prompt: ({memory["id"] for memory in client.recall(prompt, project=project, limit=3)}, ""),
        )


def in_aws(folder: Path, embedder: OnnxEmbedder) -> Ask:
    """The hooks function on its pack. The local model takes Bedrock's place."""
    from agent_recall.features.accounts.service import AccountService
    from agent_recall.features.indexing.service import Indexer
    from agent_recall.features.memories.models import ImportRequest
    from agent_recall.features.memories.transfer import TransferService
    from agent_recall.server.aws import hooks, work
    from benchmarks.emulated import deploy

    deployment = deploy(folder.name)
    vars(deployment).update(embedder=embedder, wake_indexer=lambda: None)
    services, token = (
        deployment.services,
        work.issue_owner_token(deployment, {"name": "bench"}, None)["secret"],
    )
    request = ImportRequest.model_validate({"memories": _rows(folder)})
    services[TransferService].take_in(services[AccountService].owner(), request)
    while services[Indexer].step():
        pass

    def ask(prompt: str) -> tuple[set[str], str]:
        event = {
            "rawPath": "/api/hooks/context",
            "headers": {"authorization": f"Bearer {token}"},
            "requestContext": {"domainName": "localhost"},
            "body": json.dumps({"query": prompt, "project": folder.name}),
        }
        return _reply(json.loads(hooks.answer(deployment, event, None)["body"]))

    return ask


class Tally:
    def __init__(self) -> None:
        self.right: defaultdict[str, list[bool]] = defaultdict(list)
        self.sizes: list[int] = []
        self.counts: list[int] = []

    def add(self, folder: Path, ask: Ask) -> None:
        for row in harness.read_lines(folder / "prompts.jsonl")[1::2]:
            (given, text), answers = ask(row["prompt"]), set(row["answers"])
            group = "right" if answers else "silent"
            for name in (group, f"{group}, {folder.name}", f"{group}, {row['kind']}"):
                self.right[name].append(bool(given & answers) if answers else not given)
            if given:
                self.sizes.append(tokens(text))
                self.counts.append(len(given))

    def __str__(self) -> str:
        shares = (
            f"  {name:<26}{mean(rows):>6.1%} of {len(rows)}" for name, rows in sorted(self.right.items())
        )
        return "\n".join(
            [*shares, f"  median: {median(self.sizes):.0f} tokens, {median(self.counts):.0f} memories"]
        )


def measure(folders: Sequence[Path]) -> None:
    from benchmarks.emulated import on_moto

    tallies = {name: Tally() for name in ("keywords and meaning", "keywords alone", "in AWS", "baseline")}
    for folder in folders:
        with local(folder) as (hook, plain):
            tallies["keywords and meaning"].add(folder, hook)
            tallies["baseline"].add(folder, plain)
        with local(folder, AGENT_RECALL_EMBEDDER="off") as (hook, _):
            tallies["keywords alone"].add(folder, hook)
    (embedder := OnnxEmbedder(DEFAULT_MODEL)).load()
    with on_moto():
        for folder in folders:
            tallies["in AWS"].add(folder, in_aws(folder, embedder))
    for name, tally in tallies.items():
        print(f"{name}\n{tally}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", default=harness.CODING_SETS)
    measure(parser.parse_args().folders)
