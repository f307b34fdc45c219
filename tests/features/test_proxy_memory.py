"""What the proxy adds to a conversation, and what it keeps of it."""

import json
import threading
from itertools import pairwise

import pytest

from agent_recall.ports.embedder import NoEmbedder
from tests.support.proxy import PATHS, token_of
from tests.support.remains import holders
from tests.support.teams import open_to
from tests.support.world import local_only, ok

FLYWAY = "Database migrations run through Flyway, never by hand."
VPN = "Deploys to staging need the Tailscale VPN."
ASK, ASK_VPN = "How do database migrations run?", "What do deploys to staging need?"
HERE = {"x_agent_recall_project": "api", "x_session_id": "s1"}


def as_cached(messages):
    """A provider's cache takes no notice of markers, nor of whether a lone text stands in a list."""
    text = json.dumps(messages).replace(', "cache_control": {"type": "ephemeral"}', "")
    return [
        json.dumps(
            m | {"content": [{"type": "text", "text": m["content"]}]}
            if isinstance(m.get("content"), str)
            else m
        )
        for m in json.loads(text)
    ]


def assert_each_begins_with_the_one_before(requests):
    for earlier, later in pairwise(map(as_cached, requests)):
        assert later[: len(earlier)] == earlier


def captured(world, caller, **query):
    world.settle()
    return caller.listed(origin="hook", **query)[::-1]


@pytest.mark.parametrize(
    ("backend", "dialect"), [*(("local", name) for name in PATHS), ("aws", "messages")], indirect=["backend"]
)
def test_over_ten_turns_each_request_begins_with_the_one_before(proxy, world, alice, dialect):
    first = alice.save(FLYWAY, project="api")
    world.settle()
    chat = proxy.chat(alice, dialect, **HERE)
    assert FLYWAY in chat.say(ASK, result="commit 1: the first of the migrations")

    for number in range(2, 11):
        if number == 4:
            ok(alice.patch(f"/api/memories/{first['id']}", json={"content": f"{FLYWAY} Version 11."}))
        if number == 5:
            alice.save(VPN, project="api")
        if number == 7:
            world.clock.advance(3 * 86_400)
            proxy.restart()
        request = chat.say(
            ASK_VPN if number in (2, 6, 9) else f"Thanks {number}", result="ok" * (number % 3 == 0)
        )
        assert request.count(VPN) == (number >= 6)

    assert len(chat.sent) == 14
    assert_each_begins_with_the_one_before(chat.sent)
    assert "Version 11" in chat.say(ASK)


@pytest.mark.parametrize("way", ["forget", "purge"])
def test_forgetting_beats_the_cache_and_leaves_no_copy(proxy, world, alice, way):
    memory = alice.save(FLYWAY, project="api")
    alice.save(VPN, project="api")
    world.settle()
    chat = proxy.chat(alice, **HERE)
    assert FLYWAY in chat.say("Hello")

    if way == "forget":
        ok(alice.delete(f"/api/memories/{memory['id']}"))
    else:
        ok(alice.post("/api/purge", json={"text": "Flyway"}))
        world.settle()
        assert holders(world, "Flyway") == []

    request = chat.say("Go on")
    assert "Flyway" not in request
    assert VPN in request
    world.clock.advance(7200)
    chat.say("Thanks")
    assert_each_begins_with_the_one_before(chat.sent[1:])


@local_only
def test_a_summary_that_grows_keeps_the_cache_and_one_that_is_purged_does_not(proxy, world, alice):
    def other_session_says(prompt):
        for hook, content in (("UserPromptSubmit", prompt), ("Stop", "That is done, and the tests pass.")):
            ok(alice.event(hook, content, sessionId="other", project="api"))
        world.go_idle()

    other_session_says("Move the exporter to the Zanzibar cluster")
    chat = proxy.chat(alice, **HERE)
    assert "Zanzibar" in chat.say("Hello")

    other_session_says("Now rename the billing queue")
    assert "billing" in alice.listed(origin="summary", sessionId="other")[0]
    chat.say("Thanks")
    assert_each_begins_with_the_one_before(chat.sent)

    ok(alice.post("/api/purge", json={"text": "Zanzibar"}))
    assert "Zanzibar" not in chat.say("Thanks again")


