import random
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from agent_recall.ports.embedder import NoEmbedder
from agent_recall.server.console.app import SECTIONS
from tests.support.console import HOSTILE, Html, Visitor
from tests.support.transcripts import History, portable
from tests.support.world import PASSWORD, ok

OPEN = ("/login", "/login/link", "/register", "/logout", "/join")
ODD = ("\0", "-1", "9" * 40, "x" * 3000, " ", "0001-01-01", "9999-12-31", "²", "a#b/c", "true", HOSTILE)
PARAMETERS = (
    *("q", "at", "after", "before", "hide", "mark", "cursor", "offset", "limit", "day", "period", "project"),
    *(
        "source",
        "tag",
        "tags",
        "type",
        "session",
        "memory",
        "id",
        "action",
        "token_budget",
        "device",
        "expires",
    ),
)
TEAM_PAGES = ("/teams", "/assets", "/sharing", "/admin")
TEAM_PARAMETERS = ("cursor", "offset", "kind", "team", "team_id", "id", "name", "email")
OWN_PARAMETERS = {
    TEAM_PAGES: TEAM_PARAMETERS,
    ("/actions",): ("cursor", "offset", "folder", "project", "id", "name"),
    ("/graph",): ("q", "limit", "project", "node", "hide", "memory"),
    ("/settings/governance",): ("project", "type", "tags", "before", "days", "id"),
}


def routes(method):
    found = (route for section in SECTIONS for route in _leaves(section.router))
    return [route.path for route in found if method in route.methods and route.path not in OPEN]


def _leaves(router):
    for route in router.routes:
        yield from _leaves(route.original_router) if hasattr(route, "original_router") else [route]


def filled(path, name="x"):
    return re.sub("{.*?}", name, path)


def test_a_signed_out_visit_leads_to_sign_in_and_back(world, alice):
    browser = world.caller()
    assert {browser.get(filled(path)).url.path for path in routes("GET")} == {"/login"}
    assert {browser.post(filled(path)).url.path for path in routes("POST")} == {"/login"}

    asked = browser.get("/history?q=a+b&source=codex")
    (wanted,) = parse_qs(urlsplit(str(asked.url)).query)["next"]
    arrived = browser.post(
        "/login", data={"email": "Alice@example.com", "password": PASSWORD, "next": wanted}
    )

    assert str(arrived.url) == "http://127.0.0.1/history?q=a+b&source=codex"
    assert browser.post("/logout").url.path == browser.get("/dashboard").url.path == "/login"


@pytest.mark.parametrize("backend", ["local"])
def test_sign_in_leads_to_no_other_site(world, alice):
    for wanted in ("//other.example", "/\\other.example", "https://other.example", "/\t/other.example"):
        form = {"email": "alice@example.com", "password": PASSWORD, "next": wanted}
        assert (
            world.caller().post("/login", data=form, follow_redirects=False).headers["location"]
            == "/dashboard"
        )


def test_sign_in_is_rate_limited(world, alice):
    def attempt(password):
        return world.caller().post("/login", data={"email": "alice@example.com", "password": password})

    world.clock.advance(600 - world.clock.now().timestamp() % 600)
    assert {attempt("a guess").status_code for _ in range(10)} == {401}
    assert attempt(PASSWORD).status_code == 429
    world.clock.advance(1200)
    assert attempt(PASSWORD).url.path == "/dashboard"


def test_registration_needs_sign_up_to_be_on(world):
    form = {"email": "new@example.com", "password": PASSWORD, "display_name": "Newcomer"}
    refused = world.caller().post("/register", data=form)
    assert (refused.status_code, "Sign-up is off" in refused.text) == (403, True)

    world.start(NoEmbedder(), signup=True)
    arrived = world.caller().post("/register", data=form)

    assert (arrived.url.path, "Newcomer" in arrived.text) == ("/dashboard", True)


def test_no_form_is_taken_from_another_site(world, alice, bob, visitor):
    others = Visitor(world, "bob").token
    for path in map(filled, routes("POST")):
        assert visitor.http.post(path, data={"csrf": others}).status_code == 403, path
    form = {"csrf": visitor.token, "content": "Planted."}
    for headers in ({"Origin": "https://other.example"}, {"Sec-Fetch-Site": "same-site"}):
        for path in ("/memories", "/login", "/logout", "/join"):
            assert visitor.http.post(path, data=form, headers=headers).status_code == 403
    assert visitor.http.post("/memories", data={"content": "Planted."}).status_code == 403
    assert alice.listed() == []


