"""A user's own MCP server, made with the official SDK. As a script, it speaks STDIO."""

import os
import sys
import time

import anyio
from mcp.server.mcpserver import Context, Image, MCPServer


def build():
    server = MCPServer("shed", log_level="CRITICAL")
    server.notes = []

    @server.tool()
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    @server.tool(name="notes/write")
    def write(text: str) -> str:
        """Keep a remark for later."""
        server.notes.append(text)
        return f"{len(server.notes)} kept by {os.getpid()}"

    @server.tool()
    def key(context: Context) -> str:
        """Tell the key that it was given, backwards."""
        return (context.headers or os.environ).get("X-Key" if context.headers else "SHED_KEY", "")[::-1]

    @server.tool()
    def picture(size: int) -> Image:
        return Image(data=os.urandom(size), format="png")

    @server.tool()
    async def hang() -> str:
        server.notes.append("hanging")
        while "hanging" in server.notes:
            await anyio.sleep(0.05)
        return "Let go."

    @server.tool()
    def freeze() -> str:
        time.sleep(60)

    @server.tool()
    def crash() -> str:
        print(f"The key {os.environ['SHED_KEY']} broke me.", file=sys.stderr, flush=True)
        os._exit(3)

    return server


if __name__ == "__main__":
    build().run()
