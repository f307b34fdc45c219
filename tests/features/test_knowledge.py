"""What wikis and code graphs have in common."""

import json
import os
import random
import subprocess

import pytest

from agent_recall.device.home import DeviceError
from agent_recall.device.walking import walk
from tests.support.teams import open_to, titles
from tests.support.tools import program
from tests.support.world import local_only, ok

ALL = "/api/knowledge"


def make(caller, name="docs", kind="wiki", **fields):
    return ok(caller.put(ALL, json={"kind": kind, "name": name, **fields}))["knowledge"]


def seen(caller, one):
    return ok(caller.get(f"{ALL}/{one['id']}"))["knowledge"]


def test_a_build_has_a_status_and_fails_if_it_falls_silent(world, alice):
    one = make(alice, project="web")
    assert (one["status"], make(alice, "Docs", project="web")["id"]) == ("queued", one["id"])
    assert len({one["id"], make(alice)["id"], make(alice, kind="code-graph", project="web")["id"]}) == 3

    ok(alice.post(f"{ALL}/{one['id']}/progress", json={"text": "Reading", "done": 1, "total": 4}))
    assert (seen(alice, one)["status"], seen(alice, one)["progress"]["total"]) == ("building", 4)
    world.clock.advance(16 * 60)
    assert "stopped without a word" in seen(alice, one)["reason"]
    ok(alice.post(f"{ALL}/{one['id']}/failure", json={"reason": "The disk is full."}))
    assert {"status": "failed", "reason": "The disk is full."}.items() <= seen(alice, one).items()


@pytest.mark.parametrize("kind", ["wiki", "code-graph"])
def test_they_follow_the_team_rules(world, alice, bob, carol, team, kind):
    one = make(alice, kind=kind, project="web", origin={"source": "/home/alice/zebedee"})
    ok(alice.post(f"{ALL}/{one['id']}/failure", json={"reason": "/home/alice/zebedee is gone."}))
    assert bob.get(f"{ALL}/docs").status_code == 404

    open_to(alice, one)
    assert (seen(bob, one)["author"]["name"], titles(bob), ok(carol.get(ALL))["knowledge"]) == (
        "alice",
        ["docs"],
        [],
    )
    assert "zebedee" not in bob.get(ALL).text
    for other in (bob, world.caller(world.token(alice.user_id, "write"))):
        assert other.delete(f"{ALL}/{one['id']}").status_code == 403

    team.remove(alice)
    assert (ok(bob.get(ALL))["knowledge"], titles(bob)) == ([], [])
    ok(alice.post("/api/forget", json={"project": "web"}))
    assert ok(alice.get(ALL))["knowledge"] == []


@local_only
def test_an_isolated_folders_knowledge_stays_in_it(world, alice, bob, team):
    def at(rights, **more):
        workspace = json.dumps({"name": "vault", "device": "d", "path": "/vault"} | more)
        return world.caller(world.token(alice.user_id, rights), **{"x-agent-recall-workspace": workspace})

    make(at("all", folder="f1"), "inside", project="vault")
    make(alice, "outside")
    open_to(bob, make(bob, "theirs"))

    def names(caller):
        return [one["name"] for one in ok(caller.get(ALL))["knowledge"]]

    assert names(at("write", folder="f1")) == ["inside"]
    assert names(at("write", name="web", path="/web")) == ["outside", "theirs"]


@local_only
def test_the_http_tools_answer_in_their_envelope(world, alice):
    wiki = {"knowledge_id": make(alice)["id"]}
    listed = ok(alice.post("/v3/tools/list", json=wiki))
    search = next(tool for tool in listed["data"]["tools"] if tool["name"] == "search")
    assert (listed["code"], listed["data"]["status"], search["params"]["query"]["required"]) == (
        0,
        "pending",
        True,
    )
    asked = wiki | {"tool_name": "search", "params": {"query": "x"}}
    assert ok(alice.post("/v3/tools/call", json=asked))["data"]["results"] == []

    for caller, body, status in (
        (world.caller(), asked, 401),
        (alice, wiki, 400),
        (alice, asked | {"params": {}}, 400),
        (alice, asked | {"tool_name": "write"}, 403),
        (alice, asked | {"knowledge_id": "wiki-00000000"}, 404),
    ):
        reply = caller.post("/v3/tools/call", json=body)
        assert (reply.status_code, reply.json()["code"], reply.json()["data"]) == (status, status, None)


def test_a_walk_ignores_what_git_ignores(tmp_path):
    chance, names = random.Random(12), ["a", "b", "build", "x.log"]
    patterns = [
        "*.log",
        "!x.log",
        "build",
        "build/",
        "/a",
        "a/b",
        "**/b",
        "!b",
        "a/*",
        "!a/b",
        "# a",
        "",
        "b/**",
    ]
    for number in range(25):
        top = tmp_path / str(number)
        subprocess.run([program("git"), "init", "--quiet", top], check=True)
        for _ in range(12):
            folder = top.joinpath(*chance.choices(names[:3], k=chance.randint(0, 3)))
            folder.mkdir(parents=True, exist_ok=True)
            (folder / chance.choice(["f.py", "x.log", "y.log"])).touch()
            if chance.random() < 0.3:
                (folder / ".gitignore").write_bytes("\r\n".join(chance.sample(patterns, 3)).encode())
        listed = ["git", "-C", top, "ls-files", "--others", "--exclude-standard"]
        expected = subprocess.run(listed, capture_output=True, text=True, check=True).stdout.split()

        assert [file.path for file in walk(top, bool, 100)[0]] == sorted(expected), number


def test_a_walk_follows_no_link_and_names_each(tmp_path):
    (top := tmp_path / "top").mkdir()
    (tmp_path / "secret.py").touch()
    (top / "own.py").touch()
    for name, target in {"out.py": "../secret.py", "here": ".", "self": "self", "twin.py": "own.py"}.items():
        (top / name).symlink_to(target)
    os.mkfifo(top / "pipe.py")

    found, skipped = walk(top, lambda path: path.endswith(".py"), 1)

    assert [file.path for file in found] == ["own.py"]
    assert {path: cause.split()[-1] for path, cause in skipped} == {
        "here": "loop.", "self": "loop.", "out.py": "folder.", "twin.py": "folder.", "pipe.py": "file."
    }  # fmt: skip
    with pytest.raises(DeviceError, match="over 0 such files"):
        walk(top, bool, 0)
