from tests.support.console import Html
from tests.support.world import ok


def test_a_memory_is_written_edited_and_forgotten(alice, visitor):
    made = visitor.send(
        "/memories", content="Deploy on Friday.\r\nAsk first.", tags="ops， ci,", project="web"
    )
    (stored,) = ok(alice.get("/api/memories"))["memories"]
    assert (stored["content"], stored["tags"]) == ("Deploy on Friday.\nAsk first.", ["ops", "ci"])
    form = {"content": "Deploy on Monday.\r\nAsk first.", "tags": "ops, ci", "project": "web", "type": "fact"}

    edited = visitor.http.post(made.path, data={"csrf": visitor.token, **form})

    assert "Deploy on <del>Friday</del><ins>Monday</ins>." in edited.text
    assert "Nothing was changed." in visitor.send(edited.url.path, **form).text
    assert visitor.post(made.path, **form | {"content": "From a stale tab."}).status_code == 409
    assert "2 versions in all" in visitor.page("/memories/bulk", action="forget", id=stored["id"]).text
    assert "Forgot 1 memory." in visitor.send("/memories/bulk", action="forget", id=stored["id"]).text
    assert alice.listed() == []


def test_an_edit_that_was_overtaken_is_offered_on_top_of_the_latest_version(alice, visitor):
    address = f"/memories/{alice.save('Deploy on Friday.')['id']}"
    visitor.send(address, content="Deploy on Monday.", type="fact")

    reply = visitor.post(address, content="Deploy on Friday.", type="fact", tags="ops")

    assert "Deploy on <del>Friday</del><ins>Monday</ins>." in reply.text
    form = Html(reply.text)
    assert form.values("value", name="tags") == ["ops"]
    assert "Deploy on Monday.</textarea>" in reply.text
    visitor.send(
        form.values("action", **{"class": "card stack"})[0],
        content="Deploy on Monday.",
        type="fact",
        tags="ops",
    )
    assert alice.listed(tags="ops") == ["Deploy on Monday."]


def test_bulk_actions_change_the_selected_and_lead_back(alice, visitor):
    names = [alice.save(text, tags=["Old"])["id"] for text in ("One.", "Two.", "Three.")][:2]

    for change in (
        {"action": "tag", "tags": "new"},
        {"action": "untag", "tags": "old"},
        {"action": "move", "project": "web"},
        {"action": "retype", "type": "bug"},
    ):
        reply = visitor.post("/memories/bulk", id=names, back="tags=new", **change)
        assert (reply.url.query, "Changed 2 memories." in reply.text) == (b"tags=new", True)

    stored = ok(alice.get("/api/memories"))["memories"]
    assert {m["content"]: (m["tags"], m["project"], m["type"]) for m in stored} == {
        "One.": (["new"], "web", "bug"),
        "Two.": (["new"], "web", "bug"),
        "Three.": (["Old"], None, "fact"),
    }
    assert "Three." not in visitor.page("/memories", project="web", type="bug").text


def test_the_playground_shows_what_the_hook_gets_and_changes_nothing(world, alice, visitor):
    used = alice.save("The Flyway migrations live in db/migrations.", project="web")
    alice.save("The staging broker listens on port 9094.", project="web")
    prompt = "where do the Flyway migrations live?"

    shown = visitor.page("/playground", q=prompt, project="web").text
    preview = ok(
        alice.post("/api/hooks/preview", json={"query": prompt, "project": "web", "sessionId": "s1"})
    )
    visitor.page("/memories", q=prompt)
    world.settle()

    assert ok(alice.get(f"/api/memories/{used['id']}"))["memory"]["accessCount"] == 0
    assert ok(alice.get("/api/hooks/last"))["log"] is None
    context = alice.context(prompt, project="web", sessionId="s1")["context"]
    assert "db/migrations" in context
    assert (preview["context"], preview["considered"][0]["outcome"]) == (context, "injected")
    assert " ".join(context.split()) in shown
    assert "Nothing is injected" in visitor.page("/playground", q="thanks", project="web").text
    world.settle()
    assert prompt in visitor.page("/playground/uses", memory=used["id"]).text


def test_the_timeline_shows_events_and_summary_and_says_what_forgetting_removes(world, alice, visitor):
    for hook, content in (
        ("UserPromptSubmit", "We always deploy from the release branch, never from main."),
        ("Stop", "I changed deploy.yml so that it builds the release branch."),
    ):
        ok(alice.event(hook, content, sessionId="s1", project="web"))
    world.go_idle()
    (summary,) = alice.listed(origin="summary")

    assert "We always deploy" in visitor.page("/timeline").text
    page = visitor.page("/timeline", session="s1").text
    assert page.index(" ".join(summary.split())) < page.index("Prompt") < page.rindex("I changed deploy.yml")
    assert "2 captured events" in visitor.page("/timeline/forget", session="s1").text
    visitor.send("/timeline/forget", session="s1")
    assert alice.stats()["total"] == 0


def test_a_problem_comes_as_a_fragment_for_the_open_form(visitor):
    form = {"csrf": visitor.token, "content": "A fact.", "expires": "soon"}

    reply = visitor.http.post("/memories", data=form, headers={"HX-Request": "true"})

    assert (reply.status_code, reply.headers["x-problem"]) == (200, "400")
    assert Html(reply.text).text.startswith("expires: ")