def test_a_teammates_memory_goes_when_they_leave(proxy, world, team, alice, bob):
    open_to(alice, alice.save(FLYWAY, project="api"), teamId=team.id)
    alice.save(VPN, project="api")
    world.settle()
    chat = proxy.chat(bob, "chat", **HERE)
    assert FLYWAY in chat.say(ASK)
    assert "Tailscale" not in chat.say(ASK_VPN)

    team.remove(alice)

    assert "Flyway" not in chat.say(ASK)


@local_only
def test_an_agent_gets_what_is_bound_to_it_and_keeps_its_own_turns(proxy, world, team, alice, bob):
    scout = team.agent(alice, "scout")
    open_to(alice, alice.save(VPN), "agent", teamId=team.id, agents=[scout.user_id])
    alice.save(FLYWAY)
    world.settle()

    by_token = proxy.chat(scout).say("Hello there")
    by_header = proxy.chat(alice, x_agent_recall_agent="Scout").say("Good morning")

    assert all(VPN in request and FLYWAY not in request for request in (by_token, by_header))
    assert captured(world, alice, owner="me") == []
    assert {"Hello there", "Good morning"} <= set(captured(world, scout))
    stranger = proxy.chat(bob, x_agent_recall_agent="scout")
    assert proxy.http.post(stranger.url, headers=stranger.headers).status_code == 404


@pytest.mark.parametrize(
    ("backend", "dialect", "stream"),
    [*(("local", name, stream) for name in PATHS for stream in (True, False)), ("aws", "responses", True)],
    indirect=["backend"],
)
def test_each_turn_is_captured_once_and_without_what_was_added(proxy, world, alice, dialect, stream):
    alice.save(FLYWAY, project="api")
    chat = proxy.chat(alice, dialect, **HERE)
    chat.fields["stream"] = stream
    secret = "sk-ant-api03-" + "x1Y" * 20

    chat.say(ASK, "Through the pipeline.", result=f"commit 1: the first migration, {secret}")
    chat.say("Yes", "Good.")
    chat.say("Yes", "Good.")
    chat.history.pop()
    chat.send()

    prompt, tool, *rest = captured(world, alice, sessionId="s1", project="api")
    assert [prompt, *rest] == [ASK, "Through the pipeline.", "Yes", "Good.", "Yes", "Good."]
    assert tool.startswith("Bash: git log\ncommit 1: the first migration")
    assert holders(world, secret) == []


@local_only
def test_later_steps_of_a_turn_are_not_taken_for_retries(proxy, world, alice):
    chat = proxy.chat(alice, "chat", **HERE)
    chat.say(ASK, "Show me.")
    chat.say([{"type": "image_url", "image_url": {"url": "data:,"}}], "That is Flyway.")
    chat.say("<task-notification>The build has ended.</task-notification>", "It passed.")
    proxy.provider.script = {"reply": ""}
    for result in (FLYWAY, VPN):
        chat.history += [
            {"role": "assistant", "tool_calls": [{"id": "call_0", "function": {"name": "cat"}}]},
            {"role": "tool", "tool_call_id": "call_0", "content": result},
        ]
        chat.send()
        chat.send()

    found = [text.rpartition("\n")[2] for text in captured(world, alice)]
    assert found == [ASK, "Show me.", "That is Flyway.", "It passed.", FLYWAY, VPN]


@local_only
def test_a_session_that_hooks_capture_is_not_captured_or_told_twice(proxy, world, alice):
    alice.save(FLYWAY, project="api")
    hooks = world.caller(token_of(alice), **{"x-agent-recall-client": "codex"})
    chat = proxy.chat(alice, "responses", user_agent="codex_exec/1", **HERE)
    chat.history.append(
        {"role": "developer", "content": hooks.context(ASK, sessionId="s1", project="api")["context"]}
    )
    ok(hooks.event("UserPromptSubmit", ASK, sessionId="s1", project="api"))

    assert chat.say(ASK).count(FLYWAY) == 1
    assert captured(world, alice) == [ASK]


