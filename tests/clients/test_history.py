"""What the real agents write is imported, and what we write they resume."""

import json
import shutil

import pytest

from tests.support.agents import Agents
from tests.support.fake_model import FakeModel
from tests.support.services import serving

SHELL = {
    "claude": ("Bash", {"command": "echo kestrel"}),
    "codex": ("exec_command", {"cmd": "echo kestrel"}),
    "opencode": ("bash", {"command": "echo kestrel", "description": "Echo"}),
    "pi": ("bash", {"command": "echo kestrel"}),
}
FILES = {"claude": ".claude/projects", "codex": ".codex", "opencode": ".local/share/opencode", "pi": ".pi"}


@pytest.fixture
def agents(laptop):
    laptop.run("history", "upload", "manual")
    with serving(FakeModel()) as fake:
        yield Agents(laptop, fake)


@pytest.fixture
def api(device):
    """So deep that Claude Code shortens its name, and no deeper, since pi does not."""
    return device.repository(f"{'x' * (205 - len(str(device.home)))}/api", "git@example.com:a/api.git")


@pytest.mark.parametrize("agent", SHELL)
def test_a_real_session_and_its_fork_are_imported_and_resume_after_a_restore(laptop, agents, api, agent):
    tool, arguments = SHELL[agent]
    allow = ["--allowedTools", "Bash"] * (agent == "claude")
    agents.run(agent, api, "Heron?", *allow, tool=tool, args=arguments, reply="A grey bird.")
    original = agents.session
    agents.run(agent, api, "Egret?", fork=original, reply="A white bird.")
    fork = agents.session
    laptop.run("history", "enable", "opencode", "pi")

    assert laptop.json("history", "import")["skipped"] == []

    sessions = {session["nativeId"]: session for session in laptop.json("history", "list")["sessions"]}
    assert {
        name: (s["project"], s["usage"]["input"], s["usage"]["output"]) for name, s in sessions.items()
    } == {
        original: ("api", 20, 10),
        fork: ("api", 10, 5),
    }
    prompt, call, result, answer = laptop.json("history", "show", original)["messages"]
    assert [(m["role"], m["text"]) for m in (prompt, answer)] == [
        ("user", "Heron?"),
        ("assistant", "A grey bird."),
    ]
    assert (call["callId"], "kestrel" in result["text"]) == (result["callId"], True)
    assert laptop.json("history", "import")["outcomes"] == {"unchanged": 2}

    shutil.rmtree(laptop.home / FILES[agent])
    laptop.run("history", "restore", fork, **agents.variables(agent))
    request = agents.run(agent, api, "Stork?", resume=fork)[-1]

    assert all(said in request for said in ("Heron?", "kestrel", "A grey bird.", "A white bird.", "Stork?"))
    assert laptop.json("history", "import")["conflicts"] == []
    assert laptop.json("usage")["total"]["output"] == 20


@pytest.mark.parametrize(
    ("first", "then"), [("claude", "codex"), ("codex", "claude"), ("pi", "opencode"), ("codex", "pi")]
)
def test_one_agent_carries_on_where_another_stopped(laptop, agents, api, first, then):
    tool, arguments = SHELL[first]
    allow = ["--allowedTools", "Bash"] * (first == "claude")
    agents.run(
        first, api, "Name the service Albatross.", *allow, tool=tool, args=arguments, reply="It is named."
    )
    files = list((laptop.home / FILES[first]).rglob("*.jsonl"))
    before = [path.read_bytes() for path in files]

    handed = laptop.json("continue", "--in", then, cwd=api, **agents.variables(then))
    request = agents.run(then, api, "Its name?", resume=handed["nativeId"])[-1]

    assert agents.session == handed["nativeId"] == handed["argv"][-1]
    places = [
        request.find(said) for said in ("Name the service Albatross.", "kestrel", "It is named.", "Its name?")
    ]
    assert 0 < places[0] < places[1] < places[2] < places[3], json.loads(request)
    assert [path.read_bytes() for path in files] == before
