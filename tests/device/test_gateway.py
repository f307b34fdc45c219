"""STDIO sources on the real runner, the commands, and connecting agents to the gateway."""

import json
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import psutil
import pytest

from agent_recall import ApiError, Client
from agent_recall.device import home
from agent_recall.device.runner import enrolment, loop, tool_host
from agent_recall.device.runner.allowance import Allowance
from tests.device.test_connect import BOTH, FILES, read, write
from tests.support.remains import holders
from tests.support.tool_sources import COMMAND, KEY, SOURCES, relay
from tests.support.tools import eventually
from tests.support.transcripts import History
from tests.support.world import ok


def test_a_stdio_source_is_kept_warm_outlives_its_faults_and_ends_with_the_server(laptop):
    def note():
        count, *_, process = relay(agent, "shed/notes%2Fwrite", text="Oil it.").split()
        return int(count), int(process)

    agent = Client(laptop.settings["url"], laptop.settings["agentToken"])
    eventually(lambda: laptop.client.request("GET", "/api/devices")["devices"])
    added = laptop.run("gateway", "add", "shed", "--env", "SHED_KEY", "--", *COMMAND, SHED_KEY=KEY)
    assert "stdio · 7 tools" in added.stdout
    assert laptop.run("gateway", "call", "shed/key").stdout == f"{KEY[::-1]}\n"
    first = note()[1]
    assert note() == (2, first)
    assert len(relay(agent, "shed/picture", size=900_000)) == 1_200_000

    assert relay(agent, "shed/crash").endswith(
        "Its process ended. It last wrote: The key [REDACTED] broke me."
    )
    second = note()[1]
    laptop.client.request("PATCH", f"{SOURCES}/shed", {"timeoutSeconds": 1})
    assert "did not answer in time" in relay(agent, "shed/freeze")
    laptop.client.request("PATCH", f"{SOURCES}/shed", {"timeoutSeconds": 60})
    third = note()[1]
    assert len({first, second, third}) == 3

    missing = laptop.run("gateway", "add", "typo", "--", "no-such-program", fails=True)
    assert "could not be started" in missing.stderr
    laptop.run("gateway", "disable", "shed", "add")
    assert "switched off" in relay(agent, "shed/add", a=1, b=2)
    with pytest.raises(ApiError, match="Only this device's runner"):
        agent.request(
            "POST",
            f"/api/devices/{laptop.client.request('GET', SOURCES)['sources'][0]['device']}/tool-calls",
            {},
        )

    laptop.stop()
    assert not any(map(psutil.pid_exists, (first, second, third)))
    assert holders(laptop.data, KEY) == holders(laptop.data, "Oil it.") == []


@pytest.mark.parametrize("backend", ["aws"], indirect=True)
def test_a_deployment_reaches_a_runner_within_what_its_device_allows(world, alice, monkeypatch):
    @cache
    def client(url, token, timeout):
        return History(world, world.caller(token))

    server, stop = enrolment.Server("http://127.0.0.1", world.token(alice.user_id), False), threading.Event()
    for module in (enrolment, loop, tool_host):
        monkeypatch.setattr(module, "Client", client)
    monkeypatch.setattr(loop, "_NEAR_SECONDS", 0.2)
    monkeypatch.setattr(tool_host, "_WAIT_SECONDS", 0.5)

    def refreshed():
        return ok(alice.post(f"{SOURCES}/shed/refresh"))["source"]["error"]

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(loop.Runner({}, []).run, stop, lambda: server)
        try:
            eventually(lambda: ok(alice.get("/api/devices"))["devices"])
            draft = {"name": "shed", "command": COMMAND[0], "args": COMMAND[1:], "env": {"SHED_KEY": KEY}}
            assert "runner allow --kind tools" in ok(alice.post(SOURCES, json=draft))["source"]["error"]
            Allowance.of(server).change(["tools"], [], allow=True)
            eventually(lambda: ok(alice.get("/api/devices"))["devices"][0]["kinds"])
            assert "runner allow --folder" in refreshed()
            Allowance.of(server).change([], ["~"], allow=True)
            assert refreshed() is None

            assert relay(alice, "shed/key") == KEY[::-1]
            process = int(relay(alice, "shed/notes%2Fwrite", text="Oil it.").split()[-1])
            assert holders(world, KEY) == []
            ok(alice.patch(f"{SOURCES}/shed", json={"enabled": False}))
            eventually(lambda: not psutil.pid_exists(process))
        finally:
            stop.set()
    running.result()
    assert refreshed() == f"{home.device_id()} is offline. Start its runner there: agent-recall runner"


def test_skills_are_added_from_a_folder_that_holds_no_secret_and_no_way_out(laptop):
    (folder := laptop.home / "deploy" / ".git").mkdir(parents=True)
    (folder / "config").write_text("Not a part of it.")
    (folder := folder.parent).joinpath("SKILL.md").write_text(
        "---\ndescription: Use when: shipping\n---\nGo."
    )
    (script := folder / "run.sh").write_text("#!/bin/sh\nexport API_TOKEN=a1b2c3d4e5f6\n")
    script.chmod(0o755)
    assert "run.sh, line 2" in laptop.run("skills", "add", folder, fails=True).stderr
    script.write_text("#!/bin/sh\n")
    (folder / "out").symlink_to(laptop.data / "device.json")
    assert "is a link" in laptop.run("skills", "add", folder, fails=True).stderr
    (folder / "out").unlink()

    assert laptop.run("skills", "add", ".", cwd=folder).stdout == "Added deploy · version 1 · 2 files\n"

    assert "Use when: shipping" in laptop.run("skills", "list").stdout
    assert laptop.client.request("GET", "/api/skills/deploy/versions/1")["files"][1]["executable"]
    laptop.run("skills", "remove", "deploy", "--yes")
    assert laptop.client.request("GET", "/api/skills")["skills"] == []


def test_connecting_records_the_trust_and_disconnecting_removes_both(device):
    device.variables["PATH"] = str(device.home)
    write(device, FILES)
    device.run("connect", *BOTH)
    plain = read(device)
    assert "you trust its tools" in device.run("connect", "codex", "--gateway", fails=True).stderr

    assert device.run("connect", *BOTH, "--gateway").stdout.count("now trusts the gateway's tools") == 2

    files = read(device)
    assert '"mcp__agent-recall-gateway"' in files[".claude/settings.json"]
    entry = tomllib.loads(files[".codex/config.toml"])["mcp_servers"]["agent-recall-gateway"]
    assert entry["default_tools_approval_mode"] == "approve"
    assert files[".codex/hooks.json"] == plain[".codex/hooks.json"]
    device.run("disconnect", "--gateway", "--yes")
    assert read(device) == plain
    device.run("connect", *BOTH, "--gateway")
    device.run("disconnect", "--yes")
    assert read(device) == FILES


def test_start_up_repairs_what_was_chosen_and_not_what_was_removed(device):
    device.variables["PATH"] = str(device.home)
    device.run("connect", *BOTH, "--gateway")
    files = read(device)
    claude = json.loads(files[".claude.json"])
    del claude["mcpServers"]["agent-recall-gateway"]
    memory, name, gateway = files[".codex/config.toml"].partition("agent-recall-gateway")
    untrusted = gateway.replace('"approve"', '"prompt"')
    moved = untrusted.replace(str(device.data), "/gone")
    write(device, {".claude.json": json.dumps(claude), ".codex/config.toml": memory + name + moved})

    device.serve()

    assert json.loads(read(device)[".claude.json"]) == claude
    assert read(device)[".codex/config.toml"] == memory + name + untrusted
