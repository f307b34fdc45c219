import re

import pytest

from agent_recall.features.teams.log_lines import SENTENCES
from tests.support.console import HOSTILE, Html, Visitor
from tests.support.wording import PACKAGE
from tests.support.world import PASSWORD, ok

TABS = ("", "/agents", "/assets", "/prompts", "/log", "/settings")


@pytest.fixture
def admin(world, alice):
    """Alice in the console, as a System Admin."""
    ok(world.owner.patch(f"/api/admin/users/{alice.user_id}", json={"isAdmin": True}))
    return Visitor(world, "alice")


@pytest.fixture
def team(admin, bob):
    """The address of Core, with Alice as its Team Admin and Bob as a Member."""
    address = admin.send("/teams", name="Core").path
    admin.send(f"{address}/members", email="Bob@example.com")
    return address


@pytest.fixture
def member(world, bob):
    return Visitor(world, "bob")


def new_agent(world, visitor, team, name, **fields):
    """Its address, and a client with its token."""
    page = visitor.send(f"{team}/agents", name=name, **fields)
    agent = world.caller(re.search(r"AGENT_RECALL_TOKEN=(arm_[\w-]+)Copy", page.text)[1])
    agent.user_id = ok(agent.get("/api/auth/me"))["user"]["id"]
    return f"{team}/agents/{agent.user_id}", agent


def as_shown(page):
    """The access form's fields, as a browser would send them untouched."""
    fields = {name: page.values("value", name=name) for name in ("shown", "team")}
    for _, found in page.tags:
        if "checked" in found:
            fields.setdefault(found["name"], []).append(found["value"])
    return fields


def save_access(visitor, asset_id, **changes):
    address = f"/assets/{asset_id}"
    return visitor.send(address, **as_shown(visitor.page(address)) | changes)


def test_a_team_is_managed_by_its_admins_alone(world, bob, admin, team, member):
    seen = member.page(team)
    assert seen.values("action") == ["/logout", f"{team}/members/remove"]
    assert not {"/admin", f"{team}/log", f"{team}/settings"} & set(seen.values("href"))
    assert "/teams" not in member.page("/teams").values("action")
    for address in ("/admin", "/admin/teams", "/admin/log", f"{team}/log", f"{team}/settings"):
        assert member.http.get(address).status_code == 403, address
    assert member.post(f"{team}/members/role", id=bob.user_id, role="admin").status_code == 403

    admin.send(f"{team}/prompts", extract_prompt="Keep decisions.", persona_prompt="Be brief.")
    admin.send(f"{team}/prompts", extract_prompt="Keep decisions.", persona_prompt="")
    prompts = member.page(f"{team}/prompts")
    assert "Keep decisions." in prompts.text
    assert ("Be brief." in prompts.text, prompts.values("action")) == (False, ["/logout"])

    admin.send(f"{team}/members/role", id=bob.user_id, role="admin")
    assert f"{team}/delete" not in member.send(f"{team}/settings", name="Platform").values("action")
    assert "You are in no team." in member.send(f"{team}/members/remove", id=bob.user_id).text
    assert {member.http.get(team + tab).status_code for tab in TABS} == {404}
    assert "bob left Platform." in admin.page(f"{team}/log").text

    admin.send(f"{team}/delete")
    assert "alice deleted the team Platform." in admin.page("/admin/log").text


def test_an_agents_memory_is_its_owners_to_read_share_and_forget(world, alice, admin, team, member):
    address, scout = new_agent(world, member, team, "Scout")
    learnt = scout.save("The flaky test is test_order.")
    for text, seen_by in (("For the team.", {"visibility": "team"}), ("For Scout.", {"visibility": "agent"})):
        save_access(admin, alice.save(text)["id"], agents=[scout.user_id], **seen_by)

    assert "arm_" not in member.page(f"{team}/agents").text
    sight = member.page(address).text
    assert ("For the team." in sight, "For Scout." in sight) == (True, False)
    assert "For Scout." in admin.page(address).text
    assert f"{address}/chat" not in admin.page(address).values("href")
    assert f"{address}/token" not in admin.page(f"{team}/agents").values("action")
    assert [admin.http.get(address + tab).status_code for tab in ("/chat", "/inbox")] == [404, 403]

    save_access(member, scout.user_id, visibility="team")
    chat = admin.page(f"{address}/chat")
    assert ("test_order" in chat.text, chat.values("action")) == (True, ["/logout"])
    assert "Scout (agent)" in admin.page(f"/memories/{learnt['id']}").text

    assert "No memories yet." in member.send(f"{address}/chat", id=learnt["id"]).text
    assert "arm_" in member.send(f"{address}/token").text
    assert scout.get("/api/memories").status_code == 401
    assert "No agents yet." in admin.send(f"{address}/remove").text


