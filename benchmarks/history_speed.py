"""Import, search and hook speed over many sessions: `python -m benchmarks.history_speed DATA`.

LongMemEval's conversations are written as Claude Code transcripts. Each figure has its baseline beside it.
"""

import argparse
import http.client
import json
import random
import sqlite3
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import count, cycle
from pathlib import Path

import psutil

from benchmarks import baseline, harness, public_sets
from benchmarks.speed import PROJECT, memories, report, timed

_BARE_START = [sys.executable, "-c", "import json, http.client"]


def write_transcripts(data: Path, folder: Path, wanted: int) -> list[str]:
    """Return the questions. Past the data's own size, sessions are made of its turns in a new order."""
    stacks, chance = list(public_sets.longmemeval(data)), random.Random(1)
    sessions = list(
        {json.dumps(s["messages"][:2])[:600]: s for stack in stacks for s in stack.sessions}.values()
    )
    turns = {
        role: [m["text"] for s in sessions for m in s["messages"] if m["role"] == role]
        for role in ("user", "assistant")
    }
    written = size = 0
    for number, session in enumerate(cycle(sessions)):
        name, parent, lines = str(uuid.UUID(int=chance.getrandbits(128))), None, []
        for message in session["messages"][: wanted - written]:
            role = message["role"]
            text = message["text"] if number < len(sessions) else chance.choice(turns[role])
            content = text if role == "user" else [{"type": "text", "text": text}]
            record = harness.claude_record(name, parent, role, content, message["at"])
            lines.append(
                json.dumps(
                    record | {"cwd": f"/work/p{number % 20}"}, ensure_ascii=False, separators=(",", ":")
                )
            )
            parent = record["uuid"]
        (path := folder / f"-work-p{number % 20}" / f"{name}.jsonl").parent.mkdir(parents=True, exist_ok=True)
        size += path.write_bytes("\n".join([*lines, ""]).encode())
        if (written := written + len(lines)) >= wanted:
            print(f"{written:,} messages in {number + 1:,} files, {size / 1e6:.0f} MB")
            break
    return [question.text for stack in stacks for question in stack.questions]


def bare_import(folder: Path, database: sqlite3.Connection) -> None:
    database.execute("CREATE VIRTUAL TABLE documents USING fts5(name UNINDEXED, text, tokenize='porter')")
    for path in folder.rglob("*.jsonl"):
        with path.open("rb") as file:
            for record in map(json.loads, file):
                content = record["message"]["content"]
                text = content if isinstance(content, str) else content[0]["text"]
                database.execute("INSERT INTO documents VALUES (?, ?)", (record["uuid"], text))
    database.commit()


def compare(name: str, goal: float, pairs: Sequence[tuple[float, float]], baseline_name: str) -> None:
    theirs = report(f"  {baseline_name} (baseline)", [pair[0] for pair in pairs])
    ours = report(f"  {name}", [pair[1] for pair in pairs])
    print(
        f"  ratio: p50 {ours[0] / theirs[0]:.2f}, p95 {ours[1] / theirs[1]:.2f} (at most {goal})", flush=True
    )


def measure_search(
    server: harness.Server, database: sqlite3.Connection, questions: Sequence[str], asked: int
) -> None:
    headers = {"Authorization": f"Bearer {server.token}", "Content-Type": "application/json"}

    def search(query: str) -> None:
        with closing(http.client.HTTPConnection(server.client.url.removeprefix("http://"))) as connection:
            connection.request("POST", "/api/history/search", json.dumps({"query": query}).encode(), headers)
            assert json.loads(connection.getresponse().read())["strategy"] == "hybrid"

    search("a first request, which is not timed")
    pairs = [
        (timed(partial(baseline.ranked, database, q, 10)), timed(partial(search, q)))
        for q in questions[:asked]
    ]
    compare("search over HTTP, with vectors", 0.25, pairs, "FTS5's ranked OR query")


def measure(data: Path, wanted: int, *, synthetic: bool) -> None:
    with ExitStack() as stack:
        server = stack.enter_context(harness.server("benchmarks.synthetic_server" if synthetic else None))
        questions = write_transcripts(data, projects := server.folder / ".claude" / "projects", wanted)
        seeds = [row["content"] for row in harness.read_lines(harness.CODING_SET / "memories.jsonl")]
        server.load(memories(seeds, len(seeds)))
        (folder := server.folder / PROJECT).mkdir()
        run = partial(subprocess.run, env=server.variables, capture_output=True, check=True)
        command: list[str | Path] = [harness.PROGRAMS / "agent-recall", "history"]
        run([*command, "upload", "manual"])
        sessions = count()

        def beside_python(action: Callable[[], object]) -> tuple[float, float]:
            time.sleep(0.2)
            return timed(partial(run, _BARE_START)), timed(action)

        def hook() -> None:
            number = next(sessions)
            payload = {"hook_event_name": "UserPromptSubmit", "session_id": f"s{number}", "cwd": str(folder)}
            told = json.dumps(payload | {"prompt": seeds[number % len(seeds)][:60]}).encode()
            run([harness.PROGRAMS / "agent-recall-hook", "claude-code"], input=told)

        database = stack.enter_context(closing(sqlite3.connect(server.folder / "baseline.db")))
        bare = timed(partial(bare_import, projects, database)) / 1000
        first = harness.process([*command, "import"], server.variables)
        print(
            f"import: {first.seconds:.1f} s, bare loop {bare:.1f} s: {first.seconds / bare:.2f} (at most 3)"
        )
        again = harness.process([*command, "import"], server.variables).seconds
        print(
            f"import with nothing new: {again:.2f} s: {again / first.seconds:.3f} of the first (at most 0.05)"
        )
        process = psutil.Process(server.pid)
        process.cpu_percent()
        took = timed(server.settle) / 1000
        print(f"vectors: {took:.0f} s more, on {process.cpu_percent():.0f}% of a core", flush=True)
        measure_search(server, database, questions, 237 if wanted <= 100_000 else 80)
        searches = [beside_python(partial(run, [*command, "search", query])) for query in questions[:60]]
        compare("`history search`, whole process", 2.5, searches, "Python's start")
        compare("prompt hook, whole process", 1.6, [beside_python(hook) for _ in range(60)], "Python's start")
        print(f"the server's peak: {server.peak():.0f} MB; the import command's: {first.peak:.0f} MB")
        run([*command, "upload", "auto"])
        time.sleep(15 + 3 * again)
        process.cpu_percent()
        time.sleep(30)
        print(f"idle, following sessions: {process.cpu_percent():.2f}% of a core (under 1)", flush=True)
        run([*command, "upload", "manual"])

        # As another user, so that it is a first import again. The baseline is that of an idle machine.
        quiet = [timed(partial(run, _BARE_START)) for _ in range(60)]
        during: list[float] = []
        with subprocess.Popen(
            [*command, "import"],
            env=server.as_new_user(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as importing:
            while importing.poll() is None and len(during) < 60:
                during.append(timed(hook))
                time.sleep(0.2)
            importing.terminate()
        compare(
            "prompt hook during an import", 3, list(zip(quiet, during, strict=False)), "Python's start, idle"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument(
        "--synthetic", action="store_true", help="Random vectors, which take no time to make."
    )
    options = parser.parse_args()
    measure(options.data, options.messages, synthetic=options.synthetic)


if __name__ == "__main__":
    main()
