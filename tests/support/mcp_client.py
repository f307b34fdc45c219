"""The official MCP client, over either transport."""

import json
from contextlib import asynccontextmanager

import mcp
from mcp.client.streamable_http import streamable_http_client

from tests.support.device import PROGRAMS


@asynccontextmanager
async def over_http(url, http, **options):
    async with http, mcp.Client(streamable_http_client(url, http_client=http), **options) as client:
        yield client


def over_stdio(device, folder, profile="core", **options):
    command = str(PROGRAMS / "agent-recall")
    return mcp.Client(
        mcp.StdioServerParameters(
            command=command, args=["mcp", "--default-profile", profile], cwd=folder, env=device.variables
        ),
        **options,
    )


async def call(client, tool, **arguments):
    result = await client.call_tool(f"memory_{tool}", arguments)
    (block,) = result.content
    return block.text if result.is_error else json.loads(block.text)
