"""Browsing, relations, and the export format."""

import base64
import json

from tests.support.distilling import atoms, talk
from tests.support.teams import open_to
from tests.support.tools import contents
from tests.support.transcripts import PIXEL, portable
from tests.support.world import local_only, ok


def said(reply):
    return contents(reply["memories"])


def test_lessons_patterns_versions_and_timelines(world, alice, tools):
    fact = alice.save("The port is 80.", sessionId="s1", project="web")
    world.clock.advance(10)
    lesson = tools.lesson_save(content="Never retry a payment.")["memory"]
    alice.save("Retry with a growing pause.", type="pattern", sessionId="s1")
    alice.save("Name tests by behaviour.", type="pattern")

    assert said(tools.patterns(query="retry")) == ["Retry with a growing pause."]
    world.settle()
    assert "The port is 80." in str(tools.overview(project="web"))
    assert (len(said(tools.patterns())), len(said(tools.insight_list()))) == (2, 3)
    assert [(s["sessionId"], s["memoryCount"], s["projects"]) for s in tools.sessions()["sessions"]] == [
        ("s1", 2, ["web"])
    ]
    in_order = ["The port is 80.", "Retry with a growing pause."]
    assert said(tools.session_timeline(sessionId="s1")) == said(tools.timeline(sessionId="s1")) == in_order
    assert said(tools.timeline(createdBefore=lesson["createdAt"])) == ["The port is 80."]
    assert said(tools.timeline(createdAfter=lesson["createdAt"], limit=1)) == ["Name tests by behaviour."]
    tools.update(id=fact["id"], content="The port is 81.")
    assert contents(tools.versions(id=fact["id"])["versions"]) == ["The port is 80.", "The port is 81."]
    assert "not a lesson" in tools.refusal("lesson_delete", id=fact["id"])
    assert (tools.lesson_delete(id=lesson["id"])["deleted"], len(said(tools.insight_list()))) == (True, 2)


def test_files_commits_and_images(world, connect, alice, tools):
    sha = "4f2a9c1d" + "0" * 32
    on_commit = connect(alice, **{"x-agent-recall-checkout": json.dumps({"commit": sha})})
    on_commit.save(content="Rounding in src/pay.py is half up.", project="web")
    alice.save("src/pay.py\ndef charge", tags=["file-summary"], type="pattern")
    alice.save("src/repay.py and src/pay.pyc are other files.")
    alice.save("4f2a9c1 mends the rounding.", tags=["commit"])
    alice.save("The checkout screenshot shows a red banner.", tags=["vision"])
    committed = "Bash: git commit -am Mend\n[main 4f2a9c1] Mend the rounding\n 1 file changed"
    talk(
        alice, "s1", ("tool", "Edit: src/pay.py\nThe file has been changed."), ("tool", committed), ends=False
    )
    session = portable("shots", "The banner overlaps the checkout button.")
    picture = {"mediaType": "image/png", "name": "banner.png", "data": base64.b64encode(PIXEL).decode()}
    session["messages"][0]["attachments"] = [picture]
    ok(alice.post("/api/history/sessions", json={"sessions": [session]}))
    world.settle()

    history = tools.file_history(path="./src/pay.py")
    assert said(history) == ["src/pay.py\ndef charge", "Rounding in src/pay.py is half up."]
    assert [call["sessionId"] for call in history["calls"]] == ["s1"]
    for found in (tools.commits(), tools.commits(query="rounding"), tools.commit_lookup(sha=sha.upper())):
        assert [(c["sha"], c["subject"], c["sessionId"]) for c in found["commits"]] == [
            ("4f2a9c1", "Mend the rounding", "s1")
        ]
        assert said(found)[0] == "4f2a9c1 mends the rounding."
    assert said(tools.commit_lookup(sha="4f2a9c1"))[1:] == ["Rounding in src/pay.py is half up."]
    assert tools.commit_lookup(sha="abcdef0") == {"memories": [], "commits": []}
    seen = tools.vision_search(query="banner")
    assert said(seen) == ["The checkout screenshot shows a red banner."]
    assert [alice.get(image["route"]).content for image in seen["images"]] == [PIXEL]


