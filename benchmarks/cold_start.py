"""How the functions start: `python -m benchmarks.cold_start`.

Each run is a new interpreter of Lambda's version, which sees only the built layer and code. First answers
are taken against moto on loopback, so they hold our own work and none of AWS's.
"""

import json
import platform
import random
import subprocess
from statistics import median

from agent_recall.features.accounts.service import AccountService
from agent_recall.features.indexing.bundle import Bundle, BundleStore, Packed
from agent_recall.features.indexing.models import Entry, Ref
from agent_recall.features.indexing.packs import MOST_DOCUMENTS
from agent_recall.ports.embedder import unit
from agent_recall.ports.table import Item, Key
from agent_recall.server.aws.deployment import Deployment
from agent_recall.server.aws.work import issue_owner_token
from agent_recall.server.options import PREFIX
from benchmarks import harness, speed
from benchmarks.emulated import deploy, on_moto
from layers import build

ROUNDS = 31
#: Each function with its baseline, of which it may take 1.5 times.
BASELINES = {"hooks": "boto3, aws_lambda_powertools", "api": "fastapi, mangum, boto3"}
_FIELDS = ("function_name", "memory_limit_in_mb", "invoked_function_arn", "aws_request_id")
_CONTEXT = f"type('Context', (), dict.fromkeys({_FIELDS}, ''))"


def milliseconds(statement: str, variables: dict[str, str] | None = None, before: str = "pass") -> float:
    layer = build.layer("arm64" if platform.machine() == "aarch64" else "x86_64")
    program = (
        f"import sys, time; sys.path[:0] = sys.argv[1:]; {before}; started = time.perf_counter(); "
        f"{statement}; print(time.perf_counter() - started)"
    )
    command = [str(build.interpreter()), "-I", "-S", "-c", program, str(build.code()), str(layer / "python")]
    return 1000 * float(subprocess.check_output(command, env=variables or {}).split()[-1])


def measure_imports() -> None:
    for function, baseline in BASELINES.items():
        statements = (f"import functions.{function}", f"import {baseline}")
        pairs = [tuple(map(milliseconds, statements)) for _ in range(ROUNDS)]
        ours, theirs = (median(column) for column in zip(*pairs, strict=True))
        ratio = median(first / second for first, second in pairs)
        print(f"import {function}: {ours:.0f} ms; {baseline}: {theirs:.0f} ms; ratio {ratio:.2f}")


def fill_pack(deployment: Deployment, count: int) -> None:
    """Only the pack: moto is too slow to store so many memories."""
    owner, chance = deployment.services[AccountService].owner().user_id, random.Random(1)
    seeds = [row["content"] for row in harness.read_lines(harness.CODING_SET / "memories.jsonl")]
    vectors = [unit([chance.gauss(0, 1) for _ in range(512)]) for _ in range(count)]
    entries = (
        Entry(Ref(owner, "memory", str(number)), str(row["content"]), frozenset(["project:personal"]), number)
        for number, row in enumerate(speed.memories(seeds, count))
    )
    packed = {e.ref.document_id: Packed.of(e.document(v)) for e, v in zip(entries, vectors, strict=True)}
    item = Item(Key(f"PACKS#{owner}/memory", "project:personal"))
    BundleStore(deployment.table, deployment.work).write(item, Bundle(packed))


def measure_answers(deployment: Deployment, aws: dict[str, str]) -> None:
    token = issue_owner_token(deployment, {"name": "bench"}, None)["secret"]
    settings = {PREFIX + name.upper(): str(value) for name, value in deployment.settings if value is not None}

    def measure(title: str, route: str, **body: str) -> None:
        function = "hooks" if route.startswith("hooks/") else "api"
        event = {
            "version": "2.0",
            "rawPath": f"/api/{route}",
            "headers": {
                "authorization": f"Bearer {token}",
                "host": "localhost",
                "content-type": "application/json",
            },
            "requestContext": {
                "domainName": "localhost",
                "http": {"method": "POST", "path": f"/api/{route}", "sourceIp": "127.0.0.1"},
            },
            "body": json.dumps(body),
        }
        ask = f"from functions.{function} import handler; "
        ask += f"assert handler({event!r}, {_CONTEXT})['statusCode'] < 300"
        cold, warm = (
            median(milliseconds(ask, aws | settings, before) for _ in range(5)) for before in ("pass", ask)
        )
        print(f"{title}: {cold:.0f} ms from a cold start, {warm:.0f} ms warm")

    measure("an event", "hooks/events", eventId="e1", hook="Stop", content="An answer.")
    measure("api: a tool", "mcp/tools/call", name="memory_stats")
    measure("api: a route that loads all others", "tokens", name="another")
    for count in (200, MOST_DOCUMENTS):
        fill_pack(deployment, count)
        measure(
            f"context by keyword, {count} memories", "hooks/context", query="Why do label prints time out?"
        )


def main() -> None:
    if build.interpreter() is None:
        raise SystemExit(1)
    measure_imports()
    with on_moto() as aws:
        measure_answers(deploy(), aws)


if __name__ == "__main__":
    main()
