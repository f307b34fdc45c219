"""Recall among 50 users against recall for one: `python -m benchmarks.teams [FOLDER]`.

Requests alternate between two servers, so that both meet the same machine.
"""

import argparse
import http.client
import json
import os
import random
import re
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from agent_recall import Client
from agent_recall.backends.models.onnx import DEFAULT_MODEL, OnnxEmbedder
from benchmarks import harness
from benchmarks.speed import report

PROJECTS = ("parcels", "billing", "depot", "routing")
TEAM_SIZE = 10
#: Of each user's memories: those of no project, those for their team, and those for two teammates.
PERSONAL, FOR_TEAM, RESTRICTED = 0.1, 0.1, 0.02
#: Users take turns with so many memories. One after the other, each would have a stretch of the index alone.
TURN = 100


class User(NamedTuple):
    email: str
    token: str
    team: int


class Call(NamedTuple):
    route: str
    #: The rest of the body, given a project.
    fields: Callable[[str], dict[str, object]]


CALLS = {
    "recall in a project": Call("/api/memories/recall", lambda project: {"project": project}),
    "recall in all projects": Call("/api/memories/recall", lambda _: {}),
    "the hook's context": Call(
        "/api/hooks/context", lambda project: {"project": project, "sessionId": uuid.uuid4().hex}
    ),
}


def memory(sentences: Sequence[str], number: int, chance: random.Random) -> dict[str, object]:
    """All users draw on the same sentences, so that every query has near matches which it may not see."""
    return {
        "id": f"{chance.getrandbits(128):032x}",
        "content": f"{' '.join(chance.sample(sentences, 2))} See PAR-{number}.",
        "project": None if chance.random() < PERSONAL else chance.choice(PROJECTS),
    }