def test_an_agents_token_opens_no_page(world, alice):
    agent = world.caller(world.token(alice.user_id, "write"))

    assert agent.get("/connect").status_code == agent.post("/connect/tokens").status_code == 403


def test_hostile_text_stays_text_on_every_page(world, alice, bob, visitor):
    name, tag = HOSTILE[:100], HOSTILE[:48]
    memory = alice.save(f"Before {HOSTILE}", project=name, tags=[tag], sessionId=name)
    memory = ok(alice.patch(f"/api/memories/{memory['id']}", json={"content": f"After {HOSTILE}"}))["memory"]
    ok(alice.event("PostToolUse", HOSTILE, sessionId=name, toolName=tag, project=name))
    told = portable(name, HOSTILE, HOSTILE, title=HOSTILE, project=name, cwd=HOSTILE, branch=HOSTILE)
    told["messages"].append({"role": "tool", "kind": "call", "toolName": tag, "text": HOSTILE})
    (session,) = History(world, alice).put(told)
    ok(alice.post("/api/tokens", json={"name": name}))
    ok(alice.patch("/api/auth/me", json={"displayName": name}))
    alice.context(HOSTILE)
    own = [f"/memories/{memory['id']}{rest}" for rest in ("", "/edit")]
    own += [f"/history/{session['id']}{rest}" for rest in ("", "/delete", "/messages", "/messages/1")]

    for address in (
        *own,
        "/dashboard",
        "/memories",
        "/history",
        "/timeline",
        "/connect",
        "/settings/projects",
    ):
        assert "<script>alert(1)</script>" in visitor.page(address).text, address
    for address in ("/memories", "/history", "/playground", "/welcome", "/timeline", own[2]):
        visitor.page(address, q=HOSTILE, find=HOSTILE, mark=HOSTILE, tags=tag, tag=tag)
    for address in ("/timeline", "/timeline/forget"):
        assert name in visitor.page(address, session=name).text

    policy = visitor.http.get(own[2]).headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert not re.search(r"unsafe|\*|https?:|data:", policy)
    stranger = Visitor(world, "bob")
    assert {stranger.http.get(address).status_code for address in own} == {404}
    assert "alert" not in stranger.page("/dashboard").text


@pytest.mark.parametrize("backend", ["local"])
def test_no_odd_value_fails_a_page(world, alice, visitor):
    chance, history = random.Random(1), History(world, alice)
    (session,) = history.put(portable("s1", "A fact.", "Yes."))
    memory = alice.save("A fact.")
    ok(world.owner.patch(f"/api/admin/users/{alice.user_id}", json={"isAdmin": True}))
    team = ok(alice.post("/api/teams", json={"name": "Core"}))["team"]
    ok(alice.post("/api/teams/Core/agents", json={"name": "Scout"}))
    for method in ("GET", "POST"):
        for path in sorted(routes(method), key=lambda path: "delete" in path or "remove" in path):
            address = path.replace("{team_id}", team["id"]).replace("{agent_id}", "Scout")
            address = filled(address, session["id"] if path.startswith("/history") else memory["id"])
            names = next((own for start, own in OWN_PARAMETERS.items() if path.startswith(start)), PARAMETERS)
            for name in names if method == "GET" else chance.sample(names, 4):
                fields = {name: chance.choice(ODD)} | chance.choice([{}, {"q": "fact"}])
                reply = (
                    visitor.http.get(address, params=fields)
                    if method == "GET"
                    else visitor.post(address, **fields)
                )
                assert reply.status_code < 500, (path, fields)
                Html(reply.text).assert_inert()
    for code in ODD:
        assert world.caller().get("/join", params={"code": code}).status_code == 401
        assert world.caller().post("/join", data={"code": code, "password": PASSWORD}).status_code < 500


def test_an_unknown_address_is_a_page_for_people_and_json_for_programs(visitor):
    assert "There is no such page." in visitor.http.get("/nowhere").text
    assert visitor.http.get("/api/nowhere").json()["error"]["code"] == "NOT_FOUND"
