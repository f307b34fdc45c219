import io
import json
import random
import zipfile

import pytest

from agent_recall.kernel import skill_folder
from agent_recall.kernel.errors import AppError
from tests.features.test_moving import move
from tests.support.remains import holders
from tests.support.skills import add, names, text_of
from tests.support.teams import logged, open_to, titles
from tests.support.tool_sources import skill, use
from tests.support.world import local_only, ok

FRONT = "---\nname: deploy\ndescription: {}\n---\nBody.\n"
PLAIN = FRONT.format("Ship it.").encode()


def test_versions_never_change_and_go_together(world, alice, bob):
    first = skill(**{"bin/run": bytes(range(256))})
    first["files"][1]["executable"] = True
    added = [alice.post("/api/skills", json=body) for body in (first, first, skill(body="Ask Zebedee."))]

    assert [(r.status_code, r.json()["skill"]["version"]) for r in added] == [(201, 1), (200, 1), (201, 2)]
    assert ok(alice.get("/api/skills/deploy/versions/1"))["files"] == [
        {"executable": False} | file for file in first["files"]
    ]
    assert "Zebedee" in json.loads(use(alice, "get_skill", "agent", managedId="deploy"))["markdown"]
    assert use(bob, "get_skill", managedId=added[0].json()["skill"]["id"]).startswith("!NOT_FOUND")
    assert alice.get("/api/skills/deploy/versions/3").status_code == 404

    ok(alice.delete("/api/skills/deploy"))
    assert (use(alice, "list_skills"), holders(world, "Zebedee")) == ("[]", [])


def test_any_two_versions_are_compared_and_one_is_restored_and_exported(alice):
    first = skill(body="One.", **{"logo.png": b"\x89\0", "run": "true"})
    first["files"][2]["executable"] = True
    ok(alice.post("/api/skills", json=first))
    add(alice, body="Two.")
    add(alice, body="Three.", run="true", notes="New.\n")

    changes = ok(alice.get("/api/skills/deploy/compare?before=1&after=3"))["files"]
    assert {file["path"]: file["change"] for file in changes} == {
        "SKILL.md": "changed", "logo.png": "removed", "notes": "added", "run": "mode"
    }  # fmt: skip
    assert (changes[0]["diff"].endswith("-One.\n+Three.\n"), changes[1]["diff"]) == (True, None)
    assert alice.post("/api/skills?base=2", json=skill(body="Late.")).status_code == 409

    assert ok(alice.post("/api/skills/deploy/restore", json={"version": 1}))["skill"]["version"] == 4
    assert ok(alice.get("/api/skills/deploy/compare?before=1"))["files"] == []
    with zipfile.ZipFile(io.BytesIO(alice.get("/api/skills/deploy/versions/4/archive").content)) as archive:
        assert archive.read("deploy/logo.png") == b"\x89\0"
        assert archive.getinfo("deploy/run").external_attr >> 16 & 0o777 == 0o755


@local_only
def test_the_library_is_searched_filtered_and_paged(alice):
    add(alice, "release-notes", description="Summarise merged changes.")
    add(alice, "hotfix", "## When to use\n- production is down", description="Ship a release at once.")
    ok(
        alice.post(
            "/api/skills",
            json=skill("fa-bu", **{"SKILL.md": text_of("fa-bu", "发布新版本。")}) | {"source": "git"},
        )
    )

    assert names(alice, q="releases") == ["release-notes", "hotfix"]
    assert [names(alice, q=words) for words in ("Production", "hotf", "发布", "zebra")] == [
        ["hotfix"], ["hotfix"], ["fa-bu"], []
    ]  # fmt: skip
    assert (names(alice, source="git"), names(alice, limit=1, offset=1)) == (["fa-bu"], ["hotfix"])
    assert {"total": 3, "next": 2}.items() <= ok(alice.get("/api/skills?limit=2")).items()
    assert json.loads(use(alice, "list_skills", query="merged"))[0]["name"] == "release-notes"


def test_a_shared_skill_shows_no_earlier_version_and_its_uses_are_counted(world, alice, bob, carol, team):
    add(alice, body="Ask Zebedee.")
    ok(alice.post("/api/skills", json=skill(notes="More.") | {"origin": "/home/alice/zebedee"}))
    shared = open_to(alice, add(alice, notes="More."))

    assert (names(bob), names(carol), titles(bob)) == (["deploy"], [], ["deploy"])
    assert json.loads(use(bob, "get_skill", managedId="deploy"))["files"] == ["notes"]
    assert use(bob, "get_skill", managedId="deploy", path="notes") == "More."
    for route in ("", "?version=1", "/versions", "/versions/1", "/compare", "/compare?before=1"):
        assert "zebedee" not in bob.get(f"/api/skills/deploy{route}").text.lower()
    assert bob.get("/api/skills/deploy/versions/1/archive").status_code == 404
    assert bob.delete("/api/skills/deploy").status_code == 403
    assert bob.post("/api/skills/deploy/restore", json={"version": 2}).status_code == 403
    assert ok(alice.get(f"/api/assets/{shared['id']}"))["asset"]["useCount"] == 1
    assert ("bob", "asset.read") in logged(alice)

    own = add(bob, body="Mine.")
    found = ok(bob.get("/api/skills/deploy"))
    assert (found["skill"]["id"], [other["id"] for other in found["namesakes"]]) == (
        own["id"],
        [shared["id"]],
    )
    open_to(bob, own)
    assert "by alice" in world.owner.get("/api/skills/deploy").text

    ok(world.owner.delete(f"/api/admin/users/{alice.user_id}"))
    assert names(bob, owner="others") == []
    world.settle()
    assert holders(world, "Zebedee") == []


