import json

import pytest

from agent_recall.kernel import skill_folder
from agent_recall.kernel.errors import AppError
from tests.features.test_moving import move
from tests.support.remains import holders
from tests.support.tool_sources import skill, use
from tests.support.world import ok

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


@pytest.mark.parametrize("backend", ["local"], indirect=True)
def test_a_secret_stops_the_upload_and_its_place_is_told(world, alice):
    key = "ghp_" + "a1B2" * 9
    reply = alice.post("/api/skills", json=skill(**{"env.ps1": f"# Set-up\r\n$t = '{key}'".encode("utf-16")}))

    assert "env.ps1, line 2" in reply.text
    assert key not in reply.text
    assert ok(alice.get("/api/skills"))["skills"] == []


@pytest.mark.parametrize("backend", ["local"], indirect=True)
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
