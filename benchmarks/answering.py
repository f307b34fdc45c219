"""Question answering with your own model: `python -m benchmarks.answering DATA SET --provider P --model M`.

Each haystack is imported and distilled for a new user. The model then answers each question three times: from
nothing, from plain BM25's messages, and from what we give an agent. The key is read from BENCHMARK_API_KEY.
"""

import argparse
import os
import random
import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any, get_args

from agent_recall import Client
from agent_recall.backends.models.providers import connect
from agent_recall.features.recall.wording import tokens
from agent_recall.kernel.errors import AppError, TooMany, Unavailable
from agent_recall.ports.chat import Endpoint, Provider
from benchmarks import baseline, harness, public_sets
from benchmarks.public_sets import Haystack, Question

ARMS = ("no memory", "plain BM25", "Agent Recall")
_MESSAGES, _MESSAGE_CHARACTERS, _ANSWER_TOKENS, _ATTEMPTS = 10, 2000, 2000, 4
_READER = (
    "You are this user's assistant. The notes come from your earlier conversations with them; where two "
    "disagree, the later holds. Answer briefly. If there are options, end with the letter of the one that "
    "suits this user best, as in: Answer: (a)"
)
_JUDGE = (
    "Grade a response against a reference. It is right if it gives all that the reference gives, in any "
    "words. A count of days, weeks or months may be off by one. Outdated facts beside the right one do no "
    "harm. If the reference describes the response that the user would want, it is right if it uses what is "
    "known about the user in that way. Reply with one word: yes or no."
)

#: For each arm and kind of question, whether each answer was right.
Marks = defaultdict[str, defaultdict[str, list[bool]]]


@dataclass(slots=True)
class Allowance:
    """Tokens left for the whole run."""

    left: int

    def ask(self, endpoint: Endpoint, system: str, prompt: str) -> str:
        if self.left < tokens(system + prompt) + _ANSWER_TOKENS:
            raise SystemExit(
                "The tokens are used up, so there is no score. Raise --tokens, or lower --limit."
            )
        for attempt in range(_ATTEMPTS):
            try:
                answer = connect(endpoint).complete(system, prompt, max_tokens=_ANSWER_TOKENS, seconds=200)
            except (TooMany, Unavailable):
                if attempt + 1 == _ATTEMPTS:
                    raise
                time.sleep(4**attempt)
            else:
                break
        self.left -= sum(answer.tokens)
        return answer.text


def chosen_letter(response: str) -> str | None:
    """None if it names no option, or several."""
    conclusion = re.split(r"(?i)\banswer(?: is\b|\W*:)", response)[-1]
    letters = set(
        re.findall(r"(?i)\(([a-d])\)", conclusion) or re.findall(r"(?i)^\W*([a-d])\W*$", conclusion)
    )
    return letters.pop().lower() if len(letters) == 1 else None


def is_right(question: Question, response: str, judge: Endpoint, allowance: Allowance) -> bool:
    if question.options:
        return chosen_letter(response) == question.answer
    case = f"Question: {question.text}\n\nReference: {question.answer}\n\nResponse: {response}"
    return bool(re.match(r"(?i)\W*yes\b", allowance.ask(judge, _JUDGE, case)))


def distil(user: Client, stack: Haystack, model: Endpoint | None, allowance: Allowance) -> int:
    """Returns how many pieces the model failed on."""
    if model:
        config = {"provider": model.provider, "model": model.model}
        user.request(
            "POST", "/api/llm-configs", config | {"baseUrl": model.base_url, "apiKey": model.api_key}
        )
        user.request("PATCH", "/api/llm-cap", {"tokens": max(allowance.left, 0), "dollars": 1_000_000})
    for start in range(0, len(stack.sessions), 200):
        user.request("POST", "/api/history/sessions", {"sessions": stack.sessions[start : start + 200]})
    user.request("POST", "/api/distill/history", {})
    while (status := user.request("GET", "/api/distill"))["waiting"]:
        if (hold := status["hold"]) and (hold["cause"] in ("cap", "configuration")):
            raise SystemExit(f"Distilling stopped, so there is no score. {hold['message']}")
        time.sleep(0.2)
    allowance.left -= status["spending"]["tokens"]
    return int(status["failed"])


