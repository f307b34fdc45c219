"""`connect` for OpenCode, pi, Cursor, Kimi Code and Grok; the skill; and what the plugin's folder holds."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from agent_recall import __version__
from agent_recall.device import launchers
from agent_recall.device.cli.commands import app
from agent_recall.device.clients import CLIENTS
from agent_recall.device.home import DeviceError
from agent_recall.device.skills.folders import read_skill

PLUGIN, SKILL = launchers.installed_plugin(), "skills/agent-recall-init/SKILL.md"
NEW = ["opencode", "pi", "cursor", "kimi", "grok"]
THEIRS = {
    ".cursor/hooks.json": '{\n  // Mine\n  "version": 1,\n  "hooks": {"stop": [{"command": "say"}]}\n}\n',
    ".cursor/mcp.json": '{"mcpServers": {}}',
    ".kimi-code/config.toml": '# Mine\n[[hooks]]\nevent = "Stop"\ncommand = "say"\n\n[ui]\ntheme = "dark"',
    ".kimi-code/mcp.json": '{\n\t"mcpServers": {\n\t\t"other": {"command": "x"}\n\t}\n}\n',
    ".grok/config.toml": '[mcp_servers.other]\ncommand = "x"  # keep\n',
}


def run(*arguments):
    return CliRunner().invoke(app, [*arguments, "--yes"], catch_exceptions=False).output


def tree(home):
    paths = (path for path in home.rglob("*") if ".agent-recall" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize("ending", ["\n", "\r\n", None])
def test_connecting_twice_and_disconnecting_leaves_the_home_as_it_was(home, ending):
    for name, text in THEIRS.items() if ending else ():
        put(home / name, text.replace("\n", ending))
    before = tree(home)

    run("connect", *NEW, "claude-code")
    connected = tree(home)
    run("connect", *NEW, "claude-code")

    assert tree(home) == connected
    for client in map(CLIENTS.get, NEW):
        assert client.hook_commands().keys() >= client.hooks.keys()
        assert client.recorded_name in client.mcp_entry()["args"]
    for folder in (".claude", ".cursor", ".kimi-code", ".grok"):
        assert read_skill(home / folder / SKILL)[0] == "agent-recall-init"
    run("disconnect")
    assert tree(home) == before


def test_kimi_hooks_go_also_after_kimi_has_rewritten_and_extended_the_file(home):
    config = put(home / ".kimi-code/config.toml", 'default_model = "m"')
    run("connect", "kimi")
    assert {key for hook in tomllib.loads(config.read_text())["hooks"] for key in hook} == {
        *("event", "command", "timeout")
    }
    put(config, config.read_text().replace("\n\n", "\n") + "# About colours\n[ui]\n")

    run("disconnect", "kimi")

    assert config.read_text() == 'default_model = "m"\n# About colours\n[ui]\n'


@pytest.mark.parametrize(
    ("client", "name", "text"),
    [
        ("kimi", ".kimi-code/config.toml", "hooks = []\n"),
        ("kimi", ".kimi-code/mcp.json", "{"),
        ("cursor", ".cursor/hooks.json", '{"hooks": []}'),
        ("cursor", ".cursor/mcp.json", '{"mcpServers": 1}'),
        ("grok", ".grok/config.toml", "model = "),
        ("pi", ".pi/agent/extensions/agent-recall.js", "// The user's own\n"),
    ],
)
def test_a_file_that_cannot_be_edited_is_named_and_nothing_changes(home, client, name, text):
    put(home / name, text)
    before = tree(home)

    with pytest.raises(DeviceError, match=re.escape(name)):
        run("connect", client)

    assert tree(home) == before


def test_a_skill_that_the_user_wrote_or_edited_stays(home):
    own = put(home / ".grok" / SKILL, "Mine.\n")
    assert "is your own" in run("connect", "grok", "cursor")
    edited = put(home / ".cursor" / SKILL, (home / ".cursor" / SKILL).read_text().replace("Tell", "Ask"))

    run("disconnect")

    assert own.read_text() == "Mine.\n"
    assert "Ask" in edited.read_text()


def test_a_skill_in_linked_folders_goes_with_the_last_agent(home):
    (home / ".grok/skills").mkdir(parents=True)
    (home / ".cursor").mkdir()
    (home / ".cursor/skills").symlink_to(home / ".grok/skills")
    run("connect", "grok", "cursor")

    run("disconnect", "grok")
    assert (home / ".cursor" / SKILL).exists()
    run("disconnect", "cursor")
    assert list((home / ".grok/skills").iterdir()) == []


def test_the_gateway_is_not_claimed_for_an_agent_that_does_not_get_it():
    assert "Grok did not get the gateway" in run("connect", "grok", "--gateway")
    assert not CLIENTS["grok"].has_gateway()


def test_doctor_makes_the_round_trip_where_a_prompt_is_not_heard_and_knows_a_plugin(laptop):
    run("connect", "grok")
    laptop.raw_hook(b'{"hook_event_name": "SessionEnd", "conversation_id": "c"}', ["cursor", "--plugin"])

    report = laptop.run("doctor").stdout

    assert "ok   grok round trip" in report
    assert "ok   cursor hooks: SessionEnd fired" in report


@pytest.mark.parametrize("name", ["claude-code", "codex", "cursor", "grok", "kimi"])
def test_a_manifest_has_our_version_the_hooks_of_connect_and_only_files_that_exist(name):
    file = "kimi.plugin.json" if name == "kimi" else f".{name.removesuffix('-code')}-plugin/plugin.json"
    manifest = json.loads((PLUGIN / file).read_bytes())
    hooks, servers = (
        json.loads((PLUGIN / manifest[key]).read_bytes())[key] if name != "kimi" else manifest[key]
        for key in ("hooks", "mcpServers")
    )

    assert manifest["version"] == json.loads((PLUGIN / "package.json").read_bytes())["version"] == __version__
    assert [hook["event"] if name == "kimi" else hook for hook in hooks] == list(CLIENTS[name].hooks)
    assert set(re.findall(r'hook\.sh\\?"? ([\w-]+)', json.dumps(hooks))) == {name}
    assert servers["agent-recall"]["args"][-1].endswith(name)
    assert all((PLUGIN / path).is_file() for path in re.findall(r"scripts/[\w.]+", str([hooks, servers])))


def test_a_wheel_is_told_to_carry_the_plugin_where_the_package_looks_first(tmp_path):
    settings = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    ((source, target),) = settings["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"].items()
    assert PLUGIN.match(source)
    (tmp_path / target).mkdir(parents=True)
    copy = put(tmp_path / "agent_recall/device/launchers.py", Path(launchers.__file__).read_text())
    asking = f"import runpy; print(runpy.run_path({str(copy)!r})['installed_plugin']())"

    found = subprocess.run([sys.executable, "-c", asking], capture_output=True, text=True, check=True)

    assert found.stdout.strip() == str(tmp_path / target)
