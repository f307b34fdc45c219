"""A library of 1,000 skills beside one of 10: `python -m benchmarks.skills [FOLDER]`.

Two servers are asked in turn. A coding set's memories make the skills, and its prompts the searches.
"""

import argparse
import json
import random
import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from agent_recall import Client
from benchmarks import harness
from benchmarks.speed import timed

_SIZES, _GOAL = (10, 1000), 3


def add(client: Client, number: int, texts: Sequence[str], chance: random.Random) -> str:
    about, *steps = chance.sample(texts, 12)
    name = "-".join([*re.findall(r"[a-z]{4,15}", about.lower())[:3], str(number)])
    body = f"## When to use\n- {steps[0][:80]}\n## Steps\n" + "\n".join(f"1. {step}" for step in steps)
    markdown = f"---\nname: {name}\ndescription: {json.dumps(about[:300])}\n---\n{body}"
    files = [{"path": "SKILL.md", "content": b64encode(markdown.encode()).decode()}]
    return str(client.request("POST", "/api/skills", {"files": files})["skill"]["id"])


def ways(client: Client, prompt: str) -> dict[str, Callable[[], object]]:
    get = partial(client.request, "GET", "/api/skills")
    tool = {"name": "list_skills", "arguments": {"query": prompt}}
    return {
        "list, a page of 20": get,
        "list, the last page": partial(get, offset=max(get(limit=1)["total"] - 20, 0)),
        "search": partial(get, q=prompt),
        "list_skills with a query": partial(client.request, "POST", "/api/mcp/tools/call", tool),
        "a hook's context": partial(client.request, "POST", "/api/hooks/context", {"query": prompt}),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=harness.CODING_SET)
    folder, chance = parser.parse_args().folder, random.Random(1)
    texts = [row["content"] for row in harness.read_lines(folder / "memories.jsonl")]
    prompts = [row["prompt"][:1000] for row in harness.read_lines(folder / "prompts.jsonl")]
    times: defaultdict[str, defaultdict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        clients = {
            size: stack.enter_context(harness.server(AGENT_RECALL_EMBEDDER="off")).client for size in _SIZES
        }
        for size, client in clients.items():
            for number in range(size):
                add(client, number, texts, chance)
        for prompt in prompts:
            for size, client in clients.items():
                for name, ask in ways(client, prompt).items():
                    times[name][size].append(timed(ask))
        for prompt in prompts[:30]:
            for size, client in clients.items():
                added = add(client, size, texts, chance)
                search = partial(client.request, "GET", "/api/skills", q=prompt)
                times["the first search after a change"][size].append(timed(search))
                client.request("DELETE", f"/api/skills/{added}")
    print(f"p50 / p95 in ms, with {_SIZES[0]} and {_SIZES[1]} skills. The goal is at most {_GOAL}×.")
    for name, by_size in times.items():
        few, many = ([harness.percentile(by_size[size], share) for share in (0.5, 0.95)] for size in _SIZES)
        figures = f"{few[0]:6.2f} / {few[1]:6.2f}  {many[0]:6.2f} / {many[1]:6.2f}"
        print(
            f"{name:<34}{figures}  {many[0] / few[0]:.1f}× / {many[1] / few[1]:.1f}×  n={len(by_size[size])}"
        )


if __name__ == "__main__":
    main()