def enrol(server: harness.Server, count: int) -> list[User]:
    """A single user is in no team."""
    users = []
    for number in range(count):
        email = f"user{number}@example.com"
        users.append(User(email, server.as_new_user(email)["AGENT_RECALL_TOKEN"], number // TEAM_SIZE))
    for team in sorted({user.team for user in users}) if count > 1 else ():
        server.client.request("POST", "/api/teams", {"name": f"team{team}"})
        for user in (user for user in users if user.team == team):
            server.client.request("POST", f"/api/teams/team{team}/members", {"email": user.email})
    return users


def fill(server: harness.Server, users: Sequence[User], sentences: Sequence[str], each: int) -> None:
    started = time.perf_counter()
    clients = {user: Client(server.client.url, user.token, timeout=600) for user in users}
    chances = {user: random.Random(user.email) for user in users}
    for start in range(0, each, TURN):
        for user, client in clients.items():
            chance = chances[user]
            rows = [memory(sentences, number, chance) for number in range(start, min(start + TURN, each))]
            assert client.request("POST", "/api/memories/import", {"memories": rows})["imported"] == len(rows)
            mates = [other.email for other in users if other.team == user.team and other != user]
            changes: list[dict[str, object]] = [{"visibility": "team"}] * round(FOR_TEAM * len(rows))
            for _ in range(round(RESTRICTED * len(rows))):
                changes.append(
                    {"visibility": "restricted", "users": chance.sample(mates, min(2, len(mates)))}
                )
            for row, change in zip(rows, changes if mates else (), strict=False):
                client.request("PUT", f"/api/assets/{row['id']}/access", change)
    for client in clients.values():
        server.settle(client)
        while client.request("GET", "/api/distill")["waiting"]:  # An import is followed by making pages.
            time.sleep(0.5)
    print(f"{len(users)} × {each} memories loaded in {time.perf_counter() - started:.0f} s", flush=True)


class Caller:
    """Asks one server as each of its users in turn."""

    def __init__(self, server: harness.Server, users: Sequence[User]) -> None:
        self._connection = http.client.HTTPConnection(server.client.url.removeprefix("http://"))
        self._process = psutil.Process(server.pid)
        self._worked_before = self._worked()
        self._users = cycle(users)
        self._team_of = {user.email: user.team for user in users}
        self.times: list[float] = []
        self.hits = self.by_teammates = 0

    def ask(self, route: str, body: Mapping[str, object]) -> None:
        user, data = next(self._users), json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {user.token}", "Content-Type": "application/json"}
        started = time.perf_counter()
        self._connection.request("POST", route, data, headers)
        response = self._connection.getresponse()
        text = response.read()
        self.times.append((time.perf_counter() - started) * 1000)
        assert response.status == 200, text
        self._check(user, json.loads(text))

    def work_per_request(self) -> float:
        """The server's processor time in ms, background work included. Waiting for a core is left out."""
        return (self._worked() - self._worked_before) * 1000 / len(self.times)

    def close(self) -> None:
        self._connection.close()

    def _worked(self) -> float:
        times = self._process.cpu_times()
        return float(times.user + times.system)

    def _check(self, user: User, reply: Mapping[str, Any]) -> None:
        # A context names no strategy, but has a notice unless its search was hybrid.
        assert reply.get("strategy", "hybrid") == "hybrid", reply["notice"]
        assert not reply.get("notice"), reply["notice"]
        authors = [hit["author"]["email"] for hit in reply["memories"] if hit.get("author")]
        assert all(self._team_of[author] == user.team for author in authors)
        self.hits += len(reply["memories"])
        self.by_teammates += len(authors)


def compare(name: str, alone: Caller, among: Caller, queries: Sequence[str]) -> None:
    call, chance = CALLS[name], random.Random(1)
    for query in queries:
        body = {"query": query, **call.fields(chance.choice(PROJECTS))}
        for caller in (alone, among):
            caller.ask(call.route, body)
    assert alone.hits
    assert among.by_teammates
    baseline, crowded = report(f"{name}, one user", alone.times), report(f"{name}, teams", among.times)
    print(
        f"  teams / one user: p50 {crowded[0] / baseline[0]:.2f}, p95 {crowded[1] / baseline[1]:.2f}"
        f" (at most 2); {among.by_teammates / among.hits:.0%} of hits are teammates';"
        f" load average {os.getloadavg()[0]:.1f}"
    )
    little, much = alone.work_per_request(), among.work_per_request()
    print(f"  processor time per request: {little:.1f} and {much:.1f} ms, {much / little:.2f}", flush=True)


def measure(
    one: harness.Server, user: User, many: harness.Server, users: Sequence[User], queries: Sequence[str]
) -> None:
    for name in CALLS:
        with closing(Caller(one, [user])) as alone, closing(Caller(many, users)) as among:
            compare(name, alone, among, queries)
    for name, server in (("one user", one), ("teams", many)):
        resident = psutil.Process(server.pid).memory_info().rss
        print(f"server of {name}: {resident / 1e6:.0f} MB resident, {server.peak():.0f} MB at its peak")


def read_set(folder: Path) -> tuple[list[str], list[str]]:
    """Its memories' sentences, and those of its prompts that the model can embed."""
    seeds = (row["content"] for row in harness.read_lines(folder / "memories.jsonl"))
    rows = harness.read_lines(folder / "prompts.jsonl")
    embedder = OnnxEmbedder(DEFAULT_MODEL)
    embedder.load()
    return (
        [part for seed in seeds for part in re.split(harness.SENTENCE_END, seed)],
        [row["prompt"] for row in rows if row["kind"] != "chatter" and embedder.embed([row["prompt"]])[0]],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=harness.CODING_SET)
    parser.add_argument("--users", type=int, default=50)
    parser.add_argument("--memories", type=int, default=2000, help="Of each user")
    parser.add_argument("--rounds", type=int, default=5, help="How often each prompt is asked")
    options = parser.parse_args()
    if options.users < 2 or options.memories < TURN or options.rounds < 1:
        parser.error(f"It takes at least 2 users, {TURN} memories and 1 round.")
    sentences, prompts = read_set(options.folder)
    with (
        harness.server("benchmarks.synthetic_server", BENCHMARK_VECTORS="sentences") as one,
        harness.server("benchmarks.synthetic_server", BENCHMARK_VECTORS="sentences") as many,
    ):
        (user,), users = enrol(one, 1), enrol(many, options.users)
        fill(one, [user], sentences, options.memories)
        fill(many, users, sentences, options.memories)
        measure(one, user, many, users, prompts * options.rounds)


if __name__ == "__main__":
    main()
