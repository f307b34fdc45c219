"""Teams through the real command, hook and bridge, on two devices."""

import anyio
import pytest

from agent_recall import Client
from tests.support.mcp_client import call, over_stdio
from tests.support.tools import eventually

VPN, ASKED = "Staging deploys need the Kestrel VPN.", "Which VPN do staging deploys need?"
BOB = "bob@example.com"


@pytest.fixture
def bobs(laptop, new_device):
    """Bob's device. He has joined the team by an invitation."""
    laptop.run("team", "create", "Platform")
    link = laptop.run("user", "invite", BOB, "--team", "platform").stdout.strip()
    url, device = laptop.settings["url"], new_device("bob")
    Client(url, "").request(
        "POST", "/api/auth/join", {"code": link.partition("code=")[2], "password": "long enough"}
    )
    device.run("login", url, "--email", BOB, stdin="long enough")
    return device


def test_a_teams_memory_reaches_another_clone_by_every_way_in_until_one_leaves(laptop, bobs):
    web = laptop.repository("web", "git@example.com:acme/web.git")
    clone = bobs.repository("frontend", "https://example.com/acme/web")
    namesake = bobs.repository("elsewhere/web", "https://example.com/other/web")
    memory = laptop.json("remember", VPN, cwd=web)["memory"]

    async def through_the_bridge():
        async with over_stdio(bobs, clone) as client:
            return str(await call(client, "recall", query=ASKED))

    def given(session):
        texts = [
            bobs.prompt(ASKED, clone, session=session),
            bobs.hook("SessionStart", clone, session=f"{session}b"),
        ]
        texts += [bobs.run("recall", ASKED, cwd=clone).stdout, anyio.run(through_the_bridge)]
        return {(VPN in text, "shared by Owner" in text) for text in texts}

    assert "Owner's · team · version 1" in laptop.run("access", memory["id"], "team").stdout
    assert given("s1") == {(True, True)}
    assert bobs.prompt(ASKED, namesake, session="s2") == ""
    assert VPN in bobs.run("assets").stdout
    assert "bob · asset.read" in laptop.run("audit", "--team", "Platform").stdout

    bobs.run("team", "leave", "platform", "--yes")
    assert given("s3") == {(False, False)}


def test_an_agent_on_a_users_device_takes_none_of_the_users_events(laptop):
    web = laptop.repository("web")
    laptop.run("team", "create", "Platform")
    as_scout = {"AGENT_RECALL_TOKEN": laptop.run("team", "agent", "add", "platform", "scout").stdout.strip()}
    laptop.stop()
    laptop.prompt("We use the walrus queue.", web, session="mine")
    laptop.serve()

    laptop.prompt("We use the heron cache.", web, session="its", variables=as_scout)
    laptop.hook("SessionEnd", web, session="its", variables=as_scout)

    chat = eventually(lambda: laptop.json("team", "agent", "memory", "platform", "scout")["memories"])
    assert ("heron" in str(chat), "walrus" in str(chat)) == (True, False)
    laptop.run("drain")
    assert laptop.stored(origin="hook") == ["We use the walrus queue."]
    assert (
        "chat memory · Owner's · private" in laptop.run("team", "agent", "sees", "platform", "scout").stdout
    )


def test_sharing_with_one_person_and_managing_users(laptop, bobs):
    memory = laptop.json("remember", "--personal", VPN)["memory"]
    laptop.run("share", "send", memory["id"], BOB)
    share = bobs.run("share", "list").stdout.split()[-1]

    bobs.run("share", "accept", share)
    assert VPN in bobs.run("share", "feed").stdout
    laptop.run("share", "withdraw", share)
    assert bobs.stored() == []

    assert (
        "Only a Team Admin"
        in bobs.run("team", "prompt", "platform", "extract", "-", stdin="x", fails=True).stderr
    )
    assert laptop.run("team", "prompt", "platform", "extract", "-", stdin="Billing.").stdout == "Billing.\n"
    assert "/join?code=" in laptop.run("user", "reset", BOB).stdout
    assert f"{BOB} · Member" in laptop.run("team", "show", "platform").stdout
    laptop.run("user", "remove", BOB, "--yes")
    assert BOB not in laptop.run("user", "list").stdout


def test_archiving_keeps_the_readers_and_all_of_them_are_shown(laptop, bobs):
    memory = laptop.json("remember", "--personal", VPN)["memory"]["id"]
    laptop.run("access", memory, "restricted", "--user", BOB)

    laptop.run("access", memory, "--archived")
    assert bobs.stored() == []
    assert "restricted to bob" in laptop.run("access", memory, "--active").stdout
    assert bobs.stored() == [VPN]

    laptop.run("access", memory, "private")
    laptop.run("share", "send", memory, BOB)
    bobs.run("share", "accept", bobs.run("share", "list").stdout.split()[-1])
    assert "team, and shared with bob" in laptop.run("access", memory, "team").stdout
