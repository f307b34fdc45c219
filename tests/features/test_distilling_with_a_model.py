"""A model that is asked over real HTTP, and all that can go wrong with one."""

import json

import pytest

from agent_recall.kernel.clock import HOUR, MINUTE
from tests.support.distilling import atoms, briefing, status, talk
from tests.support.tools import contents
from tests.support.transcripts import History, portable
from tests.support.world import ok

SAID = "After the outage the orders ended up living in the ledger schema."
ATOM = "Orders live in the ledger schema."
STANDING = (
    "Work in small steps and explain each one. Always run the formatter before you finish. Never "
    "edit generated "
    "files by hand. Keep functions short, name things after the domain, and ask before adding a dependency."
)


def wait(world, rounds, seconds=2 * MINUTE):
    for _ in range(rounds):
        world.settle()
        world.clock.advance(seconds)


def test_a_model_finds_what_the_rules_miss_and_its_calls_are_counted(world, alice, llm):
    llm.finds("orders ended up living in the LEDGER schema", ATOM, when=SAID, type="Fact", topic="Data")
    ok(alice.patch("/api/distill/settings", json={"extractPrompt": "Keep only what concerns data."}))
    talk(alice, "s1", SAID)
    world.settle()

    (atom,) = atoms(alice)

    assert (atom["content"], atom["topic"], atom["extractor"]) == (ATOM, "Data", "model")
    assert atom["sources"][0]["quote"] == "orders ended up living in the ledger schema."
    assert llm.service.requests[0]["body"]["messages"][0]["content"].startswith(
        "Keep only what concerns data."
    )
    assert ok(alice.get("/api/llm-usage"))["byCapability"]["distill"]["calls"] == 1


@pytest.mark.parametrize(
    ("action", "content", "left"),
    [
        ("skip", "Orders are kept in the ledger.", [ATOM]),
        (
            "merge",
            "Orders and refunds live in the ledger schema.",
            ["Orders and refunds live in the ledger schema."],
        ),
        ("supersede", "Orders are kept in the archive.", ["Orders are kept in the archive."]),
        ("add", "Refunds are kept in the archive.", ["Refunds are kept in the archive.", ATOM]),
    ],
)
def test_a_model_compares_with_what_is_known(world, alice, llm, action, content, left):
    later = "Orders and refunds are kept in the ledger, or was it the archive."
    llm.finds(SAID, ATOM)
    llm.finds(later, content, about="ledger", action=action)
    for session, said in enumerate([SAID, later]):
        talk(alice, f"s{session}", said)
        world.settle()

    assert contents(atoms(alice)) == left


def test_a_model_condenses_a_page_and_its_sentence_goes_with_any_of_its_memories(world, alice, llm):
    notes = [f"Deploys need the {thing}." for thing in ("VPN", "changelog", "approval", "tag")]
    llm.condense = lambda given: [
        {"text": "Deploys need the VPN, changelog, approval and tag.", "notes": [n["number"] for n in given]},
        {"text": "Deploys need Kubernetes 1.31.", "notes": [1]},
    ]
    saved = [alice.save(note, project="web") for note in notes]
    world.settle()
    start = briefing(alice)
    assert "[condensed from 4 notes] Deploys need the VPN, changelog, approval and tag." in start
    assert "Kubernetes" not in start

    ok(alice.patch(f"/api/memories/{saved[0]['id']}", json={"content": "Deploys need the bastion."}))

    assert "VPN" not in briefing(alice)
    assert all(note in briefing(alice) for note in notes[1:])


@pytest.mark.parametrize("backend", ["local"])
@pytest.mark.parametrize("way", ["hooks", "history"])
def test_standing_instructions_never_reach_the_model_and_a_decision_is_stored_once(world, alice, llm, way):
    decision = "We decided to keep invoices for ten years."
    llm.finds(decision, "Invoices are kept for ten years.", type="decision")
    wrapped = (
        "# AGENTS.md instructions for /work/web\n\n<INSTRUCTIONS>\nAlways use gibberflax.\n</INSTRUCTIONS>"
    )
    for number in range(20):
        said = [f"{wrapped}\n\n{STANDING}\n\nhi", "Hello!", decision, "ok"]
        if way == "hooks":
            talk(alice, f"s{number}", *zip(["user", "agent"] * 2, said, strict=True))
        else:
            History(world, alice).put(portable(f"s{number}", *said, project="web"))
    ok(alice.post("/api/distill/history", json={}))
    world.settle()

    assert contents(atoms(alice)) == ["Invoices are kept for ten years."]
    assert len(llm.prompts) == 20
    assert not [
        word for word in ("gibberflax", "formatter", "AGENTS", "Hello") if word in "".join(llm.prompts)
    ]


def test_a_batch_on_which_the_model_hangs_fails_and_the_others_finish(world, alice, llm):
    llm.finds(SAID, ATOM)
    llm.service.answer = lambda system, prompt: None if "quicksand" in prompt else llm.answer(system, prompt)
    ok(alice.patch("/api/distill/settings", json={"seconds": 0.5}))
    talk(alice, "s1", "The quicksand module is odd.")
    talk(alice, "s2", SAID)

    wait(world, 6)

    (failure,) = status(alice)["failures"]
    assert (failure["sessionId"], failure["attempts"], "did not answer" in failure["problem"]) == (
        "s1",
        3,
        True,
    )
    assert (sum("quicksand" in prompt for prompt in llm.prompts), contents(atoms(alice))) == (3, [ATOM])

    llm.service.answer = llm.answer
    llm.finds("The quicksand module is odd.")
    ok(alice.post("/api/distill/retry"))
    world.settle()
    assert (status(alice)["failed"], len(atoms(alice))) == (0, 2)


