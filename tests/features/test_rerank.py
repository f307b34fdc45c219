import json

import pytest

from agent_recall.backends.models.cross_encoder import CrossEncoder
from agent_recall.ports.embedder import NoEmbedder
from agent_recall.ports.table import Key
from tests.support.tools import contents, eventually
from tests.support.world import ok

KEY = "Zq81mXv04TbnLp62RwyC7h3k"
QUERY = "How many people live in Berlin?"
ECHO = "Many people live near Berlin, people say."
ANSWER = "Berlin had a population of 3,520,031 registered inhabitants."


def recall(user, query=QUERY, **fields):
    return ok(user.post("/api/memories/recall", json={"query": query, **fields}))


def put(user, **fields):
    return user.put("/api/settings", json={f"rerank{name}": value for name, value in fields.items()})


def logged(user):
    log = ok(user.get("/api/memories/recall-logs"))["logs"][0]
    return log["rerankModel"], log["rerankApplied"], log["rerankError"]


def assert_fused_order_stands(user, cause, query=QUERY):
    plain, reply = recall(user, query, rerank=False), recall(user, query, rerank=True)
    assert contents(reply["memories"]) == contents(plain["memories"]) != []
    assert (reply["reranked"], reply["memories"][0]["scores"]["rerank"]) == (False, None)
    assert cause in reply["notice"]
    return reply["notice"]


@pytest.fixture
def alice(alice):
    alice.load([ECHO, ANSWER])
    return alice


@pytest.fixture
def api(alice, chat_service):
    ok(put(alice, Enabled=True, BaseUrl=chat_service.url, Model="judge", ApiKey=KEY))
    return chat_service


def test_the_setting_reranks_one_users_recalls_and_never_a_hook(world, alice, bob, api):
    reply = recall(alice, limit=1)
    assert (contents(reply["memories"]), reply["reranked"], reply["strategy"]) == ([ANSWER], True, "keyword")
    assert (reply["memories"][0]["scores"]["rerank"], logged(alice)) == (1, ("judge", True, None))

    bob.load([ECHO, ANSWER])
    for plain in (recall(alice, rerank=False), recall(bob)):
        assert (contents(plain["memories"]), plain["reranked"]) == ([ECHO, ANSWER], False)
    alice.context(QUERY)
    assert recall(alice, "zebra")["memories"] == []
    reader = world.caller(world.token(alice.user_id, "read"))
    assert_fused_order_stands(reader, "rights")
    assert (put(reader, Enabled=False).status_code, len(api.requests)) == (403, 1)


def test_the_fused_order_stands_when_it_fails_or_is_late(world, alice, api):
    api.script = [(500, {"message": f"Overloaded, {KEY}"})]
    assert KEY not in assert_fused_order_stands(alice, "Overloaded")

    ok(put(alice, TimeoutMs=100))
    api.awake.clear()
    world.clock.advance(1)
    assert_fused_order_stands(alice, "did not answer within 0.1 seconds")
    world.clock.advance(1)
    notice = recall(alice)["notice"]
    model, applied, error = logged(alice)
    assert (model, applied, error in notice) == ("judge", False, True)


def test_a_key_is_masked_and_goes_only_where_it_was_first_sent(world, alice, api):
    shown = alice.get("/api/settings")
    assert (ok(shown)["rerankApiKeyPreview"], ok(shown)["rerankKind"]) == ("…7h3k", "api")
    assert KEY not in shown.text + str(world.table.get(Key(f"USER#{alice.user_id}", "RERANK")).data)
    assert "again" in put(alice, BaseUrl=f"{api.url}/v1").text
    for bad in ({"BaseUrl": "ftp://127.0.0.1", "ApiKey": KEY}, {"Model": ""}, {"TimeoutMs": 60_000}):
        assert put(alice, **bad).status_code == 400

    recall(alice)
    assert ok(put(alice, ApiKey=""))["rerankApiKeyPreview"] is None
    recall(alice)
    assert [request["headers"]["Authorization"] for request in api.requests] == [f"Bearer {KEY}", None]


def test_a_tool_asks_the_chat_model_and_the_call_is_counted(alice, chat_service):
    ok(put(alice, Kind="chat"))
    assert_fused_order_stands(alice, "model add")
    draft = {"provider": "compatible", "model": "qwen3", "baseUrl": chat_service.url}
    ok(alice.post("/api/llm-configs", json=draft))
    chat_service.text = '{"1": 2, "2": 9}'

    call = {"name": "memory_smart_search", "arguments": {"query": QUERY, "rerank": True}}
    reply = json.loads(ok(alice.post("/api/mcp/tools/call", json=call))["content"][0]["text"])
    assert (contents(reply["memories"]), reply["reranked"]) == ([ANSWER, ECHO], True)
    assert [hit["scores"]["rerank"] for hit in reply["memories"]] == [0.9, 0.2]
    assert ok(alice.get("/api/llm-usage"))["byCapability"]["rerank"]["calls"] == 1


@pytest.mark.parametrize("backend", ["local"])
def test_the_cross_encoder_loads_on_first_use_and_has_no_say_on_chinese(world, alice, cross_encoder):
    world.backend.cross_encoder = CrossEncoder(cross_encoder.name)
    world.start(NoEmbedder())

    assert_fused_order_stands(alice, "is loading")
    ok(put(alice, Enabled=True, TimeoutMs=15_000))
    eventually(lambda: recall(alice)["reranked"])
    assert contents(recall(alice)["memories"]) == [ANSWER, ECHO]

    chinese = "Many people live in Berlin 柏林的常住人口大约是三百五十万"
    alice.load([chinese, "柏林以博物馆闻名"])
    assert_fused_order_stands(alice, "query's language", "柏林有多少人口")
    fused, reranked = (contents(recall(alice, rerank=asked)["memories"]) for asked in (False, True))
    assert reranked == [{ECHO: ANSWER, ANSWER: ECHO}.get(text, text) for text in fused]
    assert chinese in fused[:-1]


def test_a_server_without_a_cross_encoder_says_so(alice):
    assert_fused_order_stands(alice, "no local reranker")
    assert put(alice, Enabled=True).status_code == 409
