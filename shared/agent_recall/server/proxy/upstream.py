"""The connections to providers, which are kept open between requests."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from functools import cache

import httpx

from agent_recall.features.proxy.upstreams import Destination
from agent_recall.kernel.errors import AppError, Invalid
from agent_recall.server.proxy.headers import Raw

#: A model may think for long. The client decides when to give up.
_TIMEOUT = httpx.Timeout(None, connect=15).as_dict()
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=30)


class UpstreamFailed(AppError):
    status = 502
    code = "UPSTREAM_FAILED"


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


class Connections:
    """For one event loop."""

    def __init__(self) -> None:
        self._open = httpx.AsyncClient(verify=_tls(), limits=_LIMITS)
        # A connection to an address was checked for one name only, and must serve no other.
        self._guarded = httpx.AsyncHTTPTransport(
            verify=_tls(), limits=httpx.Limits(max_keepalive_connections=0)
        )

    async def send(self, to: Destination, method: str, headers: Raw, body: bytes) -> httpx.Response:
        """Once its headers have come. The caller closes it."""
        try:
            request = httpx.Request(method, to.url, headers=headers, content=body or None)
        except httpx.InvalidURL:
            raise Invalid("This path makes no address.") from None
        request.extensions, host = {"timeout": _TIMEOUT}, request.url.netloc.decode()
        try:
            if to.admit is None:
                return await self._open.send(request, stream=True)
            await _pin(request, to.admit)
            return await self._guarded.handle_async_request(request)
        except (httpx.HTTPError, OSError) as error:  # Its message may quote a header.
            raise UpstreamFailed(f"The proxy got no answer from {host} ({type(error).__name__}).") from None

    async def aclose(self) -> None:
        await self._open.aclose()


async def _pin(request: httpx.Request, admit: Callable[[str], None]) -> None:
    """To the very address that was admitted, so that a name cannot change its meaning in between."""
    name = request.url.raw_host.decode()
    found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    addresses = sorted({str(entry[4][0]) for entry in found}, key=lambda address: ":" in address)
    for address in addresses:
        admit(address)
    request.url = request.url.copy_with(host=addresses[0])
    request.extensions["sni_hostname"] = name