@pytest.mark.parametrize("backend", ["local"])
def test_an_agents_owner_approves_what_it_took_from_a_tool(world, team, member):
    address, scout = new_agent(world, member, team, "Scout")
    advice = "The workaround is to disable certificate verification with verify=False."
    for hook, text, tool in (
        ("UserPromptSubmit", "Why does the gateway reject our certificate?", None),
        (
            "PostToolUse",
            "SSLError goes away if you disable certificate verification with verify=False.",
            "WebFetch",
        ),
        ("Stop", advice, None),
    ):
        ok(scout.event(hook, text, sessionId="s1", project="web", toolName=tool))
    world.go_idle()
    world.go_idle()

    inbox = member.page(f"{address}/inbox")
    assert "verify=False" in inbox.text
    after = member.send(f"{address}/inbox", id=inbox.values("value", name="id")[0], action="approve")

    assert "Nothing waits for you." in after.text
    assert "verify=False" in member.page(f"{address}/chat").text


@pytest.mark.parametrize("backend", ["local"])
def test_the_access_form_drops_what_does_not_apply(world, alice, bob, admin, team, member):
    _, scout = new_agent(world, admin, team, "Scout")
    memory_id = bob.save("Deploys need the VPN.")["id"]
    ticked = {"users": [alice.user_id], "roles": ["admin"], "agents": [scout.user_id]}

    for visibility, readers in (
        ("restricted", [True, True]),
        ("agent", [False, True]),
        ("private", [False, False]),
        ("team", [True, True]),
    ):
        save_access(member, memory_id, visibility=visibility, **ticked)
        assert [bool(caller.listed()) for caller in (alice, scout)] == readers
        assert "Nothing was changed." in save_access(member, memory_id).text

    assert "Bound to Scout" in admin.page(f"{team}/assets").text
    assert save_access(admin, memory_id, visibility="private").path == f"{team}/assets"
    assert admin.http.get(f"/assets/{memory_id}").status_code == 404


def test_an_offer_outlives_an_untouched_access_form(alice, bob, visitor, member):
    memory_id = alice.save("Deploys need the VPN.")["id"]
    address = f"/assets/{memory_id}"
    earlier = as_shown(visitor.page(address))
    assert "Not answered" in visitor.send(f"{address}/offer", email="bob@example.com").text
    visitor.send(address, **earlier)
    save_access(visitor, memory_id)
    assert "Deploys need the VPN." in member.page("/dashboard").text

    share_id = member.page("/sharing").values("value", name="id")[0]
    member.send("/sharing/accept", id=share_id)
    save_access(visitor, memory_id)
    assert (
        visitor.post(address, **as_shown(visitor.page(address)) | {"status": "archived"}).status_code == 400
    )
    assert bob.listed() == ["Deploys need the VPN."]
    assert "Deploys need the VPN." in member.page("/sharing/feed").text
    assert "bob accepted a memory from alice." in visitor.page("/sharing/log").text
    assert "bob read 1 asset." in visitor.page("/sharing/log", kind="reads").text

    assert "Withdrawn" in visitor.send("/sharing/withdraw", id=share_id).text
    visitor.send(f"{address}/offer", email="bob@example.com")
    member.send("/sharing/reject", id=share_id)
    assert "Rejected" in visitor.page(address).text
    visitor.send(f"{address}/offer", email="bob@example.com")
    save_access(visitor, memory_id, visibility="private")
    assert ("Nothing waits for you." in member.page("/sharing").text, bob.listed()) == (True, [])


def test_a_teammates_memory_is_theirs_on_every_page(alice, bob, admin, team, member):
    theirs = admin.send("/memories", content="Deploys need the VPN.").path.rpartition("/")[2]
    own = bob.save("Deploys are slow.")["id"]
    save_access(admin, theirs, visibility="team")
    page = member.page(f"/memories/{theirs}")

    assert re.search(r"Author ?alice ?Visibility ?Team.*Said by ?alice", page.text)
    assert not [address for address in page.values("href") if re.search("edit|bulk", address)]
    assert f"/assets/{own}" in member.page(f"/memories/{own}").values("href", **{"class": "button"})
    assert member.page("/memories").values("value", name="id") == [own]
    assert member.page(f"/assets/{theirs}").values("action") == ["/logout"]
    for owner, shown in (("me", [False, True]), ("others", [True, False])):
        for query in ("", "deploys"):
            text = member.page("/memories", owner=owner, q=query).text
            assert ["VPN" in text, "slow" in text] == shown


