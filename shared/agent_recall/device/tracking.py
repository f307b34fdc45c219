"""Before a search on request, brings the server up to date with this work tree."""

from contextlib import suppress
from urllib.parse import urlencode

from agent_recall.device import git
from agent_recall.device.transport import ApiError, Transport

_ROUTE = "/api/memories/tracked"


def refresh(transport: Transport, tree: git.WorkTree | None, project: str, headers: dict[str, str]) -> None:
    """A token that may only read gets the marks as they were."""
    with suppress(ApiError):
        if tree:
            listed = transport.request("GET", f"{_ROUTE}?{urlencode({'project': project})}", None, headers)
            findings = git.news(tree, listed["memories"])
            for start in range(0, len(findings), 100):
                transport.request("POST", _ROUTE, {"checked": findings[start : start + 100]}, headers)