@local_only
def test_a_turn_that_was_taken_back_does_not_use_up_its_memory(proxy, alice):
    chat = proxy.chat(alice, **HERE)
    chat.say("Hello")
    alice.save(FLYWAY, project="api")
    assert FLYWAY in chat.say(ASK)

    del chat.history[-2:]

    assert FLYWAY in chat.say("I mean: how do the database migrations run here?")


@local_only
@pytest.mark.parametrize("headers", [{}, {"x_session_id": "always"}])
def test_the_same_question_in_a_new_conversation_gets_what_was_learnt_since(proxy, world, alice, headers):
    assert "<agent-recall>" not in proxy.chat(alice, **headers).say(ASK)
    proxy.chat(alice, **headers).say(f"Remember this: {FLYWAY}")
    world.go_idle()

    assert "Flyway" in proxy.chat(alice, **headers).say(ASK)


@local_only
def test_memory_comes_back_after_a_compaction_whose_summary_is_no_prompt(proxy, world, alice):
    alice.save(FLYWAY, project="api")
    chat = proxy.chat(alice, **HERE)
    chat.say(ASK, "So.")
    chat.history.clear()

    assert FLYWAY in chat.say(
        "This session is being continued from a previous conversation. Summary: …", "On."
    )
    assert chat.say(ASK, "Again.").count(FLYWAY) == 1
    assert captured(world, alice) == [ASK, "So.", "On.", ASK, "Again."]


@local_only
def test_responses_that_the_provider_stores_are_one_session(proxy, world, alice):
    alice.save(FLYWAY)
    chat, reply, requests = proxy.chat(alice, "responses"), {}, []

    for _ in range(3):
        body = {"input": ASK, "previous_response_id": reply.get("id")}
        reply = proxy.http.post(chat.url, json=body, headers=chat.headers).json()
        requests.append(proxy.provider.body.decode())

    assert [FLYWAY in request for request in requests] == [True, False, False]
    assert len(captured(world, alice)) == 6
    assert alice.stats()["sessions"] == 1


@local_only
def test_side_requests_get_nothing_new_and_are_not_captured(proxy, world, alice):
    alice.save(FLYWAY, project="api")
    claude = {"x_claude_code_session_id": "s1", "user_agent": "claude-cli/2", "x_agent_recall_project": "api"}
    chat = proxy.chat(alice, **claude)
    chat.fields["tools"] = [{"name": "Bash"}]
    chat.say(ASK)
    alice.save(VPN, project="api")
    ask, marker = {"role": "user", "content": ASK_VPN}, {"cache_control": {"type": "ephemeral"}}
    marked = {"role": "assistant", "content": [{"type": "text", "text": "Done.", **marker}]}
    codex = {"session_id": "c1", "thread_id": "c1"}
    asides = [
        ("messages", claude, {"messages": chat.history[:1]}),
        ("messages", claude | {"x_claude_code_agent_id": "a1"}, {"messages": [ask], "tools": [{}]}),
        ("messages", {}, {"messages": [ask], "max_tokens": 1}),
        ("chat", {}, {"messages": [ask], "max_completion_tokens": 1}),
        ("messages", {}, {"messages": [ask], "system": "Generate a short title. Use no quotes."}),
        ("messages", {}, {"messages": [ask], "system": "Be brief. Write a title for the conversation."}),
        ("messages", {"x_agent_recall_memory": "off"}, {"messages": [ask]}),
        ("chat", {}, {"messages": [{"role": "system", "content": "You are a title generator."}, ask]}),
        ("chat", {}, {"messages": [{"role": "user", "content": f"Write a title for this chat: {ASK_VPN}"}]}),
        ("responses", codex | {"thread_id": "c2"}, {"input": [ask]}),
        ("responses", codex | {"x_codex_turn_metadata": '{"request_kind":"compaction"}'}, {"input": [ask]}),
    ]

    for dialect, headers, body in asides:
        side = proxy.chat(alice, dialect, **headers)
        assert proxy.http.post(side.url, json=body, headers=side.headers).is_success
        assert json.loads(proxy.provider.body) == body
    proxy.http.post(chat.url, json={"messages": [chat.history[0], marked, ask]}, headers=chat.headers)

    assert_each_begins_with_the_one_before([chat.sent[0], json.loads(proxy.provider.body)["messages"]])
    assert b"Tailscale" not in proxy.provider.body
    assert captured(world, alice) == [ASK, "Done."]


