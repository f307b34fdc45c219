import random
from datetime import timedelta

import pytest

from agent_recall.device.home import device_id
from agent_recall.features.history.overview import Digests
from agent_recall.kernel.scope import Scope
from tests.support.console import Visitor
from tests.support.transcripts import CodexLog, History, portable
from tests.support.world import ok


def spent(world, name, hours_ago, source="codex", model="gpt-5", **fields):
    at = world.clock.stamp(-3600 * hours_ago)
    spend = [{"at": at, "model": model, "input": 1000, "cacheRead": 3000, "output": 500}]
    return portable(name, f"About {name}", "Done.", source=source, startedAt=at, spend=spend, **fields)


def test_the_figures_are_those_of_the_usage_report(world, alice):
    history, chance = History(world, alice), random.Random(1)

    def check():
        for zone in ("UTC", "Asia/Kathmandu", "America/Los_Angeles", "UTC"):
            overview = world.services[Digests].overview(Scope(alice.user_id), zone)
            report = history.get("usage", period="all", timeZone=zone)
            assert overview.total().model_dump(by_alias=True) == pytest.approx(report["total"])
            assert overview.by_day() == {
                day["name"]: (day["messages"], day["tokens"]) for day in report["byDay"]
            }

    kinds = [("codex", "gpt-5"), ("claude-code", "claude-sonnet-4-5"), ("codex", "has no price")]
    history.put(*(spent(world, f"s{n}", chance.uniform(0, 500), *chance.choice(kinds)) for n in range(12)))
    check()
    history.put(spent(world, "s20", 1), spent(world, "child", 1, parentId="s20"))
    ok(alice.delete(f"/api/history/sessions/{history.sessions()[-1]['id']}"))
    world.settle()
    check()
    # A store from before the digests.
    world.table.batch(delete=[item.key for item in world.table.query(f"WEEKS#{alice.user_id}")])
    check()


def test_a_period_narrows_the_figures_and_a_day_opens_its_sessions(world, alice, visitor):
    History(world, alice).put(spent(world, "recent", 48), spent(world, "old", 24 * 40, "claude-code"))
    day = (world.clock.now() - timedelta(days=2)).date()

    pages = {period: visitor.page("/dashboard", period=period) for period in ("today", "7d", "all")}

    assert "Sessions0 Messages0" in pages["today"].text
    assert "Sessions1 Messages2 Tokens4.5K" in pages["7d"].text
    assert "Cache rate75%" in pages["7d"].text
    assert "Sessions2 Messages4 Tokens9K" in pages["all"].text
    assert f"/history?day={day}" in pages["7d"].values("href")
    listed = visitor.page(f"/history?day={day}").text
    assert ("About recent" in listed, "About old" in listed) == (True, False)


def test_cards_stay_as_they_were_arranged(world, bob, visitor):
    usual = visitor.page("/dashboard").values("data-card")
    first, second, third, *rest = usual

    visitor.send("/dashboard/cards", card=first, action="later")
    visitor.send("/dashboard/cards", card=rest[-1], action="onto", target=second)
    visitor.send("/dashboard/cards", card=third, action="hide")

    assert Visitor(world, "alice").page("/dashboard").values("data-card") == [
        rest[-1],
        second,
        first,
        *rest[:-1],
    ]
    assert Visitor(world, "bob").page("/dashboard").values("data-card") == usual
    assert visitor.send("/dashboard/cards", card=third, action="show").values("data-card")[-1] == third
    assert visitor.send("/dashboard/cards", action="reset").values("data-card") == usual


def test_it_tells_when_each_agent_last_captured(home, world, alice, visitor):
    assert "Nothing has been captured yet." in visitor.page("/dashboard").text

    CodexLog(home).turn("Hello")
    History(world, alice).run_import()

    assert f"Codex {device_id()} Transcripts: just now" in visitor.page("/dashboard").text


def test_preferences_over_rest(alice, bob):
    ok(alice.patch("/api/preferences", json={"theme": "Dark"}))
    ok(alice.patch("/api/preferences", json={"shortcuts": {"history": "g"}}))
    refused = alice.patch("/api/preferences", json={"shortcuts": {"history": "g", "memories": "g"}})

    assert "given twice" in refused.json()["error"]["message"]
    assert {"theme": "dark", "shortcuts": {"history": "g"}}.items() <= ok(
        alice.get("/api/preferences")
    ).items()
    assert ok(bob.get("/api/preferences"))["theme"] == "auto"
