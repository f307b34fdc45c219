"""Skills from sessions, with a scripted model."""

import json
import random

import pytest

from agent_recall.features.distill.conversation import Turn
from agent_recall.features.drafting.writing import shortened
from agent_recall.kernel.scope import Checkout
from tests.features.test_moving import move
from tests.support.remains import holders
from tests.support.skills import AIM, COMMAND, DRAFTED, add, drafts, names, text_of, work
from tests.support.teams import open_to
from tests.support.tool_sources import use
from tests.support.transcripts import ClaudeLog, History
from tests.support.world import local_only, ok

EXTRACT, MARK = "/api/skill-extractions", "curl works"


def approve(caller, draft, **fields):
    return caller.post(f"/api/skill-drafts/{draft['id']}/approve", json=fields)


def test_a_finished_session_becomes_a_private_draft_and_after_review_a_skill(
    world, alice, bob, team, drafting
):
    work(alice)
    world.settle()

    (draft,) = drafts(alice)
    assert [(s["saidBy"], s["quote"]) for s in draft["evidence"]] == [("user", AIM), ("tool", COMMAND)]
    assert (drafts(bob), names(alice), use(alice, "list_skills")) == ([], [], "[]")
    for other in (bob, world.owner, world.caller(world.token(alice.user_id, "write"))):
        assert not approve(other, draft).is_success

    skill = ok(approve(alice, draft))["skill"]
    assert (skill["name"], skill["source"], skill["visibility"]) == (
        "rotate-certificate",
        "session",
        "private",
    )
    scout = team.agent(alice, "scout")
    open_to(alice, skill, "agent", agents=["scout"])
    assert MARK in scout.context("The certificate expires tomorrow.")["context"]
    world.go_idle()
    assert (drafts(alice), len(drafting.asked)) == ([], 1)


@local_only
def test_a_session_must_be_long_enough_and_have_ended_or_idled(world, alice, drafting):
    work(alice, "short", calls=9)
    work(alice, "open", ends=False)
    ok(alice.event("UserPromptSubmit", "Remember that staging is slow.", sessionId="open", project="web"))
    world.settle()
    assert drafting.asked == []

    world.go_idle()
    assert [draft["sessionId"] for draft in drafts(alice)] == ["open"]

    work(alice, "open", calls=2)
    ok(alice.patch("/api/distill/settings", json={"draftSkills": False}))
    work(alice, "unwanted")
    world.go_idle()
    assert len(drafting.asked) == 1


def test_an_imported_session_gives_a_new_version_of_a_similar_skill(world, home, alice, bob, team, drafting):
    typed = text_of("rotate-certificate", "Rotate: a certificate.\nlicense: MIT", "By hand.")
    open_to(alice, add(alice, **{"SKILL.md": typed, "notes": "Kept."}))
    ClaudeLog(home).user(AIM).tool("Bash", {"command": COMMAND}, "Renewed.").reply("Done.")
    (history := History(world, alice)).run_import()
    session = {"session": history.sessions()[0]["id"][:8]}

    assert ok(alice.post(EXTRACT, json=session))["status"] in ("waiting", "done")
    world.settle()

    (draft,) = ok(alice.get(EXTRACT, params=session))["drafts"]
    assert drafting.asked[0]["known"][0]["body"] == "By hand."
    assert [source["position"] for source in draft["evidence"]] == [0, 1]
    assert "\n-By hand.\n" in ok(alice.get(f"/api/skill-drafts/{draft['id']}"))["diff"]
    assert MARK not in bob.get("/api/skills/rotate-certificate").text
    ok(approve(alice, draft))
    now = json.loads(use(bob, "get_skill", managedId="rotate-certificate"))
    assert (MARK in now["markdown"], "license: MIT" in now["markdown"], now["files"]) == (
        True,
        True,
        ["notes"],
    )


