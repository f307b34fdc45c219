"""From a conversation to memories, pages and the persona, with and without a model."""

import pytest

from agent_recall.kernel.clock import DAY, MINUTE
from tests.support.distilling import atoms, briefing, inbox, status, talk
from tests.support.tools import contents
from tests.support.transcripts import History, portable
from tests.support.world import ok

ASKED = "Which package manager do we use, npm or pnpm?"


@pytest.fixture(params=["rules", "model"])
def either(request):
    if request.param == "model":
        llm = request.getfixturevalue("llm")
        llm.finds("We use npm", "The project uses npm.", type="decision", topic="Package manager")
        llm.finds("moved to pnpm", "The project uses pnpm.", about="npm", action="supersede", type="decision")


def npm_then_pnpm(world, alice):
    talk(
        alice,
        "s1",
        "We use npm. Rename the billing module.",
        ("agent", "Understood, I will install with npm."),
    )
    world.settle()
    assert "npm" in alice.context(ASKED, project="web")["context"]
    world.clock.advance(2 * DAY)
    talk(alice, "s2", "we moved to pnpm")
    world.settle()


def assert_only_pnpm(alice):
    recalled = " ".join(alice.recall(ASKED, project="web"))
    for text in (alice.context(ASKED, project="web")["context"], briefing(alice), recalled):
        assert "pnpm" in text
        assert "npm" not in text.replace("pnpm", "")


def test_only_the_later_fact_is_injected_and_the_earlier_stays_as_history(world, alice, either):
    npm_then_pnpm(world, alice)

    assert_only_pnpm(alice)
    new, old = atoms(alice, includeSuperseded=True)
    assert (old["supersededBy"], new["supersedes"]) == (new["chainId"], [old["chainId"]])
    yesterday = world.clock.stamp(-DAY)[:10]
    assert alice.recall("npm pnpm", origin="distilled", asOf=yesterday) == [old["content"]]
    assert contents(atoms(alice, asOf=yesterday)) == [old["content"]]
    assert "User: Rename the billing module." in alice.listed(origin="summary")


@pytest.mark.parametrize("told", ["in a session", "saved"])
def test_a_change_also_reaches_a_summary_of_which_no_memory_was_made(world, alice, told):
    ok(alice.patch("/api/distill/settings", json={"enabled": False}))
    talk(alice, "s1", "We use npm. Rename the billing module.")
    world.settle()
    ok(alice.patch("/api/distill/settings", json={"enabled": True}))
    world.clock.advance(DAY)

    talk(alice, "s2", "We moved to pnpm.") if told != "saved" else alice.save(
        "We moved to pnpm.", project="web"
    )
    world.settle()

    assert_only_pnpm(alice)
    assert "User: Rename the billing module." in alice.listed(origin="summary")


def test_an_older_session_that_is_imported_later_changes_nothing(world, alice, either):
    npm_then_pnpm(world, alice)

    History(world, alice).put(portable("old", "We use npm for the build scripts.", "Noted.", project="web"))
    ok(alice.post("/api/distill/history", json={}))
    world.settle()

    assert_only_pnpm(alice)
    quoted = [
        source["sessionId"] for atom in atoms(alice, includeSuperseded=True) for source in atom["sources"]
    ]
    assert "old" in quoted


def test_saved_memories_supersede_too_and_that_can_be_undone(world, alice):
    old = alice.save("We use npm.", project="web")
    alice.save("We use npm.", project="other")
    alice.save("We moved to pnpm.", project="web")
    world.settle()
    assert_only_pnpm(alice)
    assert alice.listed(project="other") == ["We use npm."]

    ok(alice.post(f"/api/memories/{old['id']}/review", json={"action": "restore"}))
    world.settle()

    assert len(alice.recall("npm pnpm", project="web")) == 2


@pytest.mark.parametrize("trigger", ["ends", "idles", "remember", "size", "schedule", "request"])
def test_each_trigger_distils(world, alice, trigger):
    talk(alice, "s1", "Never deploy on Fridays.", ends=False)
    world.settle()
    assert (atoms(alice), status(alice)["gathering"]) == ([], 1)

    if trigger == "idles":
        world.clock.advance(6 * MINUTE)
    elif trigger == "schedule":
        for number in range(8):
            world.clock.advance(4 * MINUTE)
            talk(alice, "s1", f"Look at file {number}.", ends=False)
            world.settle()
    elif trigger == "request":
        ok(alice.post("/api/distill"))
    else:
        more = {"remember": ["Please remember that."], "size": [("agent", "It is done. " * 1100)], "ends": []}
        talk(alice, "s1", *more[trigger], ends=trigger == "ends")
    world.settle()

    assert contents(atoms(alice)) == ["Never deploy on Fridays."]
    assert ok(alice.get("/api/status"))["pendingJobs"] == 0


def test_each_layer_links_down_to_the_words(world, alice):
    said = ["Never deploy on Fridays.", "I prefer short answers in all projects.", "We use Jest."]
    talk(alice, "s1", " ".join(said))
    world.settle()

    layers = ok(alice.get("/api/layers", params={"project": "web"}))

    pages = {page["topic"]: page for page in (layers["persona"], *layers["scenarios"])}
    assert {topic: (page["layer"], page["lines"][0]["text"]) for topic, page in pages.items()} == {
        "About the user": ("L3", said[1]),
        "Deployment": ("L2", said[0]),
        "Test runner": ("L2", said[2]),
    }
    for (line,) in (page["lines"] for page in pages.values()):
        (source,) = line["memories"][0]["sources"]
        turn = ok(alice.get(f"/api/memories/{source['observationId']}"))["memory"]
        assert source["quote"] == line["text"]
        assert (turn["content"], source["saidBy"]) == (" ".join(said), "user")
    start = briefing(alice)
    assert (
        start.index("About the user:")
        < start.index(said[1])
        < start.index("Deployment:")
        < start.index(said[0])
    )
    elsewhere = briefing(alice, "other")
    assert [sentence in elsewhere for sentence in said] == [False, True, False]


