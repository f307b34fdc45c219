from tests.support.console import HOSTILE
from tests.support.distilling import atoms, inbox, talk
from tests.support.transcripts import History, portable
from tests.support.world import ok


def test_layers_show_captured_and_distilled_apart_with_sources_and_spend(world, alice, llm, visitor):
    talk(
        alice,
        "s1",
        "Remember that the cron host is atlas.",
        f"Remember this: {HOSTILE}",
        "I prefer tea in all projects.",
    )
    world.settle()
    ok(alice.patch("/api/llm-cap", json={"dollars": 0}))
    talk(alice, "s2", "Rename the billing module.")
    world.settle()

    page = visitor.page("/layers").text

    for told in (
        "L0 · Captured6events",
        "L1 · Distilled2memories",
        "L3 About the user",
        "The daily cap is reached",
    ):
        assert told in page
    assert "Remember that the cron host is atlas. You" in page
    assert "<script>alert(1)</script>" in page
    assert "Spent on models today" in visitor.page("/dashboard").text
    visitor.send("/settings/models/cap", dollars="2.5", tokens="90000")
    assert ok(alice.get("/api/llm-cap"))["cap"] == {"dollars": 2.5, "tokens": 90_000}


def test_the_inbox_is_settled_and_a_superseded_memory_tells_by_what(world, alice, llm, visitor):
    llm.finds("Widgets are configured in YAML")
    talk(alice, "s1", "We use npm.", ("tool", "WebFetch: the docs\nWidgets are configured in YAML."))
    talk(alice, "s2", "We use pnpm.")
    world.settle()
    page = visitor.page("/inbox").text
    assert ("These contradict each other" in page, "From tool output or a fetched page" in page) == (
        True,
        True,
    )

    for case in inbox(alice):
        page = visitor.send(f"/inbox/{case['memory']['id']}", action="keep" if case["rival"] else "approve")

    assert "Nothing waits for you." in page.text
    old = atoms(alice, includeSuperseded=True)[-1]
    assert "by: We use pnpm." in visitor.page(f"/memories/{old['id']}").text
    assert "We use npm." in visitor.page("/memories", include_superseded="true", origin="distilled").text


def test_history_is_estimated_and_settings_are_kept(world, alice, llm, visitor):
    History(world, alice).put(portable("h1", "We use Jest.", project="web"))
    default = ok(alice.get("/api/distill/settings"))["defaultPrompts"]["extract"]
    visitor.send("/settings/distilling", enabled="true", extract_prompt=default, persona_prompt="Be brief.")
    chosen = ok(alice.get("/api/distill/settings"))
    assert (chosen["useModel"], chosen["extractPrompt"], chosen["personaPrompt"]) == (False, "", "Be brief.")
    assert "No model is asked." in visitor.page("/layers/history", project="web").text

    visitor.send("/layers/history", project="web")
    world.settle()

    link = next(href for href in visitor.page("/layers").values("href") if "?at=" in href)
    assert "We use Jest." in visitor.page(link).text


def test_a_purge_counts_first_and_ends_in_a_receipt(world, alice, visitor):
    alice.save("The zqxwalrus host is atlas.")

    assert "Texts with it blanked1" in visitor.send("/settings/forgetting", words="zqxwalrus").text
    assert alice.listed() == ["The zqxwalrus host is atlas."]
    receipt = visitor.send("/settings/forgetting", words="zqxwalrus", confirmed="true").path
    world.settle()

    assert alice.listed() == ["The ███ host is atlas."]
    assert "in neither the store nor the index" in visitor.page(receipt).text
    assert receipt in visitor.page("/settings/forgetting").values("href")
