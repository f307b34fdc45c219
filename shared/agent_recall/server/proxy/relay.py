"""`/proxy/NAME/…`: passes a request to its provider, and the answer back as it comes."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from urllib.parse import unquote

import httpx
from anyio.to_thread import run_sync
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import Receive, Send
from starlette.types import Scope as Connection

from agent_recall.features.accounts.tokens import TokenService
from agent_recall.features.faces.services import Services
from agent_recall.features.proxy.dialects import dialect_of
from agent_recall.features.proxy.service import Exchange, ProxyService
from agent_recall.features.proxy.upstreams import Destination, UpstreamService
from agent_recall.kernel.errors import AppError
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.wire import AGENT_HEADER, MEMORY_HEADER, PROXY_PATH
from agent_recall.server.admission import LARGEST_BODY, with_context
from agent_recall.server.errors import error_response
from agent_recall.server.gate import read_body
from agent_recall.server.proxy import bodies, headers
from agent_recall.server.proxy.upstream import Connections

log = logging.getLogger(__name__)


class _NoWebSocket(AppError):
    """On this status Codex turns to plain HTTP at once."""

    status = 426
    code = "NO_WEBSOCKET"


@dataclass(slots=True)
class _Passage:
    request: Request
    scope: Scope
    destination: Destination
    body: bytes
    exchange: Exchange | None = None
    #: A copy of the answer, as far as it has come, and its Content-Encoding.
    reply: bytearray = field(default_factory=bytearray)
    coding: str = ""


class Relay:
    def __init__(
        self, services: Services, patience: float, wind_up: Callable[[], None] | None = None
    ) -> None:
        """`patience` is how long a request waits for memory. `wind_up` runs before an answer ends."""
        self._services = services
        self._patience = patience
        self._wind_up = wind_up
        self.connections = Connections()
        # Of their own, so that recalls which hang hold up nothing else.
        self._recalls = ThreadPoolExecutor(16, "proxy")

    async def __call__(self, connection: Connection, receive: Receive, send: Send) -> None:
        request = Request(connection, receive)
        try:
            if request.headers.get("upgrade", "").lower() == "websocket":
                raise _NoWebSocket("The proxy speaks plain HTTP.")
            scope, destination = await run_sync(self._admit, request)
            passage = _Passage(request, scope, destination, await read_body(request))
            is_whole = await _unless_hung_up(asyncio.create_task(self._pass(passage, send)), receive)
        except AppError as error:
            return await error_response(error)(connection, receive, send)
        # Before the end, as Lambda freezes a function then. Some clients hang up at the last event.
        if passage.exchange:
            await run_sync(self._finish, passage.exchange, passage)
        if is_whole:  # Else the server breaks the connection, as the provider did.
            await send({"type": "http.response.body"})
        return None

    def _admit(self, request: Request) -> tuple[Scope, Destination]:
        upstreams, given = self._services[UpstreamService], request.headers
        scope = self._services[TokenService].scope_of(headers.token_in(given))
        if agent := unquote(given.get(AGENT_HEADER, "")):
            scope = upstreams.as_agent(scope, agent)
        name, slash, rest = (
            request.scope["raw_path"].decode("latin-1").removeprefix(PROXY_PATH).partition("/")
        )
        query = request.scope["query_string"].decode("latin-1")
        path = f"{slash}{rest}{'?' * bool(query)}{query}"
        destination = upstreams.destination(scope, name, path, needs_key=headers.needs_stored_key(given))
        return with_context(scope, given), destination

    async def _pass(self, passage: _Passage, send: Send) -> bool:
        """Return whether the provider's answer came to its end."""
        request, destination = passage.request, passage.destination
        token = headers.token_in(request.headers)
        sent = MutableHeaders(raw=headers.for_upstream(request.scope["headers"], token, destination))
        await self._enrich(passage, sent)
        response = await self.connections.send(destination, request.method, sent.raw, passage.body)
        try:
            is_read = bool(passage.exchange and response.is_success)
            passage.coding = response.headers.get("content-encoding", "")
            # With a length, the answer would end before it is captured. The server puts on its own date.
            unsaid = (b"date", b"content-length") if passage.exchange else (b"date",)
            returned = [pair for pair in headers.passed(response.headers.raw) if pair[0] not in unsaid]
            await send({"type": "http.response.start", "status": response.status_code, "headers": returned})
            async for part in response.aiter_raw():
                if is_read and len(passage.reply) < LARGEST_BODY:
                    passage.reply += part
                await send({"type": "http.response.body", "body": part, "more_body": True})
        except httpx.HTTPError as error:
            log.warning("A provider broke off its answer (%s).", type(error).__name__)
            return False
        finally:
            await response.aclose()
        return True

    async def _enrich(self, passage: _Passage, sent: MutableHeaders) -> None:
        request = passage.request
        dialect = dialect_of(request.scope["path"]) if request.method == "POST" else None
        if dialect is None or request.headers.get(MEMORY_HEADER, "").lower() == "off":
            return
        passage.exchange = exchange = Exchange(passage.scope, request.headers, dialect, passage.body)

        def enrich() -> None:
            exchange.body = bodies.decoded(exchange.body, request.headers.get("content-encoding", ""))
            self._services[ProxyService].enrich(exchange)

        try:
            async with asyncio.timeout(self._patience):
                await asyncio.get_running_loop().run_in_executor(self._recalls, enrich)
        except Exception as error:
            log.warning("A request went on without new memory: %s", _cause(error))
        finally:
            exchange.is_late.set()
        if exchange.enriched:
            passage.body = exchange.enriched
            del sent["content-encoding"]
        if exchange.conversation and "accept-encoding" in sent:
            sent["accept-encoding"] = bodies.readable_codings(sent["accept-encoding"])

    def _finish(self, exchange: Exchange, passage: _Passage) -> None:
        try:
            if exchange.conversation and passage.reply:
                reply = bodies.decoded(bytes(passage.reply), passage.coding)
                self._services[ProxyService].capture(exchange, reply)
        except Exception as error:  # The answer is worth more than its record.
            log.warning("A turn was not captured: %s", _cause(error))
        if self._wind_up:
            self._wind_up()


def _cause(error: Exception) -> str:
    """Another error's message may quote the conversation."""
    return str(error) if isinstance(error, AppError) else type(error).__name__


async def _unless_hung_up(passing: asyncio.Task[bool], receive: Receive) -> bool:
    """With the body read, all that can still come from the client is that it has gone."""
    gone = asyncio.ensure_future(receive())
    try:
        await asyncio.wait([passing, gone], return_when=asyncio.FIRST_COMPLETED)
    finally:
        gone.cancel()
        passing.cancel()
    await asyncio.wait([passing])
    return not passing.cancelled() and passing.result()
