"""Indexing code, updating it and asking it: `python -m benchmarks.code_graph [FOLDER]`.

The real command works on a copy, against a real server. Each figure stands beside its baseline.
"""

import argparse
import os
import random
import shutil
import sysconfig
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

from tree_sitter import Language, Parser

from agent_recall.device.analysis.engine import is_setting, language_of
from agent_recall.device.walking import Found, walk
from agent_recall.kernel.code_shards import LARGEST_FILE, MOST_FILES
from benchmarks.harness import PROGRAMS, Server, percentile, process, server

_QUESTIONS, _UPDATES, _MESSAGES = 200, 7, 10_000


def _files(folder: Path) -> list[Found]:
    found, _ = walk(folder, lambda path: language_of(path) or is_setting(path), MOST_FILES)
    return [file for file in found if file.size <= LARGEST_FILE]


def _copy(given: Path | None, to: Path, most: int) -> None:
    """With no folder, the Python files of installed packages, in an order that the seed fixes."""
    files, lines = _files(given or Path(sysconfig.get_path("purelib"))), 0
    if not given:
        # Generated bindings, which are mostly comments, would be half of the lines.
        files = [file for file in files if file.path.endswith(".py") and not file.path.startswith("aws_cdk")]
        files.sort(key=lambda file: random.Random(file.path.partition("/")[0]).random())
    for file in files:
        (to / file.path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file.full, to / file.path)
        if (lines := lines + file.read().count(b"\n")) >= most and not given:
            break


@cache
def _parser(language: str, has_jsx: bool) -> Parser:
    entry = "language" if language != "typescript" else "language_tsx" if has_jsx else "language_typescript"
    return Parser(Language(getattr(import_module(f"tree_sitter_{language}"), entry)()))


def _parse(files: Sequence[Found]) -> None:
    for file in files:
        _parser(language_of(file.path) or "", file.path.endswith(".tsx")).parse(file.read())


def _timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def _change(file: Found, number: int) -> None:
    """Every line moves, and a Python file gains a function too."""
    is_python = language_of(file.path) == "python"
    more = f"\n\ndef added_{number}():\n    return added_{number}()\n" if is_python else ""
    Path(file.full).write_bytes(b"\n" + Path(file.full).read_bytes() + more.encode())


def _load_history(running: Server, files: Sequence[Found], rng: random.Random) -> None:
    """Messages of the same code, so that the same names can be searched for."""
    texts = [text for file in files if (text := file.read().decode(errors="replace")).strip()]
    at = "2026-03-01T10:00:00Z"
    for number in range(_MESSAGES // 100):
        chosen = ((text, rng.randrange(len(text))) for text in rng.choices(texts, k=100))
        messages = [
            {
                "id": f"m{n}",
                "role": ("user", "assistant")[n % 2],
                "text": f"See {text[start : start + 600]}",
                "at": at,
            }
            for n, (text, start) in enumerate(chosen)
        ]
        facts = {"format": "agent-recall/session/v1", "source": "codex", "id": str(number), "startedAt": at}
        running.client.request(
            "POST", "/api/history/sessions", {"sessions": [facts | {"messages": messages}]}
        )
    running.settle()


def _ask(running: Server, files: Sequence[Found], skipped: set[str], rng: random.Random) -> None:
    post: Callable[[str, object], Any] = partial(running.client.request, "POST")
    paths = [file.path for file in files if file.path not in skipped]
    symbols = [
        one["symbol"]
        for path in rng.sample(paths, min(len(paths), 60))
        for one in post("/api/code/outline", {"path": path})["results"]
        if one["kind"] in ("function", "method")
    ]
    questions = {
        "callers": ("/api/code/callers", "symbol"),
        "keyword search of history": ("/api/history/search", "query"),
        "find": ("/api/code/find", "query"),
        "impact": ("/api/code/impact", "symbol"),
    }
    times: dict[str, list[float]] = {name: [] for name in questions}
    chosen = rng.choices(symbols, k=_QUESTIONS)
    for names in (list(questions)[:2], list(questions)[2:]):
        for symbol in chosen:
            for name in names:
                route, field = questions[name]
                times[name].append(1000 * _timed(partial(post, route, {field: symbol})))
    for name, taken in times.items():
        print(f"{name}: median {median(taken):.1f} ms, p95 {percentile(taken, 0.95):.1f} ms")
    ratio = median(times["callers"]) / median(times["keyword search of history"])
    print(f"callers take {ratio:.2f}× a keyword search of {_MESSAGES:,} messages (target: 1×)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--lines", type=int, default=1_000_000, help="Of installed packages.")
    options, rng = parser.parse_args(), random.Random(1)
    with server(AGENT_RECALL_EMBEDDER="off", AGENT_RECALL_SKILLS_URL="off") as running:
        _copy(options.folder, folder := running.folder / "code", options.lines)
        files = [file for file in _files(folder) if language_of(file.path)]
        index = partial(process, [PROGRAMS / "agent-recall", "code", "index", folder], running.variables)
        before, used = _timed(partial(_parse, files)), os.times().children_user
        whole, used = index(), os.times().children_user - used
        parsing = (before + _timed(partial(_parse, files))) / 2
        graph = running.client.request("GET", "/api/knowledge")["knowledge"][0]
        print(graph["description"])
        print(f"tree-sitter alone: {parsing:.2f} s")
        print(f"index: {whole.seconds:.2f} s, {whole.seconds / parsing:.1f}× (target: 8×)")
        print(f"the command's own CPU time: {used:.2f} s")
        print(f"memory: the command {whole.peak:.0f} MB, the server {running.peak():.0f} MB")
        updates = []
        for number, file in enumerate(rng.choices(files, k=_UPDATES)):
            _change(file, number)
            updates.append(index().seconds)
        share = median(updates) / whole.seconds
        print(f"one changed file: median {median(updates):.2f} s, {share:.1%} (target: 5%)")
        _load_history(running, files, rng)
        skipped = running.client.request("GET", f"/api/knowledge/{graph['id']}/skipped")["skipped"]
        _ask(running, files, {one["path"] for one in skipped}, rng)
        print(f"the server's peak at the end: {running.peak():.0f} MB")


if __name__ == "__main__":
    main()
