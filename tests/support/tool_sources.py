"""Sources for the gateway, and an agent's way to call them."""

import json
import socket
import sys
import threading
from base64 import b64encode
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from starlette.responses import RedirectResponse

from tests.support import tool_server
from tests.support.tools import eventually
from tests.support.world import ok

SOURCES = "/api/gateway/sources"
COMMAND = [sys.executable, str(Path(tool_server.__file__))]
KEY = "opensesame-4711"


@contextmanager
def shed_over_http():
    """`/moved?TO` redirects."""
    shed = tool_server.build()
    inner, shed.asked = shed.streamable_http_app(), []

    async def app(connection, receive, send):
        shed.asked.append(connection.get("path"))
        is_moved = connection.get("path") == "/moved"
        await (RedirectResponse(connection["query_string"].decode()) if is_moved else inner)(
            connection, receive, send
        )

    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        shed.port = listener.getsockname()[1]
        shed.url = f"http://127.0.0.1:{shed.port}/mcp"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            eventually(lambda: server.started)
            yield shed
        finally:
            server.should_exit = True
            thread.join()


def allow_loopback(world):
    ok(world.owner.put("/api/admin/gateway", json={"allowedNetworks": ["127.0.0.1", "::1"]}))


def use(caller, name, profile="gateway", **arguments):
    """The result's text. A failure starts with `!`."""
    body = {"name": name, "arguments": arguments, "profile": profile}
    is_http = hasattr(caller, "post")
    route = "/api/mcp/tools/call"
    result = ok(caller.post(route, json=body)) if is_http else caller.request("POST", route, body)
    return "!" * result["isError"] + "".join(
        block.get("text", block.get("data")) for block in result["content"]
    )


def relay(caller, tool_ref, **arguments):
    return use(caller, "call_tool", toolRef=tool_ref, arguments=arguments)


def found(caller, **arguments):
    return [item["toolRef"] for item in json.loads(use(caller, "search_tools", **arguments))["items"]]


def skill(name="deploy", body="Use the VPN.", **more):
    """The body of a request that adds it."""
    files = {"SKILL.md": f"---\nname: {name}\ndescription: How to {name}.\n---\n{body}\n", **more}
    encoded = {path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()}
    return {"files": [{"path": path, "content": b64encode(data).decode()} for path, data in encoded.items()]}
