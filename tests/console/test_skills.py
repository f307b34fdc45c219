import json

from tests.support.console import HOSTILE, Visitor
from tests.support.skills import DRAFTED, add, names, text_of, work
from tests.support.world import local_only


def test_a_skill_is_written_compared_restored_shared_and_removed(world, visitor, alice, bob, team):
    own = visitor.send("/skills", markdown=text_of("deploy", HOSTILE, HOSTILE).replace("\n", "\r\n")).path
    assert "have a skill named deploy" in visitor.post("/skills", markdown=text_of("deploy", "Other.")).text
    add(alice, body="Second.", **{"a&b.md": HOSTILE})
    visitor.send("/skills", markdown=text_of("deploy", "Third."), skill="deploy", version=2)

    assert HOSTILE in visitor.page(own, file="a&b.md").text
    assert "+description: Third." in visitor.page(f"{own}/versions", before=1).text
    assert "alert(1)" in visitor.send(f"{own}/restore", version=1).text
    assert "1 skill" in visitor.page("/skills", q="deploy").text
    assert visitor.page(f"{own}/edit").values("value", name="version") == ["4"]

    access = visitor.send(own.replace("skills", "assets"), visibility="team", status="active", team=team.id)
    assert own in access.values("href")
    theirs = Visitor(world, "bob").page(own)
    assert ("alice" in theirs.text, f"{own}/edit" in theirs.values("href")) == (True, False)
    assert "No skills yet" in visitor.send(f"{own}/remove").text


@local_only
def test_a_draft_is_asked_for_and_approved_with_changes(world, visitor, alice, drafting):
    drafting.skills = [DRAFTED | {"description": HOSTILE}]
    work(alice, calls=1)
    assert "is reading" in visitor.send("/skill-extractions", session="s1").text
    world.settle()

    review = visitor.page("/skill-extractions", session="s1")
    assert review.path in visitor.page("/skill-drafts").values("href")
    assert "Rotate the staging certificate." in review.text
    assert (
        "Checked." in visitor.send(f"{review.path}/approve", markdown=text_of("tls", "Checked."), base=0).text
    )
    assert "No drafts" in visitor.page("/skill-drafts").text


@local_only
def test_public_skills_are_fetched_only_on_request(visitor, alice, directory, llm):
    directory.files["acme/tools/pdf"]["SKILL.md"] += HOSTILE
    llm.service.answer = lambda *_: json.dumps(
        {"searches": ["pdf"], "matches": [{"ref": "acme/tools/pdf", "reason": HOSTILE}]}
    )
    visitor.page("/public-skills")
    assert directory.paths == []

    assert "7 installs" in visitor.page("/public-skills", page=0).text
    assert HOSTILE in visitor.send("/public-skills/match", need="Forms.").text
    assert "cannot be a path" in visitor.page("/public-skills/preview", ref="evil/tools/climb").text
    assert HOSTILE in visitor.page("/public-skills/preview", ref="acme/tools/pdf").text
    visitor.send("/public-skills/add", ref="acme/tools/pdf")
    assert names(alice) == ["pdf"]
