"""The agent in this folder, and the memories that it may reach."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from agent_recall.device.git import WorkTree
from agent_recall.device.transport import ApiError, Transport, caller_headers
from agent_recall.device.workspace import Place
from agent_recall.kernel.errors import TooLarge
from agent_recall.kernel.scrubbing import scrub

Memory = dict[str, Any]

MOST_LISTED = 20_000
_PAGE = 500
_ROUTE = "/api/memories"


@dataclass(frozen=True, slots=True)
class Caller:
    transport: Transport
    place: Place
    tree: WorkTree | None
    client: str | None
    session: str | None

    def account(self) -> str:
        """The id of the user or team agent whose token is in use."""
        return str(self._request("GET", "/api/auth/me")["user"]["id"])

    def memories(self, **filters: str) -> list[Memory]:
        """Newest first, without what has expired, is superseded or waits for review."""
        found: dict[str, Memory] = {}
        for offset in range(0, MOST_LISTED + 1, _PAGE):
            query = urlencode({**filters, "owner": "me", "limit": _PAGE, "offset": offset})
            page = self._request("GET", f"{_ROUTE}?{query}")["memories"]
            found |= {memory["chainId"]: memory for memory in page}
            if len(page) < _PAGE and len(found) <= MOST_LISTED:
                return list(found.values())
        raise TooLarge(
            f"This tool takes up to {MOST_LISTED:,} memories. Name a smaller project, "
            "or tell the user to run `agent-recall export`."
        )

    def save(self, content: str, checkout: Mapping[str, Any] | None, **fields: object) -> dict[str, Any]:
        """`{memory, deduped}`"""
        return dict(self._request("POST", _ROUTE, {"content": scrub(content), **fields}, checkout))

    def update(self, memory: Memory, content: str, checkout: Mapping[str, Any] | None) -> Memory:
        """By the tool, since an imported id may have a slash, and then fits in no route."""
        body = {"name": "memory_update", "arguments": {"id": memory["id"], "content": scrub(content)}}
        result = self._request("POST", "/api/mcp/tools/call", body, checkout)
        text = result["content"][0]["text"]
        if result["isError"]:
            raise ApiError(400, *text.split(": ", 1))
        return dict(json.loads(text)["memory"])

    def _request(
        self, method: str, route: str, body: object = None, checkout: Mapping[str, Any] | None = None
    ) -> Any:
        headers = caller_headers(self.client, self.place.workspace, self.session, checkout)
        return self.transport.request(method, route, body, headers)