@local_only
def test_a_draft_overwrites_nothing_that_its_reviewer_did_not_see(world, alice, drafting):
    work(alice)
    world.settle()
    (draft,) = drafts(alice)
    add(alice, "rotate-certificate")
    add(alice, "other")

    assert approve(alice, draft).status_code == 409
    assert approve(alice, draft, markdown=text_of("other", "Mine."), base=1).status_code == 409
    assert "line 1" in approve(alice, draft, markdown="", base=1).text
    assert ok(approve(alice, draft, markdown=text_of("third", "Mine."), base=1))["skill"]["version"] == 1


@local_only
def test_an_agents_session_is_drafted_for_its_owner(world, alice, bob, team, drafting):
    work(team.agent(alice, "scout"))
    world.settle()

    assert ([draft["agent"]["name"] for draft in drafts(alice)], drafts(bob)) == (["scout"], [])
    ok(alice.delete(f"{team.path}/agents/scout"))
    world.settle()
    assert holders(world, MARK) == []


@local_only
@pytest.mark.parametrize(
    ("skills", "status"),
    [
        ([], "done"),
        ([DRAFTED | {"evidence": ["It was never said."]}], "failed"),
        ([7, {"name": "发布", "body": None}], "failed"),
    ],
)
def test_no_draft_without_evidence(world, alice, drafting, skills, status):
    drafting.skills = skills
    work(alice, calls=1)
    ok(alice.post(EXTRACT, json={"session": "s1"}))
    for _ in range(3):
        world.go_idle()

    assert {"status": status, "drafts": []}.items() <= ok(
        alice.get(EXTRACT, params={"session": "s1"})
    ).items()


@local_only
@pytest.mark.parametrize("is_meanwhile", [False, True])
@pytest.mark.parametrize("way", ["session", "project", "turn", "purge"])
def test_forgetting_takes_the_draft_even_while_the_model_reads(world, alice, drafting, way, is_meanwhile):
    def forget():
        turn = next(m for m in ok(alice.get("/api/memories?origin=hook"))["memories"] if m["content"] == AIM)
        bodies = {
            "session": {"sessionId": "s1"},
            "project": {"project": "web"},
            "turn": {"memoryId": turn["id"]},
        }
        ok(
            alice.post("/api/forget", json=bodies[way])
            if way in bodies
            else alice.post("/api/purge", json={"text": AIM})
        )

    drafting.meanwhile = forget if is_meanwhile else None
    work(alice)
    world.settle()
    if not is_meanwhile:
        assert drafts(alice)
        forget()

    assert (len(drafting.asked), drafts(alice)) == (1, [])
    assert way in ("session", "turn") or holders(world, MARK) == []


@local_only
def test_drafts_move_to_another_server(world, new_world, alice, drafting):
    work(alice)
    world.settle()

    assert move(alice, there := new_world("there").owner)["drafts"].verified == 1
    assert drafts(there)[0]["markdown"] == drafts(alice)[0]["markdown"]


def test_a_session_of_any_size_is_cut_to_fit_and_keeps_both_ends():
    chance = random.Random(11)
    for _ in range(100):
        kinds = chance.choices(["user", "agent", "tool"], k=chance.randint(1, 300))
        texts = ("x" * int(10 ** chance.uniform(0, 4.3)) for _ in kinds)
        turns = [
            Turn(str(n), *said, "", None, None, None, Checkout())
            for n, said in enumerate(zip(kinds, texts, strict=True))
        ]
        limit = chance.choice([2000, 24_000])

        kept = shortened(turns, limit)

        assert sum(len(turn.text) for turn in kept) <= limit
        assert (kept[0].name, kept[-1].name) == ("0", turns[-1].name)


@local_only
def test_a_draft_keeps_its_examples_and_loses_its_secrets(world, alice, drafting):
    example = "Authorization: Bearer YOUR_API_TOKEN"
    drafting.skills = [DRAFTED | {"body": f"{example}\nghp_{'a1B2' * 9}"}]
    work(alice)
    world.settle()

    assert drafts(alice)[0]["markdown"].endswith(f"{example}\n[REDACTED]\n")
