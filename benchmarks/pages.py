"""Whether the console's pages slow down as history grows: `python -m benchmarks.pages DATA`.

One server holds 1,000 messages and another 100,000. Each page is asked of the two in turn.
"""

import argparse
import http.client
from collections.abc import Mapping
from contextlib import ExitStack, closing
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from urllib.parse import quote

from benchmarks import harness, public_sets
from benchmarks.history_speed import write_transcripts
from benchmarks.speed import memories, timed

_ROUNDS = 41
_PAGES = (
    *("/dashboard", "/dashboard?period=all", "/history", "/history?project=p1", "/history?day={day}"),
    *("/history?q={question}", "/memories", "/memories?q={question}", "/playground?q={question}"),
    *("/timeline", "/connect", "/settings/projects"),
)
_SESSION = (
    *("/history/{session}", "/history/{session}?at={middle}", "/history/{session}?before={end}"),
    "/api/history/sessions/{session}/find?q=recipe&limit=1000",
)


def fetch(server: harness.Server, address: str) -> None:
    with closing(http.client.HTTPConnection(server.client.url.removeprefix("http://"))) as connection:
        connection.request("GET", address, headers={"Authorization": f"Bearer {server.token}"})
        reply = connection.getresponse()
        if not reply.read() or reply.status != 200:
            raise SystemExit(f"{address} answered {reply.status}.")


def compare(page: str, questions: list[str], *sides: tuple[harness.Server, Mapping[str, object]]) -> None:
    rounds = [
        [timed(partial(fetch, server, page.format(question=quote(q), **values))) for server, values in sides]
        for q in questions[:_ROUNDS]
    ]
    small, large = map(median, zip(*rounds, strict=True))
    print(f"  {page:<58}{small:6.1f} ms {large:6.1f} ms  {large / small:.2f}; first {rounds[0][1]:.0f} ms")


def long_session(server: harness.Server, data: Path, length: int) -> dict[str, object]:
    stacks = public_sets.longmemeval(data)
    turns = [m for session in next(iter(stacks)).sessions for m in session["messages"]][:250]
    messages = [{"role": m["role"], "text": m["text"]} for m in islice(cycle(turns), length)]
    session = {"source": "codex", "id": f"long-{length}", "startedAt": "2023-05-01", "messages": messages}
    (stored,) = server.client.request("POST", "/api/history/sessions", {"sessions": [session]})["sessions"]
    server.settle()
    return {"session": stored["id"], "middle": length // 2, "end": length}


def measure(data: Path, most: int) -> None:
    seeds = [row["content"] for row in harness.read_lines(harness.CODING_SET / "memories.jsonl")]
    with ExitStack() as stack:
        small, large = (stack.enter_context(harness.server("benchmarks.synthetic_server")) for _ in "ab")
        for server, count in ((small, 1000), (large, most)):
            questions = write_transcripts(data, server.folder / ".claude" / "projects", count)
            server.load(memories(seeds, len(seeds)))
            for words in (["upload", "manual"], ["import"]):
                harness.process([harness.PROGRAMS / "agent-recall", "history", *words], server.variables)
            server.settle()
        days = small.client.request("GET", "/api/history/usage", period="all")["byDay"]
        values = {"day": max(days, key=lambda day: day["messages"])["name"]}
        print(f"Medians at 1,000 messages and at {most:,}, and their ratio (at most 2)")
        for page in _PAGES:
            compare(page, questions, (small, values), (large, values))
        print("A session of 1,000 messages in the small store, and one of 10,000 in the large")
        sides = [(server, long_session(server, data, n)) for server, n in ((small, 1000), (large, 10_000))]
        for page in _SESSION:
            compare(page, questions, *sides)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--messages", type=int, default=100_000)
    options = parser.parse_args()
    measure(options.data, options.messages)


if __name__ == "__main__":
    main()
