"""The real agents, each with our plugin installed its own way, and then by `connect` as well."""

import json
import subprocess
from pathlib import Path

import pytest

from agent_recall.device import launchers
from agent_recall.kernel.transcripts import session_id
from tests.support.agents import Agents
from tests.support.fake_model import FakeModel
from tests.support.services import serving
from tests.support.tools import eventually, program

ROOT, PLUGIN = Path(__file__).parents[2], launchers.installed_plugin()
PREFERENCE = "Release notes are written in the past tense."
DECISION = "We decided that database migrations run through Flyway, never by hand."
TELL, ASK = "Keep this in mind for the release notes.", "How should I run the database migrations?"

INSTALL = {
    "claude": [["plugin", "marketplace", "add", ROOT], ["plugin", "install", "agent-recall@agent-recall"]],
    "codex": [["plugin", "marketplace", "add", ROOT], ["plugin", "add", "agent-recall@agent-recall"]],
    "opencode": [["plugin", "--global", PLUGIN]],
    "pi": [["install", PLUGIN]],
}
#: In place of what a user would approve on the screen.
OPTIONS = {
    "claude": ["--allowedTools", "mcp__plugin_agent-recall_agent-recall"],
    "codex": [
        *("--dangerously-bypass-hook-trust", "-c", "features.plugins=true"),
        *("-c", "mcp_optional_startup_grace_ms=30000", "-c", 'sandbox_mode="danger-full-access"'),
    ],
}
TRANSCRIPTS = {
    "claude": ".claude/projects",
    "codex": ".codex/sessions",
    "opencode": ".local/share/opencode/opencode.db",
    "pi": ".pi/agent/sessions",
}
SHELL = {
    "claude": {"tool": "Bash", "args": {"command": "git log"}},
    "codex": {"tool": "exec_command", "args": {"cmd": "git log"}},
    "opencode": {"tool": "bash", "args": {"command": "git log", "description": "Log"}},
    "pi": {"tool": "bash", "args": {"command": "git log"}},
}


@pytest.fixture
def agents(laptop):
    # An agent that is started from a desktop does not have our programs on its PATH.
    folders = laptop.variables["PATH"].split(":")
    laptop.variables["PATH"] = ":".join(f for f in folders if not Path(f, "agent-recall").exists())
    # With any plugin, OpenCode first waits for npm to fetch its SDK, which ours does not use.
    (opencode := laptop.home / ".config" / "opencode").joinpath("node_modules").mkdir(parents=True)
    fetched = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    (opencode / "package-lock.json").write_text(json.dumps(fetched))
    laptop.client.remember(PREFERENCE)
    with serving(FakeModel()) as fake:
        yield Agents(laptop, fake)


def observed(laptop, agents):
    """All that the latest session's hooks captured, once it has ended."""

    def ended():
        found = laptop.client.request("GET", "/api/memories", origin="hook", sessionId=agents.session)
        return any(memory["hook"] == "SessionEnd" for memory in found["memories"]) and found["memories"]

    # `opencode run` puts its argument in quotes.
    memories = [memory | {"content": memory["content"].strip('"')} for memory in eventually(ended)]
    return sorted(memories, key=lambda memory: memory["hook"])


def imported(laptop, agent):
    laptop.run("history", "import", laptop.home / TRANSCRIPTS[agent])
    return laptop.client.request("GET", "/api/history/sessions")["sessions"]


@pytest.mark.parametrize("agent", INSTALL)
def test_an_agent_saves_and_recalls_through_its_plugin_and_connecting_too_doubles_nothing(
    laptop, agents, agent
):
    api, options = laptop.repository("api"), OPTIONS.get(agent, [])
    name = "claude-code" if agent == "claude" else agent
    for arguments in INSTALL[agent]:
        variables = laptop.variables | agents.variables(agent)
        subprocess.run([program(agent), *arguments], cwd=api, env=variables, check=True, timeout=120)

    alone = agents.run(
        agent, api, TELL, *options, tool="memory_save", args={"content": DECISION}, reply="Noted."
    )

    (saved,) = laptop.client.request("GET", "/api/memories", origin="agent", project="api")["memories"]
    assert (saved["content"], saved["client"]) == (DECISION, name)
    assert alone[-1].count(PREFERENCE) == 1
    assert "agent-recall-init" in alone[-1]
    assert [(m["content"], m["client"]) for m in observed(laptop, agents)] == [
        (content, name) for content in ("The session ended.", "Noted.", TELL)
    ]
    assert json.loads((laptop.data / "state" / f"{name}.json").read_bytes())["plugin"]

    laptop.run("connect", agent, "--yes")
    both = agents.run(agent, api, ASK, *options, reply="Run Flyway.", **SHELL[agent])

    assert both[-1].count(DECISION) == 1
    assert both[-1].count("Notes from earlier sessions") == 1
    assert both[-1].count("Use it unasked") == alone[-1].count("Use it unasked") <= 1
    tool, *rest = observed(laptop, agents)
    assert "git log" in tool["content"]
    assert "Begin" in tool["content"]
    assert [memory["content"] for memory in rest] == ["The session ended.", "Run Flyway.", ASK]
    (listed,) = (s for s in imported(laptop, agent) if s["nativeId"] == agents.session)
    assert listed["id"] == session_id(tool["client"], tool["sessionId"])


@pytest.mark.parametrize("agent", ["opencode", "pi"])
def test_connect_alone_loads_the_plugin_which_lets_nothing_be_forgotten_unasked(laptop, agents, agent):
    laptop.run("connect", agent, "--yes")
    memory = laptop.client.remember(DECISION)
    command = ["--command", "recall"] if agent == "opencode" else []

    requests = agents.run(
        agent, laptop.repository("api"), "Flyway", *command, tool="memory_forget", args={"id": memory["id"]}
    )

    assert DECISION in requests[-1]
    assert "agent-recall-init" in requests[-1]
    assert ("The user typed /recall" in requests[-1]) == bool(command)
    assert "memory_forget" in json.dumps(agents.events[1:])
    assert DECISION in laptop.stored()
    assert observed(laptop, agents)[-1]["content"] == "Flyway"
