import re

import pytest

from agent_recall.ports.embedder import NoEmbedder
from agent_recall.server.app import create_app
from agent_recall.server.options import Options

OPEN = {"/health", "/api/auth/login", "/api/auth/logout", "/api/auth/register", "/api/auth/join"}


def test_every_route_needs_a_token_on_loopback_too(world):
    routes = {path: methods for path, methods in world.openapi()["paths"].items() if path not in OPEN}
    requests = [
        (method, re.sub("{.*?}", "x", path)) for path, methods in routes.items() for method in methods
    ]

    for stranger in (world.caller(), world.caller("arm_wrong")):
        assert {stranger.request(*request).status_code for request in [*requests, ("POST", "/mcp")]} == {401}
    assert world.caller().get("/health").status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example"},
    ],
)
def test_a_foreign_origin_or_host_is_refused(world, headers):
    for method, route in (
        ("GET", "/api/memories"),
        ("POST", "/mcp"),
        ("OPTIONS", "/api/memories"),
        ("GET", "/"),
    ):
        reply = world.owner.request(method, route, headers=headers)
        assert reply.status_code == 403
        assert "access-control-allow-origin" not in reply.headers


def test_the_public_url_is_allowed_and_handed_out(world):
    world.start(NoEmbedder(), public_url="https://Recall.example.com/")
    headers = {"Host": "recall.example.com", "Origin": "https://recall.example.com"}

    reply = world.owner.post("/api/mcp/clients", json={"name": "editor"}, headers=headers)

    assert reply.json()["remoteUrl"] == "https://recall.example.com/mcp"


@pytest.mark.parametrize("backend", ["local"])
def test_a_server_that_listens_everywhere_answers_to_addresses_but_to_no_other_name(world):
    world.app = create_app(world.services, Options(embedder="off"), "0.0.0.0")

    replies = [
        world.owner.get("/api/memories", headers={"Host": h}) for h in ("192.0.2.7:5178", "other.example")
    ]

    assert [reply.status_code for reply in replies] == [200, 403]


def test_an_oversized_body_is_refused_with_or_without_a_length(alice):
    body = b'{"content": "' + b"x" * 2_000_001 + b'"}'

    for content in (body, iter([body])):
        reply = alice.post("/api/memories", content=content, headers={"Content-Type": "application/json"})
        assert (reply.status_code, reply.json()["error"]["code"]) == (413, "TOO_LARGE")
