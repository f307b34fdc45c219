"""An MCP server over streamable HTTP, in a session that lasts for one question."""

import socket
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from functools import cache
from typing import Any

import anyio
import httpx2
from mcp.client.streamable_http import streamable_http_client

from agent_recall.kernel import mcp_client
from agent_recall.kernel.errors import AppError, SourceFailed
from agent_recall.kernel.wire import LARGEST_TOOL_RESULT
from agent_recall.ports.tool_server import Question

_CONNECT_SECONDS = 5


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, fail: Callable[[AppError], AppError]) -> None:
        self._response, self._fail = response, fail

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for part in self._response.aiter_raw():
            if (size := size + len(part)) > 2 * LARGEST_TOOL_RESULT:
                raise self._fail(SourceFailed(mcp_client.TOO_LARGE))
            yield part

    async def aclose(self) -> None:
        await self._response.aclose()


class _Guarded(httpx2.AsyncHTTPTransport):
    """Connects to the very address that was admitted, so a name cannot change its meaning in between."""

    def __init__(self, admit: Callable[[str], None]) -> None:
        super().__init__(verify=_tls())
        self._admit = admit
        #: The SDK words these in its own way, or only logs them.
        self.failure: AppError | None = None
        self.status = 200

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            response = await self._send(request, await self._addresses(request.url))
        except AppError as error:
            raise self._fail(error) from None
        if request.method == "POST":
            self.status = response.status_code
        if response.headers.get("content-encoding", "identity") != "identity":
            await response.aclose()  # Its size could not be bounded.
            raise self._fail(SourceFailed("It compressed its answer, though it was asked not to."))
        return httpx2.Response(
            response.status_code, headers=response.headers, stream=_Bounded(response, self._fail)
        )

    def _fail(self, error: AppError) -> AppError:
        self.failure = error
        return error

    async def _addresses(self, url: httpx2.URL) -> list[str]:
        try:
            found = await anyio.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise SourceFailed(f"The name {url.host} was not found.") from None
        addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        for address in addresses:
            self._admit(address)
        return addresses

    async def _send(self, request: httpx2.Request, addresses: list[str]) -> httpx2.Response:
        extensions = {**request.extensions, "sni_hostname": request.url.raw_host.decode()}
        hint = "Check its address, and that it is running."
        for address in addresses:
            url = request.url.copy_with(host=address)
            pinned = httpx2.Request(
                request.method, url, headers=request.headers, stream=request.stream, extensions=extensions
            )
            try:
                return await super().handle_async_request(pinned)
            except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                hint = "Its certificate is not trusted." if "CERTIFICATE" in str(error) else hint
        raise SourceFailed(f"There is no connection to {request.url.netloc.decode()}. {hint}")


def ask(
    url: str, headers: Mapping[str, str], question: Question, admit: Callable[[str], None]
) -> dict[str, Any]:
    transport, answers = _Guarded(admit), []

    async def converse() -> None:
        sent = httpx2.Headers(headers)
        sent["Accept-Encoding"] = "identity"
        timeout = httpx2.Timeout(question.seconds + 1, connect=_CONNECT_SECONDS)
        with anyio.fail_after(question.seconds):
            async with (
                httpx2.AsyncClient(transport=transport, headers=sent, timeout=timeout) as http,
                mcp_client.client_over(
                    streamable_http_client(url, http_client=http, max_sse_event_size=None)
                ) as client,
            ):
                answers.append(await mcp_client.ask(client, question.tool, question.arguments))

    try:
        anyio.run(converse)
    except Exception as error:
        if not answers:  # A session that ends badly has still answered.
            raise transport.failure or SourceFailed(_explain(error, transport.status, question)) from None
    return answers[0]


def _explain(error: Exception, status: int, question: Question) -> str:
    if isinstance(mcp_client.cause_of(error), TimeoutError):
        return f"It did not answer within {question.seconds:g} s."
    if status in (401, 403):
        return f"It refused us (status {status}). Check its headers."
    if 300 <= status < 400:
        return "It redirects elsewhere, and such a redirect is not followed. Give the final address."
    if status in (404, 405):
        return f"It has no streamable HTTP endpoint at this address (status {status})."
    return mcp_client.explain(error)