def test_the_graph_relations_and_facets(alice, tools):
    queue = alice.save("We use Heron.", project="web", tags=["Queues"], sessionId="s1")
    retry = alice.save("Retry twice.", project="web", tags=["queues"], type="lesson")
    alice.save("Tabs, not spaces.", type="preference")
    alice.save("The sky is blue.")

    graph = tools.graph_query(query="heron")
    assert {(edge["from"], edge["relation"], edge["to"]) for edge in graph["edges"]} == {
        (f"mem:{queue['id']}", *rest)
        for rest in (
            ("belongs_to", "project:web"),
            ("has_tag", "tag:queues"),
            ("in_session", "session:s1"),
            ("is_type", "type:fact"),
        )
    }
    assert [node["name"] for node in tools.graph_query(query="QUEUE")["nodes"]] == [
        "queues",
        "Retry twice.",
        "We use Heron.",
    ]
    few = ok(alice.get("/api/graph/query", params={"limit": 3}))
    assert (len(few["nodes"]), len(few["edges"]), few["truncated"]) == (3, 1, True)
    related = tools.relations(id=queue["id"])["related"]
    assert [(one["content"], one["shares"]) for one in related] == [
        ("Retry twice.", ["project", "tag"]),
        ("The sky is blue.", ["type"]),
    ]
    assert contents(ok(alice.get(f"/api/memories/{queue['id']}/relations"))["related"]) == contents(related)

    for _ in range(2):
        tagged = tools.facet_tag(id=retry["id"], dimension="team", value="payments")["memory"]
    assert (tagged["version"], tagged["tags"]) == (2, ["queues", "team:payments"])
    assert said(tools.facet_query(dimension="Team", value="payments")) == ["Retry twice."]
    assert "47 characters" in tools.refusal("facet_tag", id=retry["id"], dimension="a" * 30, value="b" * 30)


def test_verifying_looks_for_the_words_that_a_memory_came_from(world, alice, tools):
    talk(alice, "s1", "We decided to use Heron for invoices.")
    world.settle()
    (atom,) = atoms(alice)

    assert all(
        words in tools.verify(id=atom["id"])
        for words in ("exists: true", "1 (latest)", "doubts: none", "found as quoted")
    )
    ok(alice.put("/api/settings", json={"autoForgetDays": 1}))
    world.clock.advance(2 * 86_400)
    assert tools.auto_forget()["stale"] == 2
    tools.update(id=atom["id"], content="We use Heron for invoices and mail.")
    assert "1 (superseded)" in tools.verify(id=atom["id"])
    latest = tools.versions(id=atom["id"])["versions"][-1]
    checked = ok(alice.get(f"/api/memories/{latest['id']}/verify"))
    assert ([s["finding"] for s in checked["sources"]], len(checked["doubts"])) == (["gone"], 1)
    assert tools.verify(id="unknown") == "exists: false"


