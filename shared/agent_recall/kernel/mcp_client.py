"""Asking another MCP server, for the server's HTTP sources and the runner's STDIO ones alike.

Importing this takes half a second, so it is imported where it is first needed.
"""

import json
from collections.abc import Mapping
from typing import Any

from mcp import Client, types
from mcp.shared.exceptions import MCPError

from agent_recall import __version__
from agent_recall.kernel.errors import AppError, SourceFailed
from agent_recall.kernel.wire import LARGEST_TOOL_RESULT, MOST_SOURCE_TOOLS

TOO_LARGE = f"Its answer is larger than {LARGEST_TOOL_RESULT / 10**6} MB."


def client_over(transport: Any, mode: str = "auto") -> Client:
    """A result is handed on as it is: whether it fits the tool's own schema is not our concern."""
    us = types.Implementation(name="agent-recall-gateway", version=__version__)
    return Client(transport, client_info=us, mode=mode, cache=None, validate_tool_results=False)


async def ask(client: Client, tool: str | None, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A tool's result or, for no tool, the catalogue."""
    if tool is None:
        answer = {"tools": await _catalogue(client)}
    else:
        result = await client.call_tool(tool, dict(arguments))
        answer = _plain(result, "content", "structured_content", "is_error")
    if len(json.dumps(answer)) > LARGEST_TOOL_RESULT:
        raise SourceFailed(TOO_LARGE)
    return answer


async def _catalogue(client: Client) -> Any:
    tools: list[types.Tool] = []
    cursor = None
    for _ in range(MOST_SOURCE_TOOLS):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if len(tools) > MOST_SOURCE_TOOLS:
            break
        if not (cursor := page.next_cursor):
            return [_plain(tool, "name", "description", "input_schema", "annotations") for tool in tools]
    raise SourceFailed(f"It lists more than {MOST_SOURCE_TOOLS} tools.")


def _plain(model: types.Tool | types.CallToolResult, *fields: str) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True, include=set(fields))


def cause_of(error: BaseException) -> BaseException:
    """The SDK's task groups wrap what went wrong."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def explain(error: BaseException) -> str:
    """Other errors' messages may quote a header, or the reply of a service that is no MCP server."""
    cause = cause_of(error)
    if isinstance(cause, AppError):
        return str(cause)
    if isinstance(cause, MCPError) and cause.code != types.PARSE_ERROR:
        return f"It answered with an error: {cause.error.message[:1000]}"
    return f"It did not answer as an MCP server does ({type(cause).__name__})."
