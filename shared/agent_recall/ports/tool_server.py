"""Another MCP server, at a URL."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True, slots=True)
class Question:
    #: None asks for the catalogue, as `{"tools": […]}`.
    tool: str | None
    arguments: Mapping[str, Any] = field(repr=False)
    seconds: float


class AskOverHttp(Protocol):
    def __call__(
        self, url: str, headers: Mapping[str, str], question: Question, admit: Callable[[str], None]
    ) -> dict[str, Any]:
        """`admit` is given every IP address before a connection to it, and may raise Forbidden.

        Any other failure is a SourceFailed.
        """
