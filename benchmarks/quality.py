"""Search quality on the public sets: `python -m benchmarks.quality DATA [SET…] [--keywords]`.

Sessions go in by the portable route, and each question is asked of its own project, with default settings.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks import baseline, harness
from benchmarks.public_sets import SETS, Haystack, Question

Figures = defaultdict[str, list[float]]


def score(figures: Figures, question: Question, sessions: Sequence[str], messages: Sequence[str]) -> None:
    figures["any@1"].append(bool(question.sessions.intersection(sessions[:1])))
    figures["any@5"].append(bool(question.sessions.intersection(sessions[:5])))
    figures["all@5"].append(question.sessions.issubset(sessions[:5]))
    if question.messages:
        figures["turn recall@10"].append(
            len(question.messages.intersection(messages[:10])) / len(question.messages)
        )


def plain(stacks: Sequence[Haystack]) -> Figures:
    figures: Figures = defaultdict(list)
    for stack in stacks:
        whole = ((s["id"], "\n".join(m["text"] for m in s["messages"])) for s in stack.sessions)
        turns = (
            (m["id"], m["text"]) for s in stack.sessions for m in s["messages"] if stack.questions[0].messages
        )
        with closing(baseline.indexed(whole)) as sessions, closing(baseline.indexed(turns)) as messages:
            for question in stack.questions:
                score(
                    figures,
                    question,
                    *(baseline.ranked(table, question.text, 10) for table in (sessions, messages)),
                )
    return figures


def load(server: harness.Server, stacks: Sequence[Haystack]) -> None:
    for stack in stacks:
        for start in range(0, len(stack.sessions), 200):
            server.client.request(
                "POST", "/api/history/sessions", {"sessions": stack.sessions[start : start + 200]}
            )
    server.settle()


def ask(server: harness.Server, stack: Haystack, question: Question, **options: object) -> Any:
    body = {"query": question.text, "limit": 10, "filter": {"project": stack.project}, **options}
    return server.client.request("POST", "/api/history/search", body)


def score_reply(figures: Figures, question: Question, found: Any) -> None:
    sessions = [session["nativeId"] for session in found["sessions"]]
    score(figures, question, sessions, [hit["messageId"] for hit in found["hits"]])


def ours(stacks: Sequence[Haystack], **settings: str) -> Figures:
    figures: Figures = defaultdict(list)
    with harness.server(None, **settings) as server:
        load(server, stacks)
        for stack in stacks:
            for question in stack.questions:
                score_reply(figures, question, ask(server, stack, question))
    return figures


def show(label: str, figures: Figures) -> None:
    shares = (f"{name} {100 * mean(values):.1f}" for name, values in figures.items())
    print(f"  {label:<22}", "  ".join(shares), flush=True)


def measure(data: Path, names: Sequence[str], *, keywords_only: bool = False) -> None:
    for name in names:
        stacks = list(SETS[name](data))
        print(f"{name}: {sum(len(stack.questions) for stack in stacks)} questions")
        show("plain BM25", plain(stacks))
        show("keywords alone", ours(stacks, AGENT_RECALL_EMBEDDER="off"))
        if not keywords_only:
            show("keywords and meaning", ours(stacks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", help=", ".join(SETS))
    parser.add_argument("--keywords", action="store_true", help="Leave out the run with vectors.")
    options = parser.parse_args()
    measure(options.data, options.sets or list(SETS), keywords_only=options.keywords)


if __name__ == "__main__":
    main()
