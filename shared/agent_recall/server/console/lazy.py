"""The console is built at the first request for a page, so that a server with no visitor never loads it."""

from functools import cached_property

from anyio.to_thread import run_sync
from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Send
from starlette.types import Scope as Connection


class LazyConsole:
    """Answers what no route of the API does."""

    def __init__(self, api: FastAPI) -> None:
        self._api = api

    @cached_property
    def _console(self) -> ASGIApp:
        from agent_recall.server.console.app import create_console

        return create_console(self._api.state)

    async def __call__(self, connection: Connection, receive: Receive, send: Send) -> None:
        # MCP clients look for OAuth under `.well-known`, and expect JSON there.
        if connection["path"].startswith(("/api/", "/mcp", "/.well-known/")):
            await self._api.router.not_found(connection, receive, send)
            return
        console = self.__dict__.get("_console") or await run_sync(lambda: self._console)
        await console(connection, receive, send)
