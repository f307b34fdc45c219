"""The official MCP client, against both transports."""

import anyio
import httpx2
import pytest

from tests.support.mcp_client import call, over_http, over_stdio
from tests.support.tools import contents

READS = {"recall", "smart_search", "context", "lesson_recall", "list", "get", "stats"}
CORE = {f"memory_{name}" for name in (*READS, "save", "remember", "lesson_save", "update", "forget")}


async def use_every_tool(connection):
    async with connection as client:
        tools = (await client.list_tools()).tools
        assert "unasked" in client.instructions
        assert {tool.name for tool in tools} == CORE
        assert {tool.name for tool in tools if tool.annotations.read_only_hint} == {
            f"memory_{n}" for n in READS
        }
        assert [tool.name for tool in tools if tool.annotations.destructive_hint] == ["memory_forget"]
        assert sum(len(tool.model_dump_json(exclude_none=True)) for tool in tools) < 8000

        first = (await call(client, "save", content="We install with npm.", tags=["js"]))["memory"]
        assert (await call(client, "remember", content="We install with npm."))["deduped"]
        await call(client, "lesson_save", content="Never install as root.")
        second = (await call(client, "update", id=first["id"], content="We install with pnpm."))["memory"]
        assert (await call(client, "get", id=second["id"]))["memory"]["tags"] == ["js"]
        assert contents((await call(client, "recall", query="install", type="fact"))["memories"]) == [
            second["content"]
        ]
        assert (await call(client, "smart_search", query="pnpm"))["memories"][0]["score"] > 0
        assert contents((await call(client, "lesson_recall", query="install"))["memories"]) == [
            "Never install as root."
        ]
        assert second["content"] in (await call(client, "context", query="install with pnpm"))["context"]
        assert len((await call(client, "list"))["memories"]) == 2

        assert second["id"] in await call(client, "update", id=first["id"], content="Outdated.")
        assert "content: Field required" in await call(client, "save")
        assert "memory_save" in await call(client, "unknown")
        forgotten = await call(client, "forget", id=second["id"])
        assert forgotten.pop("receipt")["removed"]["versions"] == 2
        assert forgotten == {"id": second["id"], "deleted": True}
        assert "Recall or list" in await call(client, "get", id=second["id"])
        assert (await call(client, "stats"))["stats"]["total"] == 1


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_every_core_tool_on_a_real_server(laptop, transport, mode):
    if transport == "http":
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {laptop.settings['agentToken']}"})
        connection = over_http(f"{laptop.settings['url']}/mcp?profile=core", http, mode=mode)
    else:
        connection = over_stdio(laptop, laptop.home, mode=mode)

    anyio.run(use_every_tool, connection)


def test_every_core_tool_on_both_back_ends(world, alice):
    http = httpx2.AsyncClient(transport=httpx2.ASGITransport(world.app), headers=dict(alice.headers))

    anyio.run(use_every_tool, over_http("http://127.0.0.1/mcp?profile=core", http))


def test_the_bridge_fills_in_the_project_unless_a_memory_is_personal(laptop):
    async def save():
        async with over_stdio(laptop, laptop.repository("web")) as client:
            return [await call(client, "save", content="A fact.", personal=flag) for flag in (False, True)]

    assert [saved["memory"]["project"] for saved in anyio.run(save)] == ["web", None]


def test_the_bridge_outlasts_a_server_that_is_away(laptop):
    laptop.run("connect", "claude-code", "--yes")
    laptop.stop()
    laptop.variables["AGENT_RECALL_MCP_PROFILE"] = "agent"

    async def session():
        async with over_stdio(laptop, laptop.home) as client:
            offered = {tool.name for tool in (await client.list_tools()).tools}
            assert offered == {
                *CORE,
                "memory_overview",
                "search_sessions",
                "get_session",
                "list_skills",
                "get_skill",
                "wiki_search",
                "wiki_read",
                "code_symbol",
                "code_callers",
                "code_impact",
            }
            assert "agent-recall doctor" in await call(client, "stats")
            laptop.serve()
            assert (await call(client, "stats"))["stats"]["total"] == 0

    anyio.run(session)


def test_a_request_to_listen_is_refused_and_holds_no_function_open(alice):
    version = "2026-07-28"
    meta = {
        "io.modelcontextprotocol/protocolVersion": version,
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    body = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "subscriptions/listen",
        "params": {"_meta": meta, "notifications": {}},
    }
    headers = {
        "Accept": "application/json, text/event-stream",
        "Mcp-Protocol-Version": version,
        "Mcp-Method": body["method"],
    }

    assert alice.post("/mcp", json=body, headers=headers).json()["error"]["code"] == -32601
