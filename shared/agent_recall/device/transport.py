"""JSON over HTTP, in the standard library, for the hook, the bridge and `Client`."""

from __future__ import annotations

import http.client
import json
from urllib.parse import quote, urlsplit

from agent_recall.kernel.wire import (
    CHECKOUT_HEADER,
    CLIENT_HEADER,
    DIRECT_BYTES,
    SESSION_HEADER,
    UPLOAD_HEADER,
    WORKSPACE_HEADER,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

#: As a gateway in front of the server says it.
_BUSY = (429, 500, 502, 503, 504)


class ApiError(Exception):
    """The server refused a request."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class Unreachable(ConnectionError):
    """No Agent Recall server answered. A write may or may not have been stored."""


def caller_headers(
    client: str | None,
    workspace: Mapping[str, str] | None,
    session: str | None = None,
    checkout: Mapping[str, Any] | None = None,
) -> dict[str, str]:
    values = {
        CLIENT_HEADER: client and quote(client),
        SESSION_HEADER: session and quote(session),
        WORKSPACE_HEADER: json.dumps(workspace) if workspace else None,
        CHECKOUT_HEADER: json.dumps(checkout) if checkout else None,
    }
    return {name: value for name, value in values.items() if value}


class Transport:
    """Each request has a connection of its own, so threads can share one Transport."""

    def __init__(self, url: str, token: str, timeout: float) -> None:
        self.url = url
        self._token = token
        self._timeout = timeout
        #: The cookie that the latest reply set, which is what signing in gives.
        self.last_cookie = ""

    def within(self, seconds: float) -> Transport:
        return Transport(self.url, self._token, seconds)

    def request(
        self,
        method: str,
        route: str,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        *,
        raw: bool = False,
    ) -> Any:
        """The reply's JSON, or with `raw` its bytes."""
        sent = {"Content-Type": "application/json", **(headers or {})}
        if self._token:
            sent["Authorization"] = f"Bearer {quote(self._token)}"
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        try:
            if data and len(data) > DIRECT_BYTES and (upload := self._upload(data)):
                data, sent[UPLOAD_HEADER] = None, upload
            status, data, location = self._exchange(method, self.url + route, data, sent)
            if status == 303:  # A reply too large for Lambda waits in S3, which must not get our token.
                status, data, _ = self._exchange("GET", location, None, {})
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
            raise Unreachable(f"No answer from {self.url}: {cause}.") from None
        if raw and status == 200:
            return data
        try:
            reply = None if status == 204 else json.loads(data)
            if 200 <= status < 300:
                return reply
            raise ApiError(status, reply["error"]["code"], reply["error"]["message"])  # type: ignore[index]
        except (ValueError, KeyError, TypeError):
            if status in _BUSY:
                raise Unreachable(f"{self.url} is busy or took too long (status {status}).") from None
            raise Unreachable(f"What answers at {self.url} is not Agent Recall (status {status}).") from None

    def _upload(self, data: bytes) -> str | None:
        """A local server has no such route, and takes the body as it is."""
        try:
            upload = self.request("POST", "/api/uploads", {"size": len(data)})
        except ApiError:
            return None
        if (status := self._exchange("PUT", upload["url"], data, {})[0]) != 200:
            raise ValueError(f"its bucket refused the upload (status {status})")
        return str(upload["id"])

    def _exchange(
        self, method: str, url: str, body: bytes | None, headers: dict[str, str]
    ) -> tuple[int, bytes, str]:
        address = urlsplit(url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError("the address should start with http:// or https://")
        kind = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection
        connection = kind(address.netloc, timeout=self._timeout)
        try:
            connection.request(method, f"{address.path}?{address.query}".removesuffix("?"), body, headers)
            response = connection.getresponse()
            self.last_cookie = response.getheader("set-cookie", "").partition(";")[0]
            return response.status, response.read(), response.getheader("location", "")
        finally:
            connection.close()
