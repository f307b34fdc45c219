"""Actions, leases, signals, sentinels, slots and routines."""

import json
import random

import pytest

from agent_recall.kernel.clock import DAY
from tests.support.teams import Team
from tests.support.tools import contents, race
from tests.support.world import local_only, ok


def ready(tools, **asked):
    return [action["title"] for action in tools.frontier(limit=500, **asked)["actions"]]


def values(reply):
    return {entry["key"]: entry["value"] for entry in reply["entries"]}


def test_the_frontier_holds_what_waits_for_nothing_and_nobody_holds(world, alice, tools):
    build = tools.action_create(title="Build", detail="With make.")
    ship = tools.action_create(title="Ship", dependsOn=[build["id"]], priority=9)
    tools.action_create(title="Paint", project="web", priority=1)
    alice.save("Deploys need the VPN.", sessionId="s1")
    assert (build["status"], ship["waitingFor"]) == ("open", [build["id"]])
    assert (ready(tools), ready(tools, project="api")) == (["Build", "Paint"], ["Build"])
    assert contents(tools.frontier()["memories"]) == ["Deploys need the VPN."]
    told = tools.next()
    assert told.startswith(f"Next: Build · {build['id']}\nWith make.")
    assert all(
        words in told for words in (f"waits for {build['id']}", "session: s1", "- Deploys need the VPN.")
    )
    assert "wait for each other" in tools.refusal(
        "action_update", id=build["id"], status="open", dependsOn=ship["id"]
    )

    tools.lease(name=f"action:{build['id']}", ttlSeconds=60, holder="scout")
    assert (ready(tools), "held by scout" in tools.next()) == (["Paint"], True)
    done = tools.action_update(id=build["id"], status="done")
    assert (done["title"], done["detail"], ready(tools)) == ("Build", "With make.", ["Ship", "Paint"])
    tools.action_update(id=ship["id"], status="blocked")
    world.clock.advance(31 * DAY)
    assert [(a["title"], a["waitingFor"]) for a in ok(alice.get("/api/actions"))["actions"]] == [
        ("Ship", []),
        ("Paint", []),
    ]
    assert ready(tools) == ["Paint"]


@local_only
@pytest.mark.parametrize("seed", [1, 2])
def test_the_frontier_agrees_with_a_plain_model(tools, seed):
    chance, needs, done = random.Random(seed), {}, set()

    def reaches(start, goal):
        return start == goal or any(reaches(need, goal) for need in needs[start])

    for step in range(60):
        some = chance.sample(list(needs), min(len(needs), chance.randrange(3)))
        if step < 3 or chance.random() < 0.25:
            needs[tools.action_create(title="A", dependsOn=some)["id"]] = some
            continue
        name, status = chance.choice(list(needs)), chance.choice(["open", "done"])
        is_refused, _ = tools.result("action_update", id=name, status=status, dependsOn=some)
        assert is_refused == any(reaches(need, name) for need in some)
        if not is_refused:
            needs[name], done = some, done - {name} | ({name} if status == "done" else set())
        expected = {name for name in needs if name not in done and set(needs[name]) <= done}
        assert {action["id"] for action in tools.frontier(limit=500)["actions"]} == expected


def test_of_fifty_agents_one_gets_the_lease_and_an_expired_one_can_be_taken(world, tools):
    def winners():
        replies = race(50, lambda number: tools.lease(name="deploy", ttlSeconds=600, holder=f"a{number}"))
        (winner,) = (reply for reply in replies if reply["acquired"])
        assert {r["holder"]["value"]["holder"] for r in replies if r != winner} == {
            winner["entry"]["value"]["holder"]
        }
        assert sum(winner["leaseId"] in str(reply) for reply in replies) == 1
        return winner["leaseId"]

    first = winners()
    world.clock.advance(400)
    assert tools.lease(name="deploy", ttlSeconds=600, leaseId=first)["acquired"]
    world.clock.advance(400)
    assert not tools.lease(name="deploy", ttlSeconds=600)["acquired"]
    world.clock.advance(400)
    second = winners()

    assert "Someone else" in tools.refusal("lease_release", name="deploy", leaseId=first)
    assert not tools.lease(name="deploy", ttlSeconds=600, leaseId=first)["acquired"]
    assert tools.lease_release(name="deploy", leaseId=second) == {"name": "deploy", "released": True}
    assert tools.lease(name="deploy", ttlSeconds=600)["entry"]["value"] == {"holder": "mcp"}


