"""Chosen folders, through the real command and hook."""

from datetime import UTC, datetime, timedelta

import anyio
import pytest

from agent_recall import Client
from agent_recall.kernel.ids import new_id
from tests.support.mcp_client import call, over_stdio
from tests.support.remains import holders
from tests.support.transcripts import ClaudeLog, CodexLog


@pytest.fixture
def acme(laptop):
    folder = laptop.repository("acme", "git@example.com:acme/web")
    laptop.run("folder", "mode", "chosen")
    laptop.run("folder", "add", cwd=folder)
    return folder


def say(laptop, folder, text, **options):
    options["session"] = new_id()
    laptop.prompt(text, folder, **options)
    laptop.hook("SessionEnd", folder, **options)
    laptop.settle()


def captured(laptop):
    return [text for text in laptop.stored(origin="hook") if text != "The session ended."][::-1]


def test_only_chosen_folders_are_captured_and_only_from_then_on(laptop, acme):
    other, soon = laptop.repository("other"), datetime.now(UTC) + timedelta(seconds=5)
    (acme / "docs").mkdir()
    ClaudeLog(laptop.home, str(acme)).turn("From before it was chosen.")
    ClaudeLog(laptop.home, str(other), start=soon).turn("From another folder.")
    ClaudeLog(laptop.home, str(acme / "docs"), start=soon).turn("From then on.")

    say(laptop, acme / "docs", "We use Jest.")
    say(laptop, other, "We use Mocha.")
    laptop.run("history", "import")

    assert (captured(laptop), holders(laptop.data, "mocha")) == (["We use Jest."], [])
    (session,) = laptop.client.request("GET", "/api/history/sessions")["sessions"]
    assert (session["title"], session["project"]) == ("From then on.", "acme")
    assert "2 events captured · 1 memory distilled" in laptop.run("folder", "list").stdout
    assert "not captured here" in laptop.run("doctor", cwd=other).stdout


def test_a_chosen_folder_shares_nothing_with_the_rest(laptop, acme):
    laptop.run("folder", "mode", "all")
    clone = laptop.repository("elsewhere/acme", "git@example.com:acme/web")
    personal = laptop.json("remember", "--personal", "--type", "preference", "I prefer the walrus theme.")[
        "memory"
    ]
    say(laptop, clone, "We use the walrus queue.")
    say(laptop, acme, "I prefer the narwhal theme in all projects.")
    (secret,) = laptop.json("list", "--origin", "distilled", cwd=acme)["memories"]

    async def seen_from(folder, foreign):
        async with over_stdio(laptop, folder) as client:
            replies = [
                await call(
                    client, "save", content=f"Saved as personal in {folder.parent.name}.", personal=True
                )
            ]
            replies += [
                await call(client, "get", id=foreign["id"]),
                await call(client, "list"),
                await call(client, "overview"),
            ]
            replies.append(
                await call(client, "recall", query="theme queue", project=foreign["projectId"] or "other")
            )
            return repr(replies) + laptop.hook("SessionStart", folder, session="later")

    laptop.variables["AGENT_RECALL_MCP_PROFILE"] = "agent"
    inside, outside = anyio.run(seen_from, acme, personal), anyio.run(seen_from, clone, secret)

    assert ("narwhal" in inside, "walrus" in inside) == (True, False)
    assert ("narwhal" in outside, "walrus" in outside, "personal in home" in outside) == (False, True, False)
    agent = Client(laptop.settings["url"], laptop.settings["agentToken"])
    assert "narwhal" not in repr([agent.recall("narwhal theme"), laptop.client.context("narwhal theme")])
    assert "narwhal" in laptop.run("recall", "--all", "narwhal").stdout


def test_a_local_clone_is_not_chosen_and_its_agents_have_no_tools(laptop, acme):
    laptop.git(laptop.home, "clone", str(acme), "copy")
    laptop.git(acme, "worktree", "add", "../tree")
    laptop.run("remember", "--personal", "Kept elsewhere.")
    say(laptop, laptop.home / "copy", "We use Mocha.")
    say(laptop, laptop.home / "tree", "We use Jest.")

    async def counted_in(folder):
        async with over_stdio(laptop, folder, "full") as client:
            return await call(client, "stats")

    assert captured(laptop) == ["We use Jest."]
    assert "switched memory off here" in anyio.run(counted_in, laptop.home / "copy")
    assert anyio.run(counted_in, acme)["stats"]["byOrigin"] == {"hook": 2, "distilled": 1, "summary": 1}


def test_pause_agents_relink_and_stop(laptop, acme):
    laptop.run("folder", "pause", "acme")
    say(laptop, acme, "While paused.")
    laptop.run("folder", "resume", cwd=acme)
    laptop.run("folder", "agent", "codex", "off", cwd=acme)
    say(laptop, acme, "To Codex.", client="codex")
    CodexLog(laptop.home, str(acme), start=datetime.now(UTC) - timedelta(milliseconds=1)).turn("To Codex.")
    say(laptop, acme, "We use Jest.")
    moved = acme.rename(laptop.home / "renamed")
    assert "It is not there" in laptop.run("folder", "list").stdout
    laptop.run("folder", "relink", "acme", str(moved))
    assert "We use Jest." in laptop.hook("SessionStart", moved, session="later")
    assert laptop.hook("SessionStart", moved, client="codex") == ""

    laptop.run("folder", "stop", cwd=moved)
    say(laptop, moved, "While stopped.")
    assert "We use Jest." in laptop.run("list", cwd=moved).stdout
    laptop.run("folder", "add", str(moved))
    say(laptop, moved, "Again.")

    assert captured(laptop) == ["We use Jest.", "Again."]
    assert laptop.client.request("GET", "/api/memories/projects")["projects"] == ["acme"]
    assert laptop.json("history", "import")["sessions"] == 0
    assert "There is no agent" in laptop.run("folder", "agent", "nobody", "off", cwd=moved, fails=True).stderr


def test_delete_for_good(laptop, acme):
    say(laptop, acme, "We use zqxwalrus.")
    ClaudeLog(laptop.home, str(acme), start=datetime.now(UTC) + timedelta(seconds=5)).turn("On zqxwalrus.")
    laptop.run("history", "import")
    laptop.run("remember", "--personal", "Kept.")
    assert "--yes" in laptop.run("folder", "delete", "acme", fails=True).stderr

    receipt = laptop.json("folder", "delete", "acme", "--yes")["receipt"]
    laptop.run("history", "import")

    assert (laptop.stored(), holders(laptop.data, "zqxwalrus")) == (["Kept."], [])
    assert "Verified" in laptop.run("receipt", receipt["id"]).stdout
    assert (laptop.json("folder", "list")["folders"], (acme / ".git").exists()) == ([], True)


def test_a_broken_file_stops_capture_and_is_named(laptop, acme):
    (laptop.data / "folders.json").write_text('{"mode": "chosen", "folders": [1]}')

    say(laptop, acme, "We use Jest.")

    assert captured(laptop) == []
    assert "folders.json" in laptop.run("folder", "list", fails=True).stderr


def test_a_work_tree_belongs_to_its_repository_also_within_a_wider_folder(laptop):
    inner = laptop.repository("work/inner")
    laptop.git(inner, "commit", "--allow-empty", "-m", "Start")
    laptop.git(inner, "worktree", "add", "../tree")
    (part := inner.parent / "tree/part").mkdir()
    for folder in (inner.parent, inner, part):
        laptop.run("folder", "add", str(folder))

    homes = [laptop.json("remember", "Tag it.", cwd=f)["memory"]["project"] for f in (part.parent, part)]

    assert homes == ["inner", "part"]
