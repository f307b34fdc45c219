"""Who reads an asset, and what they get of it."""

import pytest

from tests.support.distilling import atoms, briefing, talk
from tests.support.teams import Team, logged, offer, open_to, titles, tool
from tests.support.tools import contents
from tests.support.world import ok

VPN, ASKED = "Staging deploys need the Kestrel VPN.", "Which VPN do staging deploys need?"


def ways_in(caller, memory):
    """Whether each gives the memory."""
    replies = [
        caller.get(f"/api/memories/{memory['id']}").text,
        caller.get(f"/api/memories/{memory['id']}/versions").text,
        caller.get(f"/api/assets/{memory['id']}").text,
        caller.get("/api/memories/shared-feed").text,
        caller.listed(),
        caller.listed(project="web"),
        caller.recall(ASKED),
        caller.recall(ASKED, project="web"),
        caller.context(ASKED, project="web")["context"],
        briefing(caller),
        titles(caller),
        tool(caller, "recall", query=ASKED, project="web"),
        tool(caller, "get", id=memory["id"]),
        tool(caller, "team_feed"),
    ]
    return {memory["content"] in str(reply) for reply in replies}


def test_a_teammate_gets_it_by_every_way_in_until_they_leave(world, team, alice, bob, carol):
    memory = alice.save(VPN, project="web")
    assert ways_in(bob, memory) == ways_in(world.owner, memory) == {False}

    open_to(alice, memory)
    assert (ways_in(bob, memory), ways_in(carol, memory)) == ({True}, {False})
    world.settle()
    assert ways_in(bob, memory) == {True}
    assert f"shared by alice] {VPN}" in bob.context(ASKED, project="web")["context"]
    assert (bob.injected(ASKED, project="api"), bob.stats()["total"]) == ([], 0)
    assert VPN not in bob.get("/api/memories/export").text

    team.remove(bob)
    assert ways_in(bob, memory) == {False}
    assert VPN not in bob.get("/api/hooks/last").text + bob.get("/api/memories/recall-logs").text


@pytest.mark.parametrize("end", ["private", "archived", "forgotten", "owner leaves", "team ends"])
def test_access_ends_with_the_next_request_whatever_the_index_holds(world, team, alice, bob, end):
    open_to(alice, memory := alice.save(VPN, project="web"))
    world.go_idle()
    assert bob.recall(ASKED) == [VPN]

    {
        "private": lambda: open_to(alice, memory, "private"),
        "archived": lambda: open_to(alice, memory, status="archived"),
        "forgotten": lambda: ok(alice.delete(f"/api/memories/{memory['id']}")),
        "owner leaves": lambda: (team.remove(alice), team.add(alice)),
        "team ends": lambda: ok(world.owner.delete(team.path)),
    }[end]()

    assert ways_in(bob, memory) == {False}
    assert alice.listed() == [VPN] * (end != "forgotten")


