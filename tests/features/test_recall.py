from contextlib import closing

import pytest

from agent_recall.backends.models.remote import RemoteEmbedder
from agent_recall.features.indexing.service import Indexer
from tests.support.world import ok

MEMORIES = {
    "identifier": "getUserById returns null for soft-deleted accounts.",
    "path": "Error mapping lives in src/api/errors.py and nowhere else.",
    "error": "ECONNREFUSED 127.0.0.1:5432 in tests means that Postgres is not up yet.",
    "chinese": "数据库迁移必须先在预发环境演练。",
    "mixed": "部署前先运行 make lint，再打标签。",
    "commit": "The leak was fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8.",
    "meaning": "Customers are invoiced on the first day of each month.",
    "decoy": "The user guide lists API errors by id.",
}
QUERIES = [
    ("get_user_by_id", "identifier"),
    ("api/errors.py", "path"),
    ("Error: connect ECONNREFUSED 127.0.0.1:5432", "error"),
    ("迁移数据库要注意什么", "chinese"),
    ("部署 lint", "mixed"),
    ("what did 9fceb02 do", "commit"),
]


@pytest.mark.parametrize("vectors", [False, True])
def test_identifiers_paths_errors_and_chinese_are_found_before_and_after_indexing(
    request, world, alice, vectors
):
    if vectors:
        request.getfixturevalue("with_model")
    for content in MEMORIES.values():
        alice.save(content)

    for _ in range(2):
        assert [alice.recall(query)[0] for query, _ in QUERIES] == [MEMORIES[name] for _, name in QUERIES]
        world.settle()


def test_a_paraphrase_is_found_by_meaning_at_once(world, with_model, alice):
    for content in MEMORIES.values():
        alice.save(content)

    for _ in range(2):
        reply = ok(alice.post("/api/memories/recall", json={"query": "when do we bill clients?"}))
        assert (reply["strategy"], reply["memories"][0]["content"]) == ("hybrid", MEMORIES["meaning"])
        world.settle()


def test_without_a_model_keyword_search_says_so(alice):
    reply = ok(alice.post("/api/memories/recall", json={"query": "anything"}))

    assert reply["strategy"] == "keyword"
    assert reply["notice"].startswith("Keyword search only")


def test_a_project_sees_its_own_and_personal_memories(world, alice):
    for project in ("web", "api", None):
        alice.save(f"Zebra of {project}.", project=project)
    world.settle()

    assert sorted(alice.recall("zebra", project="web")) == ["Zebra of None.", "Zebra of web."]
    assert alice.recall("zebra", project="unknown") == ["Zebra of None."]
    assert len(alice.recall("zebra")) == 3
    assert (
        len(ok(alice.post("/api/memories/recall", json={"query": "zebra", "project": "web"}))["memories"])
        == 2
    )


def test_better_matches_outside_the_filter_crowd_nothing_out(world, alice):
    alice.load([f"Zebra zebra {number}." for number in range(60)], project="web")
    alice.save("A zebra, among many other words that thin it out.", project="web", type="bug", tags=["Z"])
    world.settle()

    assert len(alice.recall("zebra", limit=1, type="bug")) == len(alice.recall("zebra", tags=["z"])) == 1


@pytest.mark.parametrize(
    "query",
    [
        '"zebra',
        "zebra AND (",
        "title:zebra^2",
        "zebra* -x +y",
        "'; DROP TABLE zebra; --",
        "\\zebra\0",
        "[zebra TO",
    ],
)
def test_search_syntax_is_only_text(world, alice, query):
    alice.save("A zebra.")
    world.settle()

    assert alice.recall(query) == ["A zebra."]
    assert alice.recall("*?!") == []


def test_each_recall_is_logged_and_counted(world, alice):
    memory = alice.save("A zebra.")
    alice.recall("zebra")
    alice.recall("giraffe")
    world.settle()

    logs = ok(alice.get("/api/memories/recall-logs"))["logs"]

    assert [(log["query"], log["resultCount"]) for log in logs] == [("giraffe", 0), ("zebra", 1)]
    assert ok(alice.get(f"/api/memories/{memory['id']}"))["memory"]["accessCount"] == 1


def test_reindexing_rebuilds_what_was_lost(world, alice):
    alice.save("A zebra.")
    world.settle()
    world.backend.engine.clear()

    assert ok(world.owner.post("/api/admin/reindex"))["failedJobs"] == 0
    world.settle()

    assert alice.recall("zebra") == ["A zebra."]
    assert (
        ok(alice.get("/api/status")).items()
        >= {"pendingIndex": 0, "pendingVectors": 0, "pendingJobs": 0}.items()
    )


def test_a_new_model_of_another_or_the_same_width_embeds_everything_again(world, alice, embedding_service):
    alice.load(["The zebra cluster needs the VPN.", "Invoices go out monthly."])

    for name in ("first-256", "wider-512", "other-512"):
        with closing(RemoteEmbedder(embedding_service.url, name)) as embedder:
            world.start(embedder)
            assert alice.recall("zebra") == ["The zebra cluster needs the VPN."]
            assert any(map(ok(alice.get("/api/status")).get, ["pendingIndex", "pendingVectors"]))

            world.settle()

            reply = ok(alice.post("/api/memories/recall", json={"query": "Invoices go out monthly."}))
            assert reply["memories"][0]["scores"]["vector"] == pytest.approx(1, abs=1e-3)
            assert ok(alice.get("/api/status"))["pendingVectors"] == 0


@pytest.mark.parametrize("backend", ["local"])
def test_embedding_goes_on_after_a_restart_and_repeats_nothing(world, alice, embedding_service):
    texts = [f"Zebra {number} grazes here." for number in range(100)]

    def embedded():
        return [text for request in embedding_service.requests for text in request["input"] if text in texts]

    with closing(RemoteEmbedder(embedding_service.url, "small-256")) as embedder:
        world.start(embedder)
        world.settle()
        alice.load(texts)
        while not embedded():
            assert world.services[Indexer].step()
        assert ok(alice.get("/api/status"))["pendingVectors"] > 0

        world.start(embedder)
        world.settle()

    assert sorted(embedded()) == sorted(texts)


def test_a_broken_embedding_service_stops_neither_saving_nor_recall(world, alice, embedding_service):
    with closing(RemoteEmbedder(embedding_service.url, "small-256")) as embedder:
        world.start(embedder)
        world.settle()
        embedding_service.status = 500
        alice.save("A zebra.")
        world.settle()

        reply = ok(alice.post("/api/memories/recall", json={"query": "zebra"}))

    assert len(reply["memories"]) == 1
    assert "status 500" in reply["notice"]
