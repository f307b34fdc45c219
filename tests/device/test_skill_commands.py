"""The `skills` commands, on devices that share a server."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.skill_folders import files_in, listening, main_text, write_skill, write_zip
from tests.support.skills import AIM, COMMAND, add, work
from tests.support.teams import open_to
from tests.support.tools import eventually
from tests.support.world import local_only, ok


@pytest.fixture
def device_of(world, new_device):
    with listening(world) as url:

        def device_of(caller, name):
            device = new_device(name)
            device.variables |= {
                "AGENT_RECALL_URL": url,
                "AGENT_RECALL_TOKEN": world.token(caller.user_id),
            }
            device.skills = lambda *arguments, **options: device.run("skills", *arguments, **options)
            return device

        yield device_of


@pytest.fixture
def desk(device_of, alice):
    return device_of(alice, "desk")


def test_a_skill_added_on_one_device_is_installed_on_a_second(device_of, alice, desk):
    other, folder = device_of(alice, "other"), write_skill(desk.home / "deploy")
    desk.skills("add", "~/deploy")
    assert os.listdir(desk.home) == ["deploy"]

    other.skills("install", "deploy", "--to", "claude-code", "--to", "codex")

    for top in (".claude", ".codex"):
        assert files_in(other.home / top / "skills/deploy") == files_in(folder)
    desk.skills("add", write_skill(folder, body="Use the tunnel."))
    assert other.skills("installed", "--outdated").stdout.count("outdated: the latest is 2") == 2
    other.skills("install", "deploy", "--to", "codex")
    assert files_in(other.home / ".codex/skills/deploy") == files_in(folder)
    assert not (other.home / "was-run").exists()


@local_only
def test_ones_own_skill_with_a_team_skills_name_in_linked_folders_is_left_as_it_was(desk, bob, team):
    open_to(bob, add(bob, "deploy"))
    write_skill(desk.home / ".claude/skills/deploy", body="My own way.")
    (desk.home / ".codex").mkdir()
    (desk.home / ".codex/skills").symlink_to("../.claude/skills")
    before = files_in(desk.home / ".claude"), files_in(desk.home / ".codex")

    told = desk.skills("install", "deploy", "--to", "claude-code,codex", "--to", "pi", fails=True).stdout
    assert told.count("was not installed by Agent Recall") == 2
    assert "shared with Codex" in told
    assert "pi: installed" in told
    assert "left alone" in desk.skills("uninstall", "deploy", "--from", "codex", fails=True).stdout
    desk.skills("uninstall", "deploy")

    assert (files_in(desk.home / ".claude"), files_in(desk.home / ".codex")) == before
    assert os.listdir(desk.home / ".pi/agent/skills") == []


@local_only
def test_a_teammates_copy_gives_way_to_ones_own_skill_only_by_force(desk, bob, team):
    open_to(bob, theirs := add(bob, "deploy"))
    desk.skills("install", "deploy", "--to", "codex")
    before = files_in(place := desk.home / ".codex/skills/deploy")
    desk.skills("add", own := write_skill(desk.home / "deploy"))

    refused = desk.skills("install", "deploy", "--to", "codex", fails=True)
    assert ("another skill" in refused.stdout, theirs["id"] in refused.stderr) == (True, True)
    told = desk.skills("install", "deploy", "--to", "codex", "--force").stdout

    assert files_in(desk.home / told.partition("kept in ")[2].strip()) == before
    assert files_in(place) == files_in(own)
    desk.skills("share", "deploy", "team")
    assert len(ok(bob.get("/api/skills"))["skills"]) == 2
    assert [skill["author"] for skill in desk.json("skills", "list", "--mine")["skills"]] == [None]


@local_only
def test_versions_are_compared_restored_and_exported(desk):
    first = files_in(folder := write_skill(desk.home / ".claude/skills/deploy"))
    assert "not in the library" in desk.skills("local").stdout
    desk.skills("local", "--add")
    write_skill(folder, body="Use the \x1b[2J\x9btunnel.")
    assert "differs from the library" in desk.skills("scan", "deploy", "--source", "claude-code").stdout
    assert "-Use the VPN." in desk.skills("diff", "deploy", "--installed", "claude-code").stdout
    desk.skills("add", folder)

    for command in (["diff", "deploy", "1", "2"], ["show", "deploy"], ["show", "deploy", "--json"]):
        shown = desk.skills(*command).stdout
        assert ("tunnel" in shown, {"\x1b", "\x9b"} & set(shown)) == (True, set())
    assert "version 3" in desk.skills("restore", "deploy", "1").stdout
    assert desk.skills("versions", "deploy").stdout.endswith("restore 1\n")
    assert "touch" in desk.skills("show", "deploy", "--file", "bin/run").stdout
    desk.skills("export", "deploy", "~/fetched")
    assert files_in(desk.home / "fetched/deploy") == first
    assert "exists already" in desk.skills("export", "deploy", "fetched", fails=True).stderr
    desk.skills("export", "deploy")
    assert desk.skills("add", "deploy.zip").stdout.startswith("Unchanged")


@local_only
def test_a_skill_from_elsewhere_follows_only_its_own_versions_unless_told_to(desk, alice):
    add(alice, "deploy")
    archive = write_zip(desk.home / "a.zip", {"SKILL.md": main_text()})

    assert "--replace" in desk.skills("add", archive, fails=True).stderr
    desk.skills("add", archive, "--replace")
    write_zip(archive, {"SKILL.md": main_text(body="Newer.")})
    desk.skills("add", archive)

    shown = ok(alice.get("/api/skills/deploy"))["shown"]
    assert (shown["version"], shown["source"], shown["origin"]) == (3, "archive", str(archive))


@local_only
def test_public_skills_are_discovered_and_added(directory, desk):
    assert "acme/tools/pdf" in desk.skills("discover").stdout
    assert "Files: SKILL.md, fill.py" in desk.skills("discover", "--preview", "acme/tools/pdf").stdout

    assert desk.skills("add", "https://skills.sh/acme/tools/pdf").stdout.startswith("Added pdf")
    assert desk.skills("add", "acme/tools@pdf").stdout.startswith("Unchanged")


@local_only
def test_a_draft_is_extracted_reviewed_and_approved_with_an_edit(world, alice, drafting, desk):
    work(alice, "short", calls=2)
    world.settle()

    with ThreadPoolExecutor(1) as pool:
        extracting = pool.submit(desk.skills, "extract", "short")
        eventually(lambda: world.settle() or extracting.done())

    name = extracting.result().stdout.split()[0]
    assert f"> {AIM}\n  > {COMMAND}" in desk.skills("drafts", name).stdout
    edited = desk.skills("drafts", name, "--markdown").stdout + "Tell the team.\n"
    desk.skills("approve", name, "--file", "-", stdin=edited)
    assert ok(alice.get(f"/api/skills/{name}"))["markdown"] == edited
    desk.skills("reject", name, fails=True)


@local_only
def test_a_draft_whose_name_is_taken_says_how_to_go_on(world, alice, team, drafting, desk):
    work(alice)
    world.settle()
    open_to(alice, add(alice, name := "rotate-certificate"))

    assert "no earlier version" in desk.skills("diff", "Rotate Certificate").stdout
    assert "add --base 1" in desk.skills("approve", name, fails=True).stderr
    assert "its readers will get" in desk.skills("drafts", name).stdout
    assert "version 2" in desk.skills("approve", name, "--base", "1").stdout
