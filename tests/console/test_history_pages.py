import random

import pytest

from agent_recall.device.sources import SOURCES
from agent_recall.features.faces.page import ZONE_COOKIE
from agent_recall.kernel.transcripts import RECEIVERS, client_of
from tests.support.transcripts import ClaudeLog, History, portable


@pytest.fixture
def history(world, alice):
    return History(world, alice)


def positions(page):
    return [int(name[1:]) for name in page.values("id") if name[0] == "t" and name[1:].isdigit()]


def test_a_search_leads_to_the_hit_and_is_remembered(history, visitor):
    texts = [f"Message {number}" for number in range(300)]
    texts[201] = "The lighthouse lamp failed."
    (session, _) = history.put(
        portable("long", *texts, project="coast"), portable("other", "A lamp", project="inland")
    )

    found = visitor.page("/history", q="lamp", project="coast")

    assert "A lamp" not in found.text
    assert "/history?q=lamp" in found.values("href", **{"class": "chip"})
    (address,) = found.values("href", **{"class": "snippet"})
    assert address == f"/history/{session['id']}?at=201&mark=lamp"
    assert visitor.page(address).values("id", **{"class": "message assistant hit"}) == ["m201"]
    assert "Keywords 1.00Meaning" in visitor.page("/history", q="lamp", explain=1).text
    assert "Recent searches lamp" in visitor.page("/history").text
    assert "Recent searches" not in visitor.send("/history/searches/clear").text


def test_a_message_is_shown_as_typed_on_request(history, visitor):
    (session,) = history.put(portable("sum", "It is 2*3*4."))
    address = f"/history/{session['id']}/messages/0"

    assert "It is 234." in visitor.page(address).text
    assert "It is 2*3*4." in visitor.page(address, raw=1).text


def test_a_days_pages_list_what_the_api_does_for_it(history, visitor):
    chance, sessions = random.Random(6), []
    for number in range(60):
        days = sorted(chance.choices([3, 4, 4, 4, 5, 6, 20], k=chance.randint(1, 3)))
        times = sorted(f"2026-03-{day:02}T{chance.randrange(24):02}:30:00Z" for day in days)
        messages = [{"role": "user", "text": "Hello", "at": at} for at in times]
        sessions.append(portable(f"s{number}", messages=messages, startedAt=times[0]))
    history.put(*sessions, portable("silent", startedAt="2026-03-04T10:00:00Z"))
    visitor.http.cookies.set(ZONE_COOKIE, "+05:30")

    for day, least in (("2026-03-04", 26), ("2026-03-06", 5), ("2026-03-10", 0)):
        wanted = history.request("GET", "/api/history/sessions", day=day, timeZone="+05:30", limit=100)
        shown, following = [], [f"/history?day={day}"]
        while following:
            page = visitor.page(following[0])
            shown += page.values("href", **{"class": "title line"})
            following = [address for address in page.values("href") if "cursor=" in address]

        assert shown == [f"/history/{session['id']}" for session in wanted["sessions"]]
        assert len(shown) >= least


@pytest.mark.parametrize(("hide", "wanted"), [("", range(200)), ("user", range(1, 200, 2))])
def test_paging_either_way_shows_each_message_once(history, visitor, hide, wanted):
    (session,) = history.put(portable("long", *(f"Message {number} " * 200 for number in range(200))))
    start = visitor.page(f"/history/{session['id']}", at=101, hide=hide)
    seen = positions(start)

    for direction in ("earlier", "later"):
        page = start
        while addresses := page.values("hx-get", id=direction):
            page = visitor.page(addresses[0])
            seen = [*positions(page), *seen] if direction == "earlier" else [*seen, *positions(page)]

    assert seen == list(wanted)


def test_a_session_offers_what_its_source_supports(home, history, visitor):
    log = ClaudeLog(home).turn("Native")
    ClaudeLog(home, name="a1", parent=log.id).turn("A sub-task")
    history.run_import()
    history.put(portable("foreign", "Portable"))

    native, foreign = (visitor.page(f"/history/{name}") for name in (log.id, "foreign"))

    for action in ("Resume", "Restore"):
        assert (action in native.text, action in foreign.text) == (True, False)
    assert "Sub-agents A sub-task" in native.text
    child = visitor.page(native.values("href", **{"class": "line"})[0])
    assert ("ParentNative" in child.text, "Resume" in child.text) == (True, False)
    assert set(RECEIVERS) == {client_of(name) for name, source in SOURCES.items() if source.write}


def test_a_session_is_renamed_hidden_and_deleted(history, visitor):
    (session,) = history.put(portable("s1", "Hello", "Hi", "Bye"))
    address = f"/history/{session['id']}"

    visitor.send(address, title="Greetings", tags="small talk")
    visitor.send(address, hidden="True")

    assert "Greetings" not in visitor.page("/history").text
    assert "Greetings" in visitor.page("/history", hidden="true", tag="small talk").text
    assert "This removes for good: 3 messages" in visitor.page(f"{address}/delete").text
    assert "The session is deleted." in visitor.send(f"{address}/delete").text
    assert history.listed(hidden="any") == []