def test_an_export_in_the_format_imports_whole(connect, bob, tools):
    def row(number, content, **fields):
        name, at = f"00000000-0000-4000-8000-00000000000{number}", f"2026-03-0{number}T10:00:00.000Z"
        blank = dict.fromkeys(("project", "sessionId", "eventId", "expiresAt", "parentId", "lastAccessedAt"))
        plain = {
            "origin": "web",
            "type": "fact",
            "tags": [],
            "version": 1,
            "isLatest": True,
            "accessCount": 0,
        }
        return (
            blank
            | plain
            | {"id": name, "chainId": name, "content": content, "createdAt": at, "updatedAt": at}
            | fields
        )

    first = row(1, "Port 80.", project="web", isLatest=False)
    rows = [
        first,
        row(
            2, "Port 81.", project="web", chainId=first["id"], parentId=first["id"], version=2, accessCount=3
        ),
        row(3, "Bash: make test\nAll passed.", origin="hook", sessionId="s1", eventId="evh_12345678"),
        row(
            4,
            "别用制表符。",
            origin="agent",
            type="lesson",
            tags=["style"],
            expiresAt="2026-04-01T00:00:00.000Z",
        ),
        row(5, "A session.", origin="summary", type="workflow", sessionId="s1"),
    ]

    assert getattr(tools, "import")(memories=rows) == {"imported": 5, "skipped": 0, "replaced": 0}

    export = tools.export()
    for given, stored in zip(rows, export["memories"], strict=True):
        same = {name: value for name, value in given.items() if name != "accessCount"}
        assert {name: stored[name] for name in same} == json.loads(
            json.dumps(same).replace(".000Z", ".000000Z")
        )
    assert (export["format"], export["memories"][1]["accessCount"]) == ("agent-recall/v1", 3)
    again = getattr(connect(bob), "import")
    assert [again(memories=export["memories"])["imported"] for _ in range(2)] == [5, 0]
    later = row(6, "Port 82.", project="web", chainId=first["id"], version=3)
    assert (again(memories=[later], strategy="merge")["imported"], bob.listed(project="web")) == (
        1,
        ["Port 82."],
    )
    assert "memories.1.content" in tools.refusal("import", memories=[{"content": "Fine."}, {}])


def test_sharing_and_the_log(connect, alice, bob, tools):
    memory, theirs = alice.save("Deploys need the VPN."), connect(bob)

    offered = tools.team_share(id=memory["id"], email=bob.email)

    assert (offered["shared"], offered["delivery"], said(theirs.team_feed())) == (True, "pending", [])
    ok(bob.post(f"/api/shares/{offered['share']['id']}/accept"))
    assert said(theirs.team_feed()) == said(tools.team_feed()) == ["Deploys need the VPN."]
    assert {"memory.share", "share.accept", "asset.read"} <= {
        entry["action"] for entry in tools.audit()["entries"]
    }


@local_only
def test_a_teammate_finds_what_is_shared_and_none_of_where_it_came_from(connect, team, alice, bob):
    shared, theirs = alice.save("We use Heron.", sessionId="private-session", project="web"), connect(bob)
    alice.save("Heron costs too much.", project="web")
    open_to(alice, shared)

    assert [node["name"] for node in theirs.graph_query(query="heron")["nodes"]] == [
        "We use Heron.",
        "web",
        "fact",
    ]
    assert (theirs.relations(id=shared["id"]), "shared by alice" in theirs.verify(id=shared["id"])) == (
        {"related": []},
        True,
    )
    assert (
        theirs.batch_forget(ids=[shared["id"]])["matched"]
        == theirs.batch_forget(project="web")["matched"]
        == 0
    )
    assert "owner" in theirs.refusal("facet_tag", id=shared["id"], dimension="a", value="b")


@local_only
def test_no_tool_reaches_into_or_out_of_a_chosen_folder(alice, tools, isolated):
    outside = tools.lesson_save(content="The outside lesson of a.py.")["memory"]
    inside = isolated.lesson_save(content="The inside lesson of a.py.")["memory"]
    getattr(isolated, "import")(
        memories=[{"content": "Imported inside."}, outside | {"content": "Inside."}], strategy="replace"
    )

    for caller, own, other in ((tools, outside, "inside"), (isolated, inside, "outside")):
        replies = [
            caller.export(), caller.insight_list(), caller.timeline(), caller.next(), caller.frontier(),
            caller.graph_query(query="lesson"), caller.relations(id=own["id"]),
            caller.file_history(path="a.py"), caller.batch_forget(type="lesson", dryRun=True),
            caller.reflect(),
        ]  # fmt: skip
        assert other not in str(replies).lower()
    assert (isolated.batch_forget(type="lesson")["deleted"], outside["content"] in alice.listed()) == (
        1,
        True,
    )