def test_a_thousand_better_matches_that_are_closed_crowd_out_nothing(world, backend, team, alice, bob, carol):
    team.add(carol)
    count = 1000 if backend == "local" else 100  # Still more than any search looks at.
    alice.load((f"Staging deploys need VPN {n}." for n in range(count)), project="web")
    for memory in ok(alice.get("/api/memories", params={"limit": count // 10}))["memories"]:
        open_to(alice, memory, "restricted", users=[carol.email])
    weak = alice.save(
        "Ask the office about the VPN, the printers, the badges and the parking.", project="web"
    )
    open_to(alice, weak)
    world.go_idle()

    assert bob.recall(ASKED, limit=1) == bob.recall(ASKED, limit=1, project="web") == [weak["content"]]


def test_a_shared_memory_is_found_by_its_meaning(world, with_model, team, alice, bob):
    open_to(alice, alice.save("The database is backed up every night."))
    alice.save("The database is backed up every hour.")
    world.go_idle()

    assert bob.recall("how often do we snapshot postgres") == ["The database is backed up every night."]


def test_only_the_owner_changes_it_and_a_team_admin_manages_it_while_the_team_reads_it(
    world, team, alice, bob
):
    open_to(alice, memory := alice.save(VPN))
    address, access = f"/api/memories/{memory['id']}", f"/api/assets/{memory['id']}/access"
    for other in (bob, world.owner):
        assert (
            other.patch(address, json={"content": "No."}).status_code
            == other.delete(address).status_code
            == 403
        )
        assert other.post(f"{address}/share", json={"email": bob.email}).status_code == 403
    assert bob.put(access, json={"visibility": "private"}).status_code == 403
    agent = world.caller(world.token(alice.user_id, "write"))
    assert agent.put(access, json={"visibility": "private"}).status_code == 403

    assert open_to(world.owner, memory, "private") is None

    assert world.owner.put(access, json={"visibility": "team"}).status_code == 404
    assert (bob.listed(), alice.listed()) == ([], [VPN])


def test_an_asset_has_a_version_and_a_use_count_and_hides_what_came_before_sharing(world, team, alice, bob):
    def edit(memory, content):
        return ok(alice.patch(f"/api/memories/{memory['id']}", json={"content": content}))["memory"]

    first = alice.save("The VPN is zqxwalrus.", sessionId="zqxwalrus")
    open_to(alice, second := edit(first, "Staging needs a VPN."))
    third = edit(second, VPN)
    bob.recall(ASKED)
    world.settle()

    asset = ok(bob.get(f"/api/assets/{third['id']}"))["asset"]
    facts = [asset[name] for name in ("id", "kind", "version", "status", "visibility", "useCount")]
    assert (facts, asset["owner"]["name"]) == ([first["id"], "memory", 3, "active", "team", 1], "alice")
    versions = ok(bob.get(f"/api/memories/{third['id']}/versions"))["versions"]
    assert contents(versions) == [second["content"], VPN]
    earlier = [bob.get(f"/api/memories/{first['id']}").text, bob.listed(asOf=first["createdAt"]), versions]
    assert "zqxwalrus" not in str(earlier)
    assert bob.post("/api/memories", json={"content": VPN}).json()["deduped"] is False


def test_what_is_derived_in_private_does_not_join_a_shared_memory(world, team, alice, bob):
    talk(alice, "s1", "We use Postgres.")
    world.settle()
    open_to(alice, atoms(alice)[0])

    talk(alice, "s2", "We use Postgres because zqxwalrus demands it.")
    world.settle()

    given = [bob.get("/api/memories").text, briefing(bob), bob.get("/api/layers?project=web").text]
    assert (bob.listed(), "zqxwalrus" in str(given)) == (["We use Postgres."], False)


def test_a_summary_keeps_no_copy_of_what_a_teammate_had_shared(world, team, alice, bob):
    open_to(alice, memory := alice.save(VPN, project="web"))
    assert bob.injected(ASKED, project="web", sessionId="s1") == [VPN]
    talk(bob, "s1", ASKED, ("agent", f"{VPN} I renamed the billing module."))
    world.settle()

    open_to(alice, memory, "private")

    assert ("billing module" in briefing(bob), "Kestrel" in briefing(bob)) == (True, False)


def test_access_names_only_members_and_says_what_is_wrong(world, team, alice, carol):
    address = f"/api/assets/{alice.save(VPN)['id']}/access"
    other = Team(world, "Other", carol)

    def refusal(**body):
        return alice.put(address, json=body).json()["error"]["message"]

    assert "carol@example.com is not a member" in refusal(visibility="restricted", users=[carol.email])
    assert "no team of this name" in refusal(visibility="team", teamId=other.id)
    assert "no agent of this name" in refusal(visibility="agent", agents=["scout"])
    assert "Only a restricted" in refusal(visibility="team", roles=["admin"])
    other.add(alice)
    assert refusal(visibility="team") == "Say which team: Other, Platform."


@pytest.mark.parametrize("end", ["withdraw", "reject"])
def test_one_memory_goes_to_one_person_once_they_accept(world, alice, bob, carol, end):
    memory = alice.save(VPN, project="web")
    share = offer(alice, memory, bob)
    assert (offer(alice, memory, bob), ways_in(bob, memory)) == (share, {False})
    (invite,) = ok(bob.get("/api/shares/incoming"))["invites"]
    assert (invite["content"], invite["fromEmail"]) == (VPN, alice.email)
    agent = world.caller(world.token(bob.user_id, "write"))
    accepting = [
        other.post(f"/api/shares/{share}/accept").status_code for other in (carol, alice, agent, bob)
    ]

    assert (accepting, ways_in(bob, memory), ways_in(carol, memory)) == (
        [404, 404, 403, 200],
        {True},
        {False},
    )
    assert contents(tool(alice, "team_feed")["memories"]) == [VPN]

    ok({"withdraw": alice, "reject": bob}[end].post(f"/api/shares/{share}/{end}"))

    assert (ways_in(bob, memory), bob.post(f"/api/shares/{share}/accept").status_code) == ({False}, 404)
    (sent,) = ok(alice.get("/api/shares/outgoing"))["shares"]
    assert sent["status"] == {"withdraw": "withdrawn", "reject": "rejected"}[end]


def test_the_log_tells_who_read_changed_and_shared_and_holds_no_content(world, team, alice, bob):
    open_to(alice, memory := alice.save(VPN))
    bob.recall(ASKED)
    world.settle()
    memory = ok(alice.patch(f"/api/memories/{memory['id']}", json={"content": f"{VPN}!"}))["memory"]
    tool(alice, "team_share", id=memory["id"], email=bob.email)
    ok(alice.delete(f"/api/memories/{memory['id']}"))
    open_to(alice, alice.save("Only for Bob."), "restricted", users=[bob.email])
    bob.recall("Bob")
    world.settle()

    both = [("alice", "asset.access"), ("bob", "asset.read"), ("alice", "memory.update")]
    private = [("alice", "memory.share"), ("alice", "memory.delete"), *both[:2]]
    assert [entry for entry in logged(alice)[1:] if entry[1] != "asset.delete"] == both + private
    assert logged(world.owner, teamId=team.id)[3:] == [*both, ("alice", "asset.delete")]
    assert "Kestrel" not in str([tool(alice, "audit"), world.owner.get(f"/api/audit?teamId={team.id}").text])
    assert (
        bob.get(f"/api/audit?teamId={team.id}").status_code
        == bob.get("/api/audit?system=1").status_code
        == 403
    )
    first = ok(alice.get("/api/audit?limit=2"))
    assert logged(alice, cursor=first["next"]) == logged(alice)[:-2]


def test_offers_come_in_pages(world, alice, bob):
    for number in range(3):
        offer(alice, alice.save(f"Note {number}."), bob)
        world.clock.advance(1)
    second = {"limit": 1, "offset": 1}

    got = ok(bob.get("/api/shares/incoming", params=second))["invites"]
    sent = ok(alice.get("/api/shares/outgoing", params=second))["shares"]

    assert [share["content"] for share in got + sent] == ["Note 1."] * 2
