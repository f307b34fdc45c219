"""What a purge looks for. Device and server must read it alike."""

import json
from collections.abc import Callable
from typing import Any

import re2

from agent_recall.kernel.errors import Invalid

#: It has no letters, so that no purge finds the traces of another.
BLANK = "███"
_SHORTEST_BYTES = 3

Spans = list[tuple[int, int]]


class Needle:
    """A text in any letter case and spacing, or an RE2 pattern, whose time is linear whatever it says."""

    def __init__(self, text: str, *, is_pattern: bool) -> None:
        if not is_pattern and len(text.strip().encode()) < _SHORTEST_BYTES:
            raise Invalid("That is too short to purge: it would be found nearly everywhere.")
        options = re2.Options()
        options.log_errors = False
        try:
            pattern = text if is_pattern else "(?i)" + r"[\s\p{Z}]+".join(map(re2.escape, text.split()))
            self._pattern = re2.compile(pattern, options)
        except re2.error as error:
            cause = error.args[0].decode(errors="replace").partition(":")[0]
            raise Invalid(f"The pattern is not one that RE2 takes: {cause}.") from None
        if any(self._pattern.search(harmless) for harmless in ("", " ", BLANK)):
            raise Invalid("The pattern matches an empty text, a space or any character. Make it narrower.")

    def is_in(self, text: str | None) -> bool:
        return bool(text and self._pattern.search(text))

    def spans(self, text: str) -> Spans:
        found = self._pattern.finditer(text) if self.is_in(text) else ()
        return [match.span() for match in found if match.end() > match.start()]

    def blanked(self, text: str) -> str:
        return blanked(text, self.spans(text))

    def is_in_json(self, value: Any) -> bool:
        return bool(edited(value, self.blanked) != value)


def blanked(text: str, spans: Spans) -> str:
    starts, stops = [0, *(stop for _, stop in spans)], [*(start for start, _ in spans), len(text)]
    return BLANK.join(text[start:stop] for start, stop in zip(starts, stops, strict=True))


def edited(value: Any, edit: Callable[[str], str]) -> Any:
    """JSON, with every name, text and whole number edited, also in JSON that a text holds."""
    if isinstance(value, list):
        return [edited(inner, edit) for inner in value]
    if isinstance(value, dict):
        new = {edit(name): edited(inner, edit) for name, inner in value.items()}
        # Its signature would no longer fit, so a model would refuse it.
        is_spoilt = value.get("type") == "thinking" and new != value
        return {"type": "text", "text": BLANK} if is_spoilt else new
    if type(value) is int:
        return value if (digits := edit(str(value))) == str(value) else digits
    if not isinstance(value, str):
        return value
    if value.startswith("{") and "\\" in value:
        try:
            inner = json.loads(value)
            if (new_inner := edited(inner, edit)) != inner:
                return edit(json.dumps(new_inner, ensure_ascii=False))
        except (ValueError, RecursionError):
            pass
    return edit(value)
