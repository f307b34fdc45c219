"""Sessions on another computer, through the real ssh and a real sshd on loopback."""

import shlex

from agent_recall.device.sources.shell import ShellMachine
from tests.support.hosts import script
from tests.support.transcripts import ClaudeLog, CodexLog


def test_a_hosts_sessions_are_imported_restored_and_migrated_there(far_home, laptop):
    (folder := far_home / "it's $HOME").mkdir()
    log = ClaudeLog(far_home, folder).turn("About the ibex").tool("Read", {}, "long " * 500_000)
    CodexLog(far_home, folder).turn("About the yak")
    laptop.run("history", "upload", "manual")
    before = sorted(far_home.rglob("*"))

    laptop.run("history", "host", "add", "build")
    assert laptop.json("history", "import")["sessions"] == 2
    log.turn("And the gnu")
    assert laptop.json("history", "import")["messages"] == 2

    assert sorted(far_home.rglob("*")) == before
    (session,) = laptop.json("history", "search", "gnu", "--environment", "ssh:build")["sessions"]
    assert (session["nativeId"], session["project"]) == (log.id, "it's $HOME")
    log.path.unlink()
    command = laptop.json("history", "resume", log.id)["argv"]
    assert command[:4] == ["ssh", "-t", "--", "build"]
    assert shlex.split(shlex.split(command[4])[2]) == [
        "cd",
        "--",
        str(folder),
        "&&",
        "claude",
        "--resume",
        log.id,
    ]
    assert "And the gnu" in log.path.read_text(encoding="utf-8")
    thread = laptop.json("history", "migrate", log.id, "--to", "codex")["nativeId"]
    (rollout,) = far_home.glob(f".codex/sessions/*/*/*/*{thread}.jsonl")
    assert "About the ibex" in rollout.read_text(encoding="utf-8")
    assert not (laptop.home / ".codex").exists()

    laptop.sshd.terminate()
    laptop.sshd.wait()
    ClaudeLog(laptop.home).turn("Still imported")
    done = laptop.json("history", "import")
    assert (done["sessions"], done["outcomes"]["unreachable"]) == (1, 1)
    assert "Connection refused" in done["skipped"][0]["reason"]
    assert "Name a host" in laptop.run("history", "host", "add", "--", "-oProxyCommand=x", fails=True).stderr


def test_wsl_is_read_through_its_own_launcher(device, tmp_path, monkeypatch):
    """A script stands in for `wsl.exe`."""
    log = ClaudeLog(tmp_path / "ubuntu").turn("Hello")
    script(
        device,
        "wsl.exe",
        f'[ "$1 $2 $3" = "--distribution Ubuntu --exec" ] && shift 3 && HOME={tmp_path}/ubuntu exec "$@"',
    )
    monkeypatch.setenv("PATH", device.variables["PATH"])

    with ShellMachine("wsl:Ubuntu") as machine:
        (file,) = machine.files(f"{machine.home}/.claude")
        assert machine.read(file.path) == log.path.read_bytes()
