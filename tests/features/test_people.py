"""What admins do with users and teams."""

import pytest

from agent_recall.kernel.clock import DAY, HOUR
from tests.support.distilling import talk
from tests.support.remains import holders
from tests.support.teams import Team, logged, offer, open_to
from tests.support.transcripts import History, portable
from tests.support.world import PASSWORD, ok


def join(world, link, password=PASSWORD):
    browser = world.caller()
    return browser, browser.post(
        "/api/auth/join", json={"code": link.partition("code=")[2], "password": password}
    )


def log_in(world, email, password):
    return world.caller().post("/api/auth/login", json={"email": email, "password": password}).status_code


def invite(world, email, **fields):
    return ok(world.owner.post("/api/admin/invitations", json={"email": email, **fields}))["url"]


def test_an_invitation_makes_an_account_in_a_team_once(world, team):
    link = invite(world, "Dana@Example.com", teamId="platform", role="Admin")

    browser, joined = join(world, link)

    assert ok(joined)["user"]["email"] == "dana@example.com"
    assert [(t["name"], t["role"]) for t in ok(browser.get("/api/teams"))["teams"]] == [("Platform", "admin")]
    assert join(world, link)[1].status_code == 401
    assert ok(world.owner.get("/api/admin/invitations"))["invitations"] == []
    assert world.owner.post("/api/admin/invitations", json={"email": "dana@example.com"}).status_code == 409


@pytest.mark.parametrize("end", ["withdrawn", "replaced", "old"])
def test_an_invitation_ends(world, end):
    link = invite(world, "dana@example.com")
    if end == "withdrawn":
        ok(world.owner.delete("/api/admin/invitations/dana@example.com"))
    elif end == "replaced":
        invite(world, "dana@example.com")
    else:
        world.clock.advance(8 * DAY)

    assert join(world, link)[1].status_code == 401


def test_a_reset_ends_the_password_and_the_browsers_and_the_user_is_told(world, alice):
    browser = world.caller()
    ok(browser.post("/api/auth/login", json={"email": alice.email, "password": PASSWORD}))

    link = ok(world.owner.post(f"/api/admin/users/{alice.email}/password", json={}))["url"]

    assert (log_in(world, alice.email, PASSWORD), browser.get("/api/auth/me").status_code) == (401, 401)
    ok(join(world, link, "another long one")[1])
    assert (log_in(world, alice.email, "another long one"), join(world, link)[1].status_code) == (200, 401)
    assert [action for _, action in logged(alice)] == ["user.reset", "user.password"]

    reset = {"password": "set by the admin", "revokeTokens": True}
    ok(world.owner.post(f"/api/admin/users/{alice.user_id}/password", json=reset))
    assert (log_in(world, alice.email, reset["password"]), alice.get("/api/auth/me").status_code) == (
        200,
        401,
    )


def test_who_may_manage_what(world, alice, bob, carol):
    team = Team(world, "Platform", bob, admins=[alice])
    joining, members = {"email": carol.email}, f"{team.path}/members"

    assert alice.post("/api/teams", json={"name": "Mine"}).status_code == 403
    assert alice.get("/api/admin/users").status_code == alice.delete(team.path).status_code == 403
    assert (bob.post(members, json=joining).status_code, carol.post(members, json=joining).status_code) == (
        403,
        404,
    )
    assert bob.patch(f"{members}/{bob.email}", json={"role": "admin"}).status_code == 403
    assert world.caller(world.token(alice.user_id, "write")).post(members, json=joining).status_code == 403
    ok(alice.post(members, json=joining))
    ok(world.owner.delete(f"{members}/me"))
    assert "last Team Admin" in alice.delete(f"{members}/me").text
    ok(bob.delete(f"{members}/me"))
    assert [member["email"] for member in ok(carol.get(members))["members"]] == [alice.email, carol.email]

    ok(world.owner.patch(f"/api/admin/users/{bob.email}", json={"isAdmin": True}))
    assert bob.delete("/api/admin/users/owner@localhost").status_code == 403
    ok(bob.delete(team.path))
    assert ok(alice.get("/api/teams"))["teams"] == []
    assert logged(bob, system=True)[-2:] == [("Owner", "user.promote"), ("bob", "team.delete")]


def test_removal_ends_access_at_once_and_leaves_no_stored_byte(world, team, alice, bob):
    scout = team.agent(alice, "scout")
    shared = alice.save("Deploys need the zqxwalrus VPN.", project="zqxwalrus", tags=["zqxwalrus"])
    open_to(alice, shared)
    open_to(alice, scout)
    ok(bob.post(f"/api/shares/{offer(alice, shared, bob)}/accept"))
    for caller in (alice, scout):
        talk(caller, "s1", "We use the zqxwalrus queue.", project="zqxwalrus")
    History(world, alice).put(portable("old", "On zqxwalrus."))
    assert (len(alice.recall("zqxwalrus VPN")) > 1, shared["content"] in bob.recall("VPN")) == (True, True)

    ok(world.owner.delete(f"/api/admin/users/{alice.email}"))

    assert [caller.get("/api/memories").status_code for caller in (alice, scout)] == [401, 401]
    assert (bob.recall("VPN queue"), bob.listed(), log_in(world, alice.email, PASSWORD)) == ([], [], 401)
    for _ in range(2):
        world.settle()
        world.clock.advance(HOUR)
    world.settle()
    assert holders(world, "zqxwalrus") == []
    assert world.user("alice").listed() == []


def test_a_teams_prompt_guides_its_members_and_agents(world, team, alice, bob, llm):
    prompt = {"extractPrompt": "Keep what concerns billing."}
    assert bob.patch(f"{team.path}/prompts", json=prompt).status_code == 403
    ok(world.owner.patch(f"{team.path}/prompts", json=prompt))
    scout = team.agent(alice, "scout")

    def guidance(caller, session):
        talk(caller, session, f"We use Stripe for invoices in {session}.")
        world.settle()
        return llm.service.requests[-1]["body"]["messages"][0]["content"]

    assert "concerns billing" in guidance(alice, "s1")
    ok(alice.patch("/api/distill/settings", json={"extractPrompt": "Keep what concerns me."}))
    assert "concerns billing" not in guidance(alice, "s2")
    assert "concerns billing" in guidance(scout, "s3")


def test_ones_own_change_of_password_is_logged(world, alice):
    ok(alice.patch("/api/auth/me", json={"password": "a new long password"}))

    latest = ok(world.owner.get("/api/audit", params={"system": True}))["entries"][0]
    assert (latest["action"], latest["actorId"]) == ("user.password", alice.user_id)


def test_links_end_with_their_senders_role(world, alice, bob):
    ok(world.owner.patch(f"/api/admin/users/{alice.email}", json={"isAdmin": True}))
    links = [
        ok(alice.post(f"/api/admin/users/{bob.email}/password", json={}))["url"],
        ok(alice.post("/api/admin/invitations", json={"email": "new@example.com"}))["url"],
    ]

    ok(world.owner.patch(f"/api/admin/users/{alice.email}", json={"isAdmin": False}))

    assert [join(world, link)[1].status_code for link in links] == [401, 401]
    assert ok(world.owner.get("/api/admin/invitations"))["invitations"] == []


def test_a_role_changes_only_when_one_is_named_and_needs_a_team(world, team, alice):
    team.add(alice, "admin")

    again = ok(world.owner.post(f"{team.path}/members", json={"email": alice.email}))
    teamless = world.owner.post("/api/admin/invitations", json={"email": "new@example.com", "role": "admin"})

    assert (again["member"]["role"], teamless.status_code) == ("admin", 400)