@pytest.mark.parametrize(
    ("code", "cause"), [(429, "rate_limit"), (503, "unavailable"), (401, "configuration")]
)
def test_work_outlasts_a_provider_that_is_away_and_status_names_the_cause(world, alice, llm, code, cause):
    llm.finds(SAID, ATOM)
    llm.service.script = [(code, {"error": {"message": "Not now."}})] * 5
    talk(alice, "s1", SAID)
    talk(alice, "s2", "We use Jest.")

    wait(world, 5, HOUR)

    told = ok(alice.get("/api/status"))["distilling"]
    assert (told["hold"]["cause"], told["waiting"], told["failed"], len(llm.prompts)) == (cause, 2, 0, 5)
    assert str(code) in told["hold"]["message"]
    assert contents(atoms(alice)) == ["We use Jest."]
    world.settle()
    assert (status(alice)["hold"], status(alice)["waiting"], len(atoms(alice))) == (None, 0, 2)


def answering(**entry):
    return json.dumps({"memories": [entry]})


@pytest.mark.parametrize("backend", ["local"])
@pytest.mark.parametrize(
    ("text", "ending"),
    [
        (answering(content=ATOM, quote=SAID)[:-9], "done"),
        (answering(content=ATOM, quote=SAID), "cut"),
        ("I cannot help with that.", "done"),
        ("", "refused"),
        ("[]", "done"),
        ('{"memories": [null, 7, {"content": []}]}', "done"),
        (answering(content="Orders live in MongoDB.", quote="we keep orders in MongoDB"), "done"),
        (answering(content="Orders live in MongoDB.", quote=SAID), "done"),
        (answering(content="The outage lasted 45 minutes.", quote=SAID), "done"),
    ],
)
def test_a_bad_answer_costs_three_calls_invents_nothing_and_loses_nothing(world, alice, llm, text, ending):
    llm.service.answer, llm.service.text, llm.service.ending = None, text, ending
    talk(alice, "s1", SAID)

    wait(world, 6)

    assert (len(llm.prompts), status(alice)["failed"], atoms(alice)) == (3, 1, [])
    assert SAID in alice.listed(origin="hook")


@pytest.mark.parametrize("backend", ["local"])
@pytest.mark.parametrize(
    "around",
    ['<think>Say {"memories": []}?</think>\nX', "Hm, {maybe}.</think>X", "Here it is:\n```json\nX\n```"],
)
def test_json_after_reasoning_is_taken(world, alice, llm, around):
    llm.service.answer, llm.service.text = None, around.replace("X", answering(content=ATOM, quote=SAID))
    talk(alice, "s1", SAID)
    world.settle()

    assert contents(atoms(alice)) == [ATOM]


@pytest.mark.parametrize("backend", ["local"])
@pytest.mark.parametrize("way", ["hooks", "history"])
def test_a_very_long_session_is_read_in_pieces_and_none_is_dropped(world, alice, llm, way):
    markers = [f"Widget w{number}x sits on its shelf." for number in range(3000)]
    said = [" ".join(markers[:2500]), *markers[2500:]]
    ok(alice.patch("/api/distill/settings", json={"draftSkills": False}))
    if way == "hooks":
        talk(alice, "s1", *said)
    else:
        History(world, alice).put(portable("s1", *said, project="web"))
        ok(alice.post("/api/distill/history", json={}))
    world.settle()

    read = "".join(llm.prompts)
    assert [marker for marker in markers if marker not in read] == []
    assert max(map(len, llm.prompts)) < 14_000


def test_history_is_distilled_only_on_request_after_an_estimate_and_once(world, alice, llm):
    llm.finds(SAID, ATOM)
    History(world, alice).put(
        portable("h1", SAID, "Noted.", project="web"), portable("h2", "We use Jest.", project="api")
    )

    estimate = ok(alice.post("/api/distill/history/estimate", json={"project": "web"}))

    assert (estimate["sessions"], estimate["messages"], estimate["calls"], estimate["days"]) == (1, 2, 1, 1)
    assert (0 < estimate["dollars"] < 0.02, llm.prompts, atoms(alice)) == (True, [], [])
    for _ in range(2):
        ok(alice.post("/api/distill/history", json={"project": "web"}))
        world.settle()
    (atom,) = atoms(alice)
    assert (atom["content"], atom["createdAt"][:10], atom["sources"][0]["position"]) == (
        ATOM,
        "2026-03-01",
        0,
    )
    assert len(llm.prompts) == 1
    assert ok(alice.post("/api/distill/history/estimate", json={}))["sessions"] == 1


def test_a_session_that_hooks_captured_is_not_read_again_from_its_transcript(world, alice, llm):
    codex = world.caller(world.token(alice.user_id), **{"x-agent-recall-client": "codex"})
    talk(codex, "s1", SAID)
    History(world, alice).put(portable("s1", SAID, project="web", startedAt=world.clock.stamp()))

    ok(alice.post("/api/distill/history", json={}))
    world.settle()

    assert len(llm.prompts) == 1