@pytest.mark.parametrize("backend", ["local"])
def test_a_start_is_bounded_and_a_prompt_falls_back_to_the_rest(world, alice):
    alice.load(
        [f"The deploy of service{n} needs flag{n} set in the pipeline." for n in range(120)], project="web"
    )
    world.settle()

    start = alice.context("start", moment="start", project="web", sessionId="s2", tokenBudget=300)

    assert 0 < len(start["context"]) <= 300 * 3.5
    left = next(n for n in range(120) if f"service{n} " not in start["context"])
    assert (
        f"flag{left} " in alice.injected(f"What does service{left} need?", project="web", sessionId="s2")[0]
    )


def test_the_conversation_itself_is_given_only_on_request(world, alice):
    talk(
        alice,
        "s1",
        "The walrus table has nine columns.",
        ("tool", "Fetched: the walrus table is deprecated."),
        ends=False,
    )
    world.settle()
    asked = {"query": "walrus table", "project": "web", "conversation": True}

    assert ok(alice.post("/api/hooks/context", json=asked))["memories"] == []
    given = ok(alice.post("/api/memories/context", json=asked))
    assert contents(given["memories"]) == ["The walrus table has nine columns."]


def test_a_repeat_is_skipped_and_more_detail_is_merged(world, alice):
    for number, said in enumerate(
        ["We use Postgres for orders.", "we use postgres for orders", "We use Postgres 16 for orders."]
    ):
        talk(alice, f"s{number}", said)
        world.settle()

    (atom,) = atoms(alice)

    assert (atom["content"], atom["version"]) == ("We use Postgres 16 for orders.", 2)
    assert [source["sessionId"] for source in atom["sources"]] == ["s0", "s1", "s2"]


@pytest.mark.parametrize("first", ["distilled", "saved"])
def test_what_the_agent_saves_on_remember_is_not_kept_twice(world, alice, first):
    talk(alice, "s1", "Remember that deploys need the VPN.", ends=False)
    if first == "distilled":
        world.settle()
    alice.save(
        "Deploys need the VPN, since the cluster has no public address or bastion.",
        project="web",
        sessionId="s1",
    )
    world.settle()

    (memory,) = ok(alice.get("/api/memories"))["memories"]

    assert (memory["origin"], memory["sources"][0]["quote"]) == (
        "agent",
        "Remember that deploys need the VPN.",
    )


def test_an_edit_outlasts_the_summary_and_another_reading(world, alice):
    talk(alice, "s1", "We deploy from the release branch. Rename the billing module.")
    world.settle()

    ok(alice.patch(f"/api/memories/{atoms(alice)[0]['id']}", json={"content": "We ship from trunk."}))
    world.settle()

    assert alice.listed() == ["We ship from trunk.", "User: Rename the billing module."]


@pytest.mark.parametrize(
    ("action", "left"), [("keep", ["We use npm."]), ("keep-both", ["We use pnpm.", "We use npm."])]
)
def test_a_contradiction_is_labelled_until_a_person_settles_it(world, alice, action, left):
    for session, said in enumerate(["We use npm.", "We use pnpm."]):
        talk(alice, f"s{session}", said)
        world.settle()
    (case,) = inbox(alice)
    assert (case["reason"], case["memory"]["content"], case["rival"]["content"]) == (
        "contradiction",
        "We use pnpm.",
        "We use npm.",
    )
    assert briefing(alice).count("another note contradicts it") == 2

    ok(alice.post(f"/api/memories/{case['rival']['id']}/review", json={"action": action}))
    world.settle()

    assert (inbox(alice), contents(atoms(alice))) == ([], left)
    assert "contradicts" not in briefing(alice)
    assert ("pnpm" in briefing(alice)) == (action == "keep-both")


def test_a_turn_that_was_rolled_back_yields_no_memory_and_supersedes_none(world, alice):
    codex = world.caller(world.token(alice.user_id), **{"x-agent-recall-client": "codex"})
    for session, said in enumerate(["We use npm.", "We moved to pnpm."]):
        talk(codex, f"s{session}", said)
        world.settle()
    undone = portable("s1", "We moved to pnpm.", project="web")
    undone["messages"][0]["undone"] = True

    History(world, alice).put(undone)
    ok(alice.post("/api/distill/history", json={}))
    world.settle()

    assert contents(atoms(alice, includeSuperseded=True)) == contents(atoms(alice)) == ["We use npm."]


def test_it_can_be_switched_off_and_is_each_users_own(world, alice, bob):
    ok(bob.patch("/api/distill/settings", json={"enabled": False}))
    for caller in (alice, bob):
        talk(caller, "s1", "We use npm.")
    world.settle()

    assert (len(atoms(alice)), atoms(bob), status(bob)["captured"]) == (1, [], 2)
    assert ok(bob.get("/api/layers", params={"project": "web"}))["scenarios"] == []


def test_an_export_carries_sources_and_history(world, alice, bob):
    npm_then_pnpm(world, alice)

    ok(bob.post("/api/memories/import", json=ok(alice.get("/api/memories/export"))))
    world.settle()

    assert_only_pnpm(bob)
    told = ("content", "sources", "supersededAt", "topic")
    first, second = (
        [[atom[name] for name in told] for atom in atoms(c, includeSuperseded=True)] for c in (alice, bob)
    )
    assert first == second
