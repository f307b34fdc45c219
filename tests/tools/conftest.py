"""The official MCP client, for tests that are not async."""

import json
from contextlib import ExitStack

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal

from tests.support.mcp_client import over_http


class Tools:
    """`tools.slot_get(name="a")` calls `memory_slot_get`. `tools.refusal("slot_get", …)` expects an error."""

    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def result(self, tool, /, **arguments):
        result = self._portal.call(self._client.call_tool, f"memory_{tool}", arguments)
        return result.is_error, result.content[0].text

    def refusal(self, tool, /, **arguments):
        is_error, text = self.result(tool, **arguments)
        assert is_error, text
        return text

    def offered(self):
        return self._portal.call(self._client.list_tools).tools

    def __getattr__(self, tool):
        def call(**arguments):
            is_error, text = self.result(tool, **arguments)
            assert not is_error, text
            return json.loads(text) if text.startswith("{") else text

        return call


@pytest.fixture
def connect(world):
    with start_blocking_portal() as portal, ExitStack() as stack:

        def connected(caller, profile="full", **headers):
            transport = httpx2.ASGITransport(world.app)
            http = httpx2.AsyncClient(transport=transport, headers=dict(caller.headers) | headers)
            client = over_http(f"http://127.0.0.1/mcp?profile={profile}", http)
            return Tools(portal, stack.enter_context(portal.wrap_async_context_manager(client)))

        yield connected


@pytest.fixture
def tools(world, connect, alice):
    """With the rights that `connect` gives an agent."""
    return connect(world.caller(world.token(alice.user_id, "write")))


@pytest.fixture
def isolated(world, connect, alice):
    """An agent in a chosen folder."""
    folder = {"name": "vault", "device": "d1", "path": "/work/vault", "folder": "f1"}
    agent = world.caller(world.token(alice.user_id, "write"))
    return connect(agent, **{"x-agent-recall-workspace": json.dumps(folder)})
