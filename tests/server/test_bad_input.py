import json
import random
import re

import pytest

from agent_recall.features.history.portable import Piece
from tests.support.transcripts import portable
from tests.support.world import ok

JSON = {"Content-Type": "application/json"}
ODD = [
    *(None, True, -1, 0, 1.5, 10**30, 1e308, "", " ", "\0", "\ud800", "x" * 5000, "数据", "../..", "a#b/c"),
    *([], [None], ["\ud800"], [[]], {}, {"project": 1}, {"createdAfter": "0001-01-01T00:00:00+23:00"}),
    *("0001-01-01", "9999-12-31T23:59:59Z", "1969-01-01", "hook", "summary", "memory_save", "start"),
]
VALID = {
    "content": "A fact.",
    "query": "fact",
    "eventId": "e1",
    "hook": "Stop",
    "name": "memory_recall",
    "memories": [],
    "project": "web",
    "into": "api",
    "email": "someone@example.com",
    "password": "long enough",
    "platform": "linux",
}


def assert_clear(reply, sent):
    assert reply.status_code < 500, sent
    if reply.url.path.startswith("/v3/"):
        assert set(reply.json()) == {"code", "message", "data"}, sent
    elif reply.status_code >= 400:
        assert set(reply.json()["error"]) == {"code", "message"}, sent


def operations(world):
    for path, methods in world.openapi()["paths"].items():
        if path != "/api/auth/revoke":  # It would end the test's own token.
            yield from ((method, path, operation) for method, operation in methods.items())


@pytest.fixture
def tried(backend):
    """Keeps all cases locally. In AWS the same validation meets a slow moto, so a seeded sample does."""
    chance = random.Random(3)
    return lambda cases: [case for case in cases if backend == "local" or chance.random() < 1 / 8]


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b'{"content": "a"', b"[]", b"null", b"\xff\xfe\x00", b"[" * 100_000, b'{"content": NaN}'],
)
def test_a_malformed_body_gets_a_clear_refusal(world, alice, body, tried):
    for method, path, operation in tried(operations(world)):
        if "requestBody" in operation:
            reply = alice.request(method, re.sub("{.*?}", "x", path), content=body, headers=JSON)
            assert_clear(reply, path)
    assert alice.post("/api/memories", content=body, headers=JSON).status_code == 400
    assert alice.post("/mcp", content=body, headers=JSON | {"Accept": "application/json"}).status_code == 400


def test_no_odd_value_in_any_field_fails_the_server(world, alice, tried):
    chance, schemas = random.Random(1), world.openapi()["components"]["schemas"]
    for method, path, operation in operations(world):
        if "{" in path and not tried([path] * 4):  # Making something for it to name is the slow part.
            continue
        if path.startswith("/api/history/"):
            session = portable(f"{method} {path}", "A fact.")
            stored = ok(alice.post("/api/history/sessions", json={"sessions": [session]}))["sessions"][0]
            path = path.replace("{session_id}", stored["id"])  # noqa: PLW2901
        route = re.sub("{.*?}", alice.save(f"For {method} {path}.")["id"], path) if "{" in path else path
        if "requestBody" in operation:
            name = re.search(r"schemas/([\w-]+)", json.dumps(operation["requestBody"]))[1]
            fields = schemas[name]["properties"]
            for field in fields:
                for value in tried(chance.sample(ODD, 8)):
                    body = {name: VALID[name] for name in fields if name in VALID} | {field: value}
                    assert_clear(
                        alice.request(method, route, content=json.dumps(body), headers=JSON), (path, body)
                    )
        for parameter in operation.get("parameters", []):
            for value in tried(("%00", "%FF", "-1", "9" * 40, "x" * 3000, "%20", "0001-01-01", "a%23b")):
                odd = f"{route}?{parameter['name']}={value}"
                target = re.sub("{.*?}", value, path) if parameter["in"] == "path" else odd
                assert_clear(alice.request(method, target), target[:200])
    world.settle()


def test_no_odd_value_in_an_imported_row_fails_the_server_then_or_later(world, alice, tried):
    chance = random.Random(2)
    for field in world.openapi()["components"]["schemas"]["ImportedMemory"]["properties"]:
        for value in tried(chance.sample(ODD, 8) + ODD[-7:-2] * field.endswith("At")):
            body = {"memories": [{"content": f"Row {chance.random()}.", field: value}]}
            assert_clear(alice.post("/api/memories/import", content=json.dumps(body), headers=JSON), body)
    alice.load(f"Row {number}." for number in range(5))
    world.settle()

    assert len(alice.recall("row", limit=5)) == 5
    assert alice.get("/api/memories/export").status_code == alice.get("/").status_code == 200


@pytest.mark.parametrize("backend", ["local"], indirect=True)
def test_no_odd_value_in_a_session_fails_the_server_then_or_later(world, alice):
    schemas, number = world.openapi()["components"]["schemas"] | {"Piece": Piece.model_json_schema()}, 0
    for route, shape in (
        ("sessions", "PortableSession"),
        ("pieces", "Piece"),
        ("sessions", "PortableMessage"),
    ):
        for field in schemas[shape]["properties"]:
            for value in random.Random(field).sample(ODD, 7) + ODD[-7:-4] * field.lower().endswith("at"):
                session = portable(f"s{(number := number + 1)}", "A row.", revision="r", hasRecords=True)
                (session["messages"][0] if shape == "PortableMessage" else session)[field] = value
                body = json.dumps({route: [session]})
                assert_clear(alice.post(f"/api/history/{route}", content=body, headers=JSON), body)
    world.settle()

    assert len(ok(alice.post("/api/history/search", json={"query": "row", "limit": 50}))["hits"]) == 50
    assert ok(alice.get("/api/history/usage", params={"timeZone": "Asia/Tokyo"}))["total"]["sessions"] > 50
    for session in ok(alice.get("/api/history/sessions", params={"limit": 1000}))["sessions"]:
        ok(alice.get(f"/api/history/sessions/{session['id']}/export", params={"format": "json"}))


def test_an_error_names_the_field(alice):
    reply = alice.post("/api/memories", json={"content": "A fact.", "type": "gossip", "tags": 7})

    assert re.fullmatch("type: .*'fact'.*; tags: .*", reply.json()["error"]["message"])


@pytest.mark.parametrize("value", ["{", "[]", '{"name": ""}'])
def test_a_broken_workspace_header_is_refused(alice, value):
    assert alice.get("/api/memories", headers={"x-agent-recall-workspace": value}).status_code == 400
