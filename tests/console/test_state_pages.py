import json

from agent_recall.features.state.shelf_pages import TABS
from tests.support.console import HOSTILE, Html, Visitor
from tests.support.world import local_only, ok


def actions(caller):
    return {action["title"]: action for action in ok(caller.get("/api/actions"))["actions"]}


def value(caller, namespace, name):
    return ok(caller.get(f"/api/kv/{namespace}/{name}"))["entry"]["value"]


def refusal(visitor, address, **fields):
    reply = visitor.post(address, **fields)
    assert 400 <= reply.status_code < 500
    return Html(reply.text).text


def test_an_action_waits_is_held_and_ends(alice, visitor):
    visitor.send("/actions", title="Build", priority="7")
    visitor.send("/actions/sentinels", name="green", condition="CI passes")
    build = actions(alice)["Build"]["id"]
    page = visitor.send("/actions", title="Ship", detail="Today", depends_on=[build, "sentinel:green"])
    ship = actions(alice)["Ship"]["id"]
    assert page.values("data-standing") == ["ready", "waiting"]
    assert "Waits forBuildThe sentinel green" in page.text
    assert "wait for each other" in refusal(visitor, "/actions/edit", id=build, title="B", depends_on=ship)

    ok(alice.post("/api/leases", json={"name": f"action:{build}", "ttlSeconds": 60, "holder": "Scout"}))
    assert "Held by Scout" in visitor.page("/actions", status="held").text
    visitor.send("/actions/entry/remove", namespace="leases", name=f"action:{build}")
    assert actions(alice)["Build"]["heldBy"] is None

    visitor.send("/actions/status", id=build, status="done")
    assert "FiredCIpasses" in visitor.send("/actions/sentinels/fire", name="green").text.replace(" ", "")
    assert visitor.page("/actions").values("data-standing") == ["ready", "done"]
    assert visitor.page("/actions/edit", id=ship).values("value", name="depends_on", checked=None) == [
        build,
        "sentinel:green",
    ]

    visitor.send("/actions/status", id=ship, status="blocked")
    visitor.send("/actions/edit", id=ship, title="Ship", detail="", priority="0")
    changed = {"status": "blocked", "detail": "", "priority": 0, "dependsOn": []}
    assert changed.items() <= actions(alice)["Ship"].items()
    visitor.send("/actions/remove", id=ship)
    assert list(actions(alice)) == ["Build"]


@local_only
def test_a_chosen_folder_has_its_own_shelf_and_the_card_shows_all(world, alice, bob, visitor):
    folder = json.dumps({"name": "vault", "device": "d1", "path": "/work/vault", "folder": "f1"})
    agent = world.caller(world.token(alice.user_id, "write"), **{"x-agent-recall-workspace": folder})
    inside = ok(agent.post("/api/actions", json={"title": "Inside"}))["id"]
    visitor.send("/actions", title="Outside")
    page = visitor.send("/actions", title="Added", folder="vault")

    assert (list(actions(agent)), list(actions(alice))) == (["Inside", "Added"], ["Outside"])
    assert ("Inside" in page.text, "Added" in visitor.page("/actions").text) == (True, False)
    workbench = visitor.page("/dashboard")
    assert f"/actions/edit?id={inside}&folder=vault" in workbench.values("href")
    assert "Outside" in workbench.text
    assert "no chosen folder" in refusal(Visitor(world, "bob"), "/actions/remove", id=inside, folder="vault")


@local_only
def test_values_and_routines_are_edited_without_losing_anothers_change(world, alice, visitor):
    slot = {"namespace": "slots", "name": "ports"}
    assert "line 1, column 5" in refusal(visitor, "/actions/entry", **slot, value="[80,")
    assert "too deeply" in refusal(visitor, "/actions/entry", **slot, value="[" * 5000)
    visitor.send("/actions/entry", **slot, value="[80]")
    assert "is taken" in refusal(visitor, "/actions/entry", **slot, value="1")
    (seen,) = visitor.page("/actions/entry", **slot).values("value", name="seen")
    world.clock.advance(1)
    ok(alice.post("/api/kv/slots/ports/append", json={"value": 443}))
    assert "changed meanwhile" in refusal(visitor, "/actions/entry", **slot, value="1", seen=seen)
    assert value(alice, "slots", "ports") == [80, 443]

    routine = {"namespace": "routines", "name": "release"}
    visitor.send("/actions/entry", **routine, value="[ci] Test\r\n\r\nTag")
    form = visitor.page("/actions/entry", **routine)
    assert "[ci] Test Tag" in form.text
    routine["seen"] = form.values("value", name="seen")[0]
    assert "lower numbers" in refusal(
        visitor, "/actions/entry", **routine, value='[{"title":"A","after":[1]}]'
    )
    visitor.send("/actions/entry", **routine, value='["Test", {"title": "Tag", "after": []}, "Tell"]')
    assert "Started 3 actions." in visitor.send("/actions/routines/run", name="release", project="web").text
    assert [title for title, action in actions(alice).items() if action["waitingFor"]] == ["Tell"]

    visitor.send("/actions/signals", name="news", data="Hello", to="codex")
    assert [(s["data"], s["to"]) for s in value(alice, "signals", "news")] == [("Hello", "codex")]


@local_only
def test_state_of_any_shape_is_shown_as_text(alice, visitor):
    at = "2026-03-01T10:00:00Z"
    usual = {
        "holder": HOSTILE,
        "condition": HOSTILE,
        "fires": [{"at": at, "note": HOSTILE}],
        "steps": [HOSTILE],
    }
    shapes = (None, 3, HOSTILE, [], usual, usual | {"fires": [{"at": "?"}]}, [{"at": at, "data": HOSTILE}])
    action = ok(alice.post("/api/actions", json={"title": HOSTILE, "detail": HOSTILE}))
    for tab in TABS:
        for number, shape in enumerate(shapes):
            ok(alice.put(f"/api/kv/{tab}/n{number}", json={"value": shape}))
    edits = (f"/entry?namespace=routines&name=n{number}" for number in (2, 4, 6))

    for rest in ("", f"/edit?id={action['id']}", *(f"/{tab}" for tab in TABS), *edits):
        assert "<script>alert(1)</script>" in visitor.page(f"/actions{rest}").text, rest
    assert "<script>alert(1)</script>" in visitor.page("/dashboard").text


@local_only
def test_long_lists_have_pages(alice, visitor):
    ok(alice.put("/api/kv/routines/many", json={"value": {"steps": [f"Step {n}" for n in range(50)]}}))
    for _ in range(3):
        ok(alice.post("/api/routines/many/run"))

    assert "/actions?status=waiting" in visitor.page("/actions").values("href")
    first = visitor.page("/actions", status="waiting")
    second = visitor.page(*first.values("href", rel="next"))
    assert [len(set(page.values("value", name="id"))) for page in (first, second)] == [100, 47]