def notes(user: Client, stack: Haystack, question: Question) -> dict[str, str]:
    said = {f"{s['id']} {m['id']}": m for s in stack.sessions for m in s["messages"]}
    with closing(baseline.indexed((key, message["text"]) for key, message in said.items())) as table:
        plain = baseline.ranked(table, question.text, _MESSAGES)
    asked = {"query": question.text, "project": stack.project}
    given = [user.request("POST", "/api/hooks/context", asked | {"moment": m}) for m in ("start", "prompt")]
    found = user.request("POST", "/api/history/search", {"query": question.text, "limit": 5 * _MESSAGES})
    native = {session["id"]: session["nativeId"] for session in found["sessions"]}
    ours = [f"{native.get(hit['sessionId'])} {hit['messageId']}" for hit in found["hits"]]

    def quoted(keys: Iterable[str]) -> list[str]:
        wanted = set([key for key in dict.fromkeys(keys) if key in said][:_MESSAGES])
        messages = sorted((m for key, m in said.items() if key in wanted), key=lambda m: m["at"])
        return [f"[{m['at'][:10]}] {m['role']}: {m['text'][:_MESSAGE_CHARACTERS]}" for m in messages]

    parts: tuple[list[str], ...] = ([], quoted(plain), [reply["context"] for reply in given] + quoted(ours))
    return {arm: "\n\n".join(filter(None, texts)) for arm, texts in zip(ARMS, parts, strict=True)}


def measure(
    stacks: Sequence[Haystack], reader: Endpoint, judge: Endpoint, allowance: Allowance, *, rules: bool
) -> tuple[Marks, int]:
    marks: Marks = defaultdict(lambda: defaultdict(list))
    failed = 0
    settings = {name: value for name, value in os.environ.items() if name.startswith("AGENT_RECALL_EMBEDDER")}
    with harness.server(None, **settings) as server:
        for number, stack in enumerate(stacks, 1):
            print(f"Haystack {number} of {len(stacks)}", file=sys.stderr)
            user = Client(server.client.url, server.as_new_user()["AGENT_RECALL_TOKEN"], timeout=600)
            failed += distil(user, stack, None if rules else reader, allowance)
            server.settle(user)
            for question in stack.questions:
                for arm, given in notes(user, stack, question).items():
                    facts = {"Notes": given, "Today": question.asked_at, "User": question.text}
                    facts["Options"] = question.options
                    prompt = "\n\n".join(f"{name}: {text}" for name, text in facts.items() if text)
                    response = allowance.ask(reader, _READER, prompt)
                    marks[arm][question.kind].append(is_right(question, response, judge, allowance))
    return marks, failed


def estimate(stacks: Sequence[Haystack], *, rules: bool) -> int:
    """Roughly, in tokens. Distilling reads each turn once, with half as much again around it."""
    read = sum(tokens(m["text"]) for stack in stacks for s in stack.sessions for m in s["messages"])
    questions = sum(len(stack.questions) for stack in stacks)
    return (0 if rules else read * 3 // 2) + questions * (_MESSAGES * _MESSAGE_CHARACTERS // 2 + 2000)


def _options(arguments: Sequence[str] | None) -> Any:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("set", choices=["longmemeval", "personamem"])
    parser.add_argument("--provider", choices=get_args(Provider), required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    parser.add_argument(
        "--judge", help="The same provider's model that grades LongMemEval. Default: --model."
    )
    parser.add_argument("--size", choices=["32k", "128k", "1M"], default="32k", help="Of PersonaMem.")
    parser.add_argument("--limit", type=int, help="So many haystacks, drawn with a fixed seed.")
    parser.add_argument("--rules", action="store_true", help="Distil with no model.")
    parser.add_argument(
        "--tokens", type=int, help="The most to spend. Without it, only the estimate is shown."
    )
    options = parser.parse_args(arguments)
    if options.limit is not None and options.limit < 1:
        parser.error("--limit is at least 1.")
    if options.provider == "compatible" and not options.base_url:
        parser.error("A compatible provider needs --base-url.")
    return options


def main(arguments: Sequence[str] | None = None) -> None:
    options = _options(arguments)
    is_graded = options.set == "longmemeval"
    stacks = list(
        public_sets.longmemeval(options.data)
        if is_graded
        else public_sets.personamem(options.data, options.size)
    )
    stacks = random.Random(1).sample(stacks, min(options.limit or len(stacks), len(stacks)))
    questions = sum(len(stack.questions) for stack in stacks)
    print(f"{options.set}: {questions} questions, about {estimate(stacks, rules=options.rules):,} tokens")
    if options.tokens is None:
        print("Nothing was asked. To run it, give the most to spend with --tokens.")
        return
    reader, judge = (
        Endpoint(options.provider, model, options.base_url, os.environ.get("BENCHMARK_API_KEY"))
        for model in (options.model, options.judge or options.model)
    )
    allowance = Allowance(options.tokens)
    try:
        marks, failed = measure(stacks, reader, judge, allowance, rules=options.rules)
    except AppError as error:
        raise SystemExit(f"There is no score. {error}") from None
    print(f"Answered by {reader.model}" + f", graded by {judge.model}" * is_graded)
    print(f"{options.tokens - allowance.left:,} tokens spent. Pieces that could not be distilled: {failed}")
    for arm, kinds in marks.items():
        overall = mean(mark for found in kinds.values() for mark in found)
        by_kind = (f"{kind} {100 * mean(found):.1f} ({len(found)})" for kind, found in sorted(kinds.items()))
        print(f"  {arm:<14}{100 * overall:5.1f} ", "  ".join(by_kind))


if __name__ == "__main__":
    main()
