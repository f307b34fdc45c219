import json

import pytest

from tests.support.skills import add, names
from tests.support.world import local_only, ok

PUBLIC = "/api/public-skills"


@local_only
def test_they_are_ranked_searched_previewed_and_added(world, alice, directory):
    for _ in range(2):
        ranking = ok(alice.get(PUBLIC))
    assert ([one["name"] for one in ranking["skills"]], ranking["hasMore"]) == (
        ["pdf", "ui::react", "climb"],
        True,
    )
    world.clock.advance(15 * 60)
    ok(alice.get(PUBLIC))
    assert ok(alice.get(PUBLIC, params={"q": "a&b"}))["skills"] == []
    assert directory.paths == [*["/api/skills/all-time/0"] * 2, "/api/search?q=a%26b&limit=50"]

    preview = ok(alice.get(f"{PUBLIC}/preview", params={"ref": "https://skills.sh/acme/tools/pdf"}))
    assert (preview["files"], names(alice)) == (["SKILL.md", "fill.py"], [])
    for ref in ("acme/tools@pdf", "acme/tools/pdf", "acme/tools/ui::react"):
        ok(alice.post(f"{PUBLIC}/add", json={"ref": ref}))
    assert names(alice, source="skills.sh") == ["pdf", "react"]
    assert [file["executable"] for file in ok(alice.get("/api/skills/pdf"))["shown"]["files"]] == [
        False,
        True,
    ]


@local_only
def test_one_does_not_take_the_place_of_ones_own_unasked(alice, directory):
    add(alice, "pdf")

    assert alice.post(f"{PUBLIC}/add", json={"ref": "acme/tools/pdf"}).status_code == 409
    assert (
        ok(alice.post(f"{PUBLIC}/add", json={"ref": "acme/tools/pdf", "replace": True}))["skill"]["version"]
        == 2
    )


@local_only
@pytest.mark.parametrize(
    ("ref", "broken", "told"),
    [
        ("evil/tools/climb", None, "cannot be a path"),
        ("acme/../pdf", None, "owner/repository/skill"),
        ("acme/tools/none", None, "git URL"),
        ("acme/tools/pdf", (429, b""), "status 429"),
        ("acme/tools/pdf", (200, b"<html>"), "does not know"),
        ("acme/tools/pdf", (200, b'{"files": [{"path": 1, "contents": null}]}'), "does not know"),
    ],
)
def test_what_cannot_be_added_says_why(alice, directory, ref, broken, told):
    directory.broken = broken

    assert told in alice.post(f"{PUBLIC}/add", json={"ref": ref}).text
    assert names(alice) == []


@local_only
def test_a_model_matches_a_need_which_the_directory_never_hears(alice, directory, llm):
    chosen = [{"ref": "made/up/skill"}, {"ref": "acme/tools/pdf", "reason": "It fills forms."}]
    llm.service.answer = lambda *_: json.dumps({"searches": ["pdf", "acme"], "matches": chosen})

    found = ok(alice.post(f"{PUBLIC}/match", json={"need": "Zebedee's tax forms are tedious."}))

    assert [(one["ref"], one["reason"]) for one in found["skills"]] == [("acme/tools/pdf", "It fills forms.")]
    assert "Zebedee" not in str(directory.paths)


def test_a_server_can_be_kept_from_reaching_it(alice):
    assert "AGENT_RECALL_SKILLS_URL" in alice.get(PUBLIC).text
