"""`agent-recall mcp`: MCP over stdio, forwarded to the server with the folder's project filled in."""

import os
from collections.abc import Mapping
from typing import Any

import anyio
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from mcp.types import INTERNAL_ERROR

from agent_recall.device import events, tracking
from agent_recall.device.git import WorkTree
from agent_recall.device.home import DeviceError
from agent_recall.device.hook import PROBE_PREFIX
from agent_recall.device.tool_list import agent_transport, catalogue
from agent_recall.device.transport import ApiError, Unreachable, caller_headers
from agent_recall.device.workspace import locate
from agent_recall.kernel.mcp_server import Request, build_server
from agent_recall.kernel.wire import tool_result

_ABOUT_PROJECTS = (
    "Memories go to the current folder's project, so leave `project` out. "
    "Pass `personal: true` for what is about the user and holds in every project."
)
_OFF = "The user has switched memory off here, with `agent-recall folder`. Go on without it."
_READS_MEMORIES = {
    f"memory_{name}"
    for name in ("recall", "smart_search", "lesson_recall", "context", "list", "get", "overview")
}


def _advice(error: Exception) -> str:
    return f"{error} Go on without memory, and tell the user to run `agent-recall doctor`."


def _tools(profile: str) -> list[dict[str, Any]]:
    try:
        return catalogue(profile)
    except (ApiError, Unreachable) as error:
        raise MCPError(INTERNAL_ERROR, _advice(error)) from None


def _redacted(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Secrets do not leave the device."""
    return {
        name: events.redact(value) if isinstance(value, str) else value for name, value in arguments.items()
    }


def serve(profile: str, client: str | None) -> None:
    def call(request: Request, name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        try:
            place, tree = locate(os.getcwd()), WorkTree.of(os.getcwd())
            if not (place.captures(client or "") or place.project.startswith(PROBE_PREFIX)):
                return tool_result(_OFF, failed=True)
        except DeviceError as error:
            return tool_result(_advice(error), failed=True)
        # Codex names its session on each call, and Claude Code in the environment.
        session = dict(request.meta or {}).get("sessionId")
        if not session and client != "codex":
            session = os.environ.get("CLAUDE_CODE_SESSION_ID")
        is_here = arguments.get("project") in (None, place.project)
        checkout = tree.describe(str(arguments.get("content", ""))) if tree and is_here else None
        headers = caller_headers(client, place.workspace, str(session)[:128] if session else None, checkout)
        body = {"name": name, "arguments": _redacted(arguments), "profile": profile, "project": place.project}
        try:
            if name in _READS_MEMORIES and is_here:
                tracking.refresh(agent_transport(), tree, place.project, headers)
            return dict(agent_transport().request("POST", "/api/mcp/tools/call", body, headers))
        except Unreachable as error:
            return tool_result(_advice(error), failed=True)
        except ApiError as error:
            return tool_result(
                _advice(error) if error.status == 401 else f"{error.code}: {error}", failed=True
            )

    server = build_server(lambda _: _tools(profile), call, _ABOUT_PROJECTS)

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)