@local_only
def test_a_teams_agents_and_members_compete_for_one_lease(world, connect, alice, bob):
    team, asked = Team(world, "Platform", alice), {"name": "deploy", "ttlSeconds": 60}
    scout, builder = (connect(team.agent(alice, name)) for name in ("scout", "builder"))

    assert [scout.lease(**asked)["acquired"], builder.lease(**asked)["acquired"]] == [True, False]
    assert [connect(alice).lease(**asked, team=name)["acquired"] for name in ("platform", None)] == [
        False,
        True,
    ]
    assert "no team" in connect(bob).refusal("lease", **asked, team=team.id)


def test_signals_reach_their_readers_and_fire_sentinels_that_actions_wait_for(tools):
    build = tools.action_create(title="Build")
    for name, condition in (
        ("built", f"action:{build['id']}"),
        ("green", "signal:ci"),
        ("calm", "No alarm rings"),
    ):
        assert tools.sentinel_create(name=name, condition=condition)["entry"]["value"]["fires"] == []
        tools.action_create(title=f"After {name}", dependsOn=[f"sentinel:{name}"])
    assert (ready(tools), tools.signal_read(name="ci")) == (["Build"], {"entry": None})

    tools.signal_send(name="ci", data={"run": 1})
    tools.signal_send(name="ci", data="for you", to="scout")
    tools.action_update(id=build["id"], status="done")
    assert ready(tools) == ["After built", "After green"]
    (fire,) = tools.sentinel_trigger(name="calm", note="Checked.")["entry"]["value"]["fires"]
    assert (fire["note"], len(ready(tools))) == ("Checked.", 3)
    assert tools.sentinel_create(name="calm", condition="No alarm rings")["entry"]["value"]["fires"] == [fire]
    assert "Create it first" in tools.refusal("sentinel_trigger", name="other")

    def read(**asked):
        return [signal["data"] for signal in tools.signal_read(name="ci", **asked)["entry"]["value"]]

    assert read() == read(to="scout") == [{"run": 1}, "for you"]
    assert (read(to="builder", consume=True), read()) == ([{"run": 1}], ["for you"])
    assert list(values(tools.signal_read())) == ["ci"]


def test_slots_profile_and_checkpoints_keep_any_json(alice, tools):
    value = {"big": 10**30, "part": 0.1, "none": None, "字": ["", False]}
    made = tools.slot_create(name="plan", value=value)["entry"]
    assert tools.slot_get(name="plan")["entry"] == made == ok(alice.get("/api/kv/slots/plan"))["entry"]
    assert (made["value"], "array" in tools.refusal("slot_append", name="plan", value=1)) == (value, True)
    assert tools.slot_replace(name="plan", value=[0])["entry"]["createdAt"] == made["createdAt"]
    race(8, lambda number: tools.slot_append(name="plan", value=number + 1))
    assert sorted(values(tools.slot_list())["plan"]) == list(range(9))
    assert [tools.slot_delete(name="plan")["deleted"] for _ in range(2)] == [True, False]
    assert "NOT_FOUND" in tools.refusal("slot_get", name="plan")

    tools.profile(key="editor", value="vim")
    assert (tools.profile(key="editor")["entry"]["value"], values(tools.profile())) == (
        "vim",
        {"editor": "vim"},
    )
    for step in (1, 2):
        tools.checkpoint(name="port", state={"step": step, "password": "hunter2hunter2"})
    assert tools.checkpoint_read(name="port")["entry"]["value"] == {"step": 2, "password": "[REDACTED]"}
    assert (alice.recall("vim editor port"), ok(alice.get("/api/memories/export"))["memories"]) == ([], [])


def test_a_routine_starts_its_steps_in_order(alice, tools):
    steps = ["Test", {"title": "Write notes", "after": []}, {"title": "Tag", "after": [1, 2]}, "Announce"]
    tools.routine_save(name="release", steps=steps)

    run = tools.routine_run(name="release")

    assert (run["name"], run["steps"], sorted(ready(tools))) == ("release", steps, ["Test", "Write notes"])
    for action in run["actions"][:2]:
        tools.action_update(id=action["id"], status="done")
    assert ready(tools) == ["Tag"]
    ok(alice.put("/api/kv/routines/odd", json={"value": "anything"}))
    assert (
        tools.routine_run(name="odd")["value"],
        "NOT_FOUND" in tools.refusal("routine_run", name="no"),
    ) == ("anything", True)
    assert "lower numbers" in tools.refusal("routine_save", name="loop", steps=[{"title": "A", "after": [1]}])