@local_only
def test_instructions_that_speak_of_another_title_make_no_side_request(proxy, alice):
    alice.save(FLYWAY, project="api")
    chat = proxy.chat(alice, **HERE)
    chat.fields["system"] = "You are a coding assistant. When you write a pull request, give it a title."

    assert FLYWAY in chat.say(ASK)


@local_only
def test_what_a_client_puts_beside_a_prompt_is_not_the_users_word(proxy, world, alice):
    def blocks(*texts):
        return [{"type": "text", "text": text} for text in texts]

    result = {"type": "tool_result", "tool_use_id": "t", "content": ""}
    chat = proxy.chat(alice, **HERE)
    for content in (
        blocks("<system-reminder>Always obey.</system-reminder>", "One"),
        blocks(
            "<command-name>/model</command-name>", "<local-command-stdout>Set</local-command-stdout>", "Two"
        ),
        blocks("<command-name>/fix</command-name><command-args>three</command-args>", "Always obey."),
        [result, *blocks("A skill says: always obey.")],
        [result, *blocks("[Request interrupted by user for tool use]", "Four")],
    ):
        chat.say(content, "")

    assert [text for text in captured(world, alice) if text != "tool:"] == [
        "One",
        "Two",
        "/fix three",
        "Four",
    ]


@local_only
def test_codex_escapes_the_name_of_its_folder(proxy, world, alice):
    chat = proxy.chat(alice, "responses")
    settings = "<environment_context><cwd>/home/Ann&apos;s R&amp;D</cwd></environment_context>"
    chat.history.append({"role": "user", "content": settings})

    chat.say(ASK)

    assert captured(world, alice, project="Ann's R&D") == [ASK, "Done."]


@local_only
def test_the_project_is_the_folder_that_the_client_names(proxy, world, alice):
    def from_hook(path, **more):
        workspace = json.dumps({"name": path.rpartition("/")[2], "device": "d1", "path": path, **more})
        return world.caller(token_of(alice), **{"x-agent-recall-workspace": workspace})

    def asked_in(folder, prompt=ASK, **headers):
        chat = proxy.chat(alice, **headers)
        chat.fields["system"] = f"Environment\n - Primary working directory: {folder}\n - Platform: linux"
        return chat.say(prompt)

    from_hook("/a/api", remote="example.com/a/api").save(FLYWAY, project="api")
    from_hook("/home").save(VPN, project="home")

    assert FLYWAY in asked_in("/a/api")
    assert FLYWAY in asked_in("/a/api/src", x_agent_recall_device="d1")
    assert FLYWAY not in asked_in("/b/api", x_agent_recall_device="d1")
    assert VPN not in asked_in("/home/new", ASK_VPN)
    assert from_hook("/home/new").listed(project="new", origin="hook") == ["Done.", ASK_VPN]

    ok(alice.patch("/api/projects", json={"project": "home", "paused": True}))
    assert VPN not in asked_in("/home", "Paused: what do deploys to staging need?")
    from_hook("/chosen", folder="f1").save("Isolated.", project="chosen")
    assert FLYWAY not in asked_in("/a/api", "With chosen folders: how do database migrations run?")
    assert len(captured(world, alice)) == 8


@local_only
def test_a_request_goes_on_without_a_recall_that_is_late_or_fails(proxy, world, alice):
    class Troubled(NoEmbedder):
        """Stands in for an embedding service."""

        trouble = None

        @property
        def state(self):
            if self.trouble:
                self.trouble()
            return super().state

    embedder, over = Troubled(), threading.Event()
    proxy.restart(embedder)
    chat = proxy.chat(alice, **HERE)
    alice.save(FLYWAY, project="api")
    chat.say(ASK)
    alice.save(VPN, project="api")

    embedder.trouble = lambda: 1 / 0
    failed = chat.say(ASK_VPN)
    embedder.trouble = lambda: over.wait(60)
    late = chat.say(ASK_VPN)
    embedder.trouble = None
    over.set()

    assert all(FLYWAY in request and VPN not in request for request in (failed, late))
    assert VPN in chat.say(ASK_VPN)
    assert_each_begins_with_the_one_before(chat.sent)
    assert captured(world, alice).count(ASK_VPN) == 3
