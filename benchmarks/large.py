"""The memory that importing one 500 MB transcript takes: `python -m benchmarks.large`."""

import argparse
import json
import random
import sys
import uuid
from pathlib import Path

from benchmarks import harness

_BARE = "import json, sys\nrecords = [json.loads(line) for line in open(sys.argv[1], 'rb')]"


def write(path: Path, size: int) -> None:
    """Turns with a tool call each, whose result stands twice in the file, as Claude Code writes it."""
    chance, parent = random.Random(1), None
    texts = [row["content"] for row in harness.read_lines(harness.CODING_SET / "memories.jsonl")]
    with path.open("w", encoding="utf-8") as file:
        while file.tell() < size:
            call, output = uuid.uuid4().hex, "\n".join(chance.choices(texts, k=chance.randint(1, 60)))
            for kind, content in (
                ("user", chance.choice(texts)),
                (
                    "assistant",
                    [{"type": "tool_use", "id": call, "name": "Bash", "input": {"command": "make"}}],
                ),
                ("user", [{"type": "tool_result", "tool_use_id": call, "content": output}]),
                ("assistant", [{"type": "text", "text": chance.choice(texts)}]),
            ):
                record = harness.claude_record(path.stem, parent, kind, content, "2026-03-01T10:00:00Z")
                twin = {"toolUseResult": {"stdout": output}} if "tool_result" in str(content)[:30] else {}
                print(json.dumps(record | twin, ensure_ascii=False), file=file)
                parent = record["uuid"]


def run(megabytes: int = 500) -> None:
    with harness.server() as server:
        write(path := server.folder / f"{uuid.uuid4()}.jsonl", megabytes * 10**6)
        server.settle()
        before = server.peak()
        baseline = harness.process([sys.executable, "-c", _BARE, path], server.variables)
        ours = harness.process(
            [harness.PROGRAMS / "agent-recall", "history", "import", path], server.variables
        )
        (session,) = server.client.request("GET", "/api/history/sessions")["sessions"]
        print(
            f"One transcript of {megabytes} MB, {session['messageCount']:,} messages, in {ours.seconds:.0f} s"
        )
        print(f"  baseline, parsing it whole: {baseline.peak:.0f} MB")
        print(
            f"  `history import`: {ours.peak:.0f} MB; the server: {server.peak():.0f} MB, {before:.0f} before"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    run(parser.parse_args().megabytes)