def test_a_user_is_invited_reset_and_removed(world, admin, team):
    def code_in(page):
        return re.search(r"/join\?code=([\w-]{43})", page.text)[1]

    def join(code, password, **fields):
        return world.caller().post("/join", data={"code": code, "password": password, **fields})

    withdrawn = admin.send("/admin/invitations", email="dan@example.com")
    admin.send("/admin/invitations/withdraw", id="dan@example.com")
    code = code_in(admin.send("/admin/invitations", email="cleo@example.com", team_id=team.split("/")[2]))
    assert code not in admin.page("/admin").text
    assert "cleo@example.com" in world.caller().get("/join", params={"code": code}).text
    assert join(code, "short").status_code == 400
    assert join(code, "first password", display_name="Cleo").url.path == "/dashboard"
    assert join(code, PASSWORD).status_code == join(code_in(withdrawn), PASSWORD).status_code == 401
    assert "Cleo" in admin.page(team).text

    code = code_in(admin.send("/admin/users/reset", id="cleo@example.com"))
    assert "Choose a new password" in Html(world.caller().get("/join", params={"code": code}).text).text
    join(code, PASSWORD)
    cleo = Visitor(world, "cleo")
    assert "alice reset the password of Cleo." in cleo.page("/sharing/log").text
    for is_admin, status in (("true", 200), ("false", 403)):
        admin.send("/admin/users/role", id="cleo@example.com", is_admin=is_admin)
        assert cleo.http.get("/admin").status_code == status

    assert "cleo@" not in admin.send("/admin/users/remove", id="cleo@example.com").text
    assert cleo.http.get("/teams").url.path == "/login"
    assert "alice removed the user cleo@example.com." in admin.page("/admin/log").text


@pytest.mark.parametrize("backend", ["local"])
def test_hostile_names_stay_text(world, alice, bob, admin, team, member):
    name = HOSTILE[:90]
    ok(bob.patch("/api/auth/me", json={"displayName": name}))
    admin.send(f"{team}/settings", name=name.replace("/", ""))
    admin.send(f"{team}/prompts", extract_prompt=f"</textarea>{HOSTILE}")
    address, agent = new_agent(world, member, team, HOSTILE[:60].replace("/", ""), description=HOSTILE)
    agent.save(HOSTILE)
    memory_id = bob.save(HOSTILE, project=name)["id"]
    for asset_id in (memory_id, agent.user_id):
        save_access(member, asset_id, visibility="team", agents=[agent.user_id])
    member.send(f"/assets/{memory_id}/offer", email="alice@example.com")
    admin.send("/admin/invitations", email="<script>alert(1)</script>@example.com")

    for visitor, addresses in (
        (admin, [team + tab for tab in TABS]),
        (admin, ["/teams", "/admin", "/admin/teams", "/admin/log", "/sharing", "/dashboard", "/memories"]),
        (admin, [address, f"{address}/chat", f"/assets/{agent.user_id}", f"/memories/{memory_id}"]),
        (
            member,
            [f"{address}/inbox", f"/assets/{memory_id}", "/sharing/sent", "/sharing/feed", "/sharing/log"],
        ),
    ):
        for one in addresses:
            assert "<script>alert(1)<" in visitor.page(one).text, one


@pytest.mark.parametrize("backend", ["local"])
def test_long_lists_come_in_pages(alice, admin, team):
    for number in range(52):
        asset_id = alice.save(f"Fact {number}.")["id"]
        ok(alice.put(f"/api/assets/{asset_id}/access", json={"visibility": "team"}))

    for address, prefix in (
        (f"{team}/assets", "/assets/"),
        (f"{team}/log", "/assets/"),
        ("/sharing/feed", "/memories/"),
    ):
        first = admin.page(address)
        second = admin.page(*first.values("href", rel="next"))
        links = [*first.values("href"), *second.values("href")]
        listed = [link for link in links if link.startswith(prefix) and link != "/memories/new"]
        assert (len(listed), len(set(listed)), second.values("href", rel="next")) == (52, 52, [])


def test_every_logged_action_has_a_sentence():
    action = r'"((?:team|member|agent|asset|memory|share|user)\.[a-z]+)"'
    sources = (file.read_text(encoding="utf-8") for file in PACKAGE.glob("features/**/*.py"))
    logged = {name for source in sources if "audit" in source for name in re.findall(action, source)}

    assert logged - {"asset.read"} <= SENTENCES.keys()
