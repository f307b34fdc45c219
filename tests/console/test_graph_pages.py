import json

from tests.support.console import HOSTILE
from tests.support.distilling import atoms, talk
from tests.support.world import local_only, ok


def names(page):
    return {name for _, _, name, _ in json.loads(page.values("data-graph")[0])["nodes"]}


@local_only
def test_the_graph_is_narrowed_and_reaches_an_older_memory(alice, visitor):
    old = alice.save("Old.", project="api")
    alice.save(HOSTILE[:100], project="web", tags=["ui"], type="bug")

    assert names(visitor.page("/graph", project="web")) == {HOSTILE[:100], "web", "ui", "Bug"}
    assert names(visitor.page("/graph", q="project:api")) == {"Old.", "api"}
    assert "Old." not in names(visitor.page("/graph", limit=4))
    assert "Old." in names(visitor.page("/graph", limit=4, node=f"mem:{old['id']}"))
    for address, is_loaded in (("/graph", True), (f"/memories/{old['id']}", False)):
        assert any("/d3." in source for source in visitor.page(address).values("src")) == is_loaded


@local_only
def test_a_memory_shows_its_relatives_and_sources_and_a_session_its_crystal(world, alice, visitor):
    talk(alice, "s1", "We decided to use Heron for invoices.")
    world.settle()
    (atom,) = atoms(alice)
    alice.save(HOSTILE, sessionId="s1")
    parts = visitor.page(f"/memories/{atom['id']}").values("hx-get")

    text = " ".join(visitor.page(address).text for address in parts)
    assert all(words in text for words in ("Found as quoted", "<script>alert(1)", "In common: Session"))

    assert "Crystallize" in visitor.page("/timeline", session="s1").text
    timeline = visitor.send("/timeline/crystals", session="s1")
    assert ("Crystal 2 events" in timeline.text, "Crystallize" in timeline.text) == (True, False)
    assert "We decided to use Heron" in visitor.page("/timeline/crystals").text

    ok(alice.put("/api/settings", json={"autoForgetDays": 1}))
    world.clock.advance(2 * 86_400)
    ok(alice.post("/api/memories/auto-forget"))
    assert "No longer stored" in visitor.page("/graph/sources", memory=atom["id"]).text