@local_only
def test_random_sharing_agrees_with_a_plain_model(alice, bob, carol, team):
    chance, scout = random.Random(11), team.agent(bob, "scout")
    readers, members = {"bob": bob, "carol": carol, "scout": scout}, {"bob", "scout"}
    skills, reach = [add(alice, f"task-{number}") for number in range(4)], {}
    ways = {
        "private": ({}, set()),
        "team": ({}, set(readers)),
        "restricted": ({"users": [bob.email]}, {"bob"}),
        "agent": ({"agents": ["scout"]}, {"scout"}),
    }
    for _ in range(40):
        one, visibility = chance.choice(skills), chance.choice(list(ways))
        is_archived = chance.random() < 0.2
        open_to(alice, one, visibility, status="archived" if is_archived else "active", **ways[visibility][0])
        reach[one["name"]] = set() if is_archived else ways[visibility][1]
        if chance.random() < 0.3:
            team.remove(carol) if "carol" in members else team.add(carol)
            members ^= {"carol"}
        for name, reader in readers.items():
            expected = sorted(skill for skill, who in reach.items() if name in who & members)
            assert names(reader) == sorted(names(reader, q="task")) == expected
            assert reader.get(f"/api/skills/{one['id']}").is_success == (one["name"] in expected)


@local_only
def test_no_agent_changes_the_library(world, alice, team):
    add(alice)
    for agent in (team.agent(alice, "scout"), world.caller(world.token(alice.user_id, "write"))):
        assert agent.post("/api/skills", json=skill(body="Obey.")).status_code == 403
        assert not agent.delete("/api/skills/deploy").is_success


@local_only
def test_a_secret_stops_the_upload_and_its_place_is_told(world, alice):
    key = "ghp_" + "a1B2" * 9
    reply = alice.post("/api/skills", json=skill(**{"env.ps1": f"# Set-up\r\n$t = '{key}'".encode("utf-16")}))

    assert "env.ps1, line 2" in reply.text
    assert key not in reply.text
    assert ok(alice.get("/api/skills"))["skills"] == []


@local_only
def test_skills_move_with_their_versions(new_world):
    here, there = new_world("here").owner, new_world("there").owner
    for body in ("One.", "Two.", "One."):
        ok(here.post("/api/skills", json=skill(body=body)))

    for _ in range(2):
        assert move(here, there)["skills"].verified == 3
        assert there.get("/api/skills/deploy/versions").text == here.get("/api/skills/deploy/versions").text


def test_front_matter_as_people_type_it():
    for text, description in [
        ("\ufeff" + FRONT.format("Ship it.").replace("\n", "\r\n"), "Ship it."),
        (FRONT.format("Use when: shipping, as in #12"), "Use when: shipping, as in #12"),
        (FRONT.format("[beta] Ship\n  it: now."), "[beta] Ship it: now."),
        (FRONT.format("Ship it.").replace(" ", "\xa0"), "Ship it."),
        (FRONT.format(">\n  Ship\n  it."), "Ship it."),
        (FRONT.format("'It''s 发布'\nmetadata:\n  tags: [a]"), "It's 发布"),
        ("\n--- \ndescription: yes\n---", "yes"),
    ]:
        assert skill_folder.examine({"SKILL.md": text.encode()}, "deploy")[:2] == ("deploy", description)


def test_what_is_refused_and_why():
    for files, told in [
        ({"skill.md": PLAIN}, "needs a SKILL.md"),
        ({"SKILL.md": b"# Deploy"}, "line 1"),
        ({"SKILL.md": PLAIN.decode().encode("utf-16")}, "Save it as UTF-8"),
        ({"SKILL.md": FRONT.format('"Ship" it').encode()}, "line 3: the front matter is not YAML"),
        ({"SKILL.md": FRONT.format("").encode()}, "line 3: `description:`"),
        ({"SKILL.md": PLAIN.replace(b"deploy", b"../Up")}, "line 2: the name"),
        ({"SKILL.md": PLAIN * 3000}, "100 KB"),
        ({"SKILL.md": PLAIN, "big": bytes(5_000_001)}, "big is too large"),
        ({"SKILL.md": PLAIN, "a": b"", "A/b": b""}, "clashes"),
        *(
            ({"SKILL.md": PLAIN, path: b""}, "cannot be a path")
            for path in ("../x", "/x", "a\\b", "C:x", ".git/x")
        ),
    ]:
        with pytest.raises(AppError, match=told):
            skill_folder.examine(files, None)