def test_the_routes_of_the_store(world, alice, bob):
    address, claim = "/api/kv/locks/db", {"value": "mine", "ttlSeconds": 60, "ifAbsent": True}
    entry, taken = ok(alice.put(address, json=claim))["entry"], alice.put(address, json=claim)
    assert (taken.status_code, taken.json()["held"], taken.json()["entry"]) == (409, True, entry)
    assert [bob.get(address).status_code, alice.post(f"{address}/append", json={"value": 1}).status_code] == [
        404,
        409,
    ]
    world.clock.advance(61)
    assert alice.get(address).status_code == 404
    for key in "abc":
        ok(alice.post(f"/api/kv/locks/{key}/append", json={"value": key}))
    ok(alice.delete("/api/kv/locks/b"))
    first = ok(alice.get("/api/kv/locks", params={"limit": 1}))
    assert [values(first), values(ok(alice.get("/api/kv/locks", params={"cursor": first["next"]})))] == [
        {"a": ["a"]},
        {"c": ["c"]},
    ]


@local_only
def test_bad_input_is_refused_and_nothing_is_lost(world, alice, tools):
    tools.slot_create(name="full", value=["x" * 99_000])
    for value, cause in (("x" * 100_001, "100 KB"), (json.loads("[" * 40 + "]" * 40), "nested")):
        assert cause in tools.refusal("slot_create", name="full", value=value)
    assert "full" in tools.refusal("slot_append", name="full", value="x" * 2000)
    assert tools.slot_get(name="full")["entry"]["value"] == ["x" * 99_000]
    assert "letters" in tools.refusal("slot_create", name="a#b c", value=1)
    assert "neither" in tools.refusal("action_create", title="A", dependsOn=["unknown"])
    for body in ('{"value": NaN}', '{"value": "\\ud800"}'):
        assert (
            alice.put(
                "/api/kv/slots/a", content=body, headers={"content-type": "application/json"}
            ).status_code
            == 400
        )
    for namespace in ("actions", "signals", "sentinels", "leases"):
        ok(alice.put(f"/api/kv/{namespace}/odd", json={"value": 7}))
    assert (ready(tools), len(tools.signal_send(name="a")["entry"]["value"])) == ([], 1)
    assert not tools.lease(name="odd", ttlSeconds=5)["acquired"]
    reader = world.caller(world.token(alice.user_id, "read"))
    assert [
        reader.put("/api/kv/slots/a", json={"value": 1}).status_code,
        reader.delete("/api/kv/slots/full").status_code,
    ] == [403, 403]


@local_only
def test_a_chosen_folder_has_its_own_state_which_goes_with_it(alice, tools, isolated):
    for caller, name in ((tools, "outside"), (isolated, "inside")):
        caller.slot_create(name="where", value=name)
        caller.action_create(title=name)
    assert [(ready(caller), values(caller.slot_list())) for caller in (tools, isolated)] == [
        ([name], {"where": name}) for name in ("outside", "inside")
    ]

    ok(alice.post("/api/forget", json={"project": "vault"}))

    assert (ready(isolated), values(isolated.slot_list()), ready(tools)) == ([], {}, ["outside"])


@local_only
def test_what_programs_send_beside_the_usual(world, alice, tools):
    for reader in ("a", "b", None):
        tools.signal_send(name="q", data=reader, to=reader)
    taken, left = (tools.signal_read(name="q", consume=flag)["entry"]["value"] for flag in (True, False))
    assert [[signal["data"] for signal in signals] for signals in (taken, left)] == [[None], ["a", "b"]]

    action = tools.action_create(title="X")["id"]
    tools.sentinel_create(name="done", condition=f"action:{action}")
    assert "wait for each other" in tools.refusal(
        "action_update", id=action, status="open", dependsOn="sentinel:done"
    )

    ok(alice.put("/api/kv/routines/odd", json={"value": {"steps": [{"tool": "x"}, 3, None]}}))
    assert [step["title"] for step in tools.routine_run(name="odd")["actions"]] == [
        '{"tool": "x"}',
        "3",
        "null",
    ]

    ok(alice.post("/api/kv/logs/brief/append", json={"value": 1, "ttlSeconds": 5}))
    world.clock.advance(6)
    assert alice.get("/api/kv/logs/brief").status_code == 404
