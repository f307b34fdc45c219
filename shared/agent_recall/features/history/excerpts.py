"""The stretch of a message that shows why it was found. It stays plain text: highlights are positions."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from agent_recall.features.history.header import Header
from agent_recall.features.history.store import Stored

Span = tuple[int, int]

_LENGTH, _LEAD = 280, 70


def literally(text: str) -> re.Pattern[str]:
    """In any letter case, and across any white space."""
    return re.compile(r"\s+".join(map(re.escape, text.split())), re.IGNORECASE)


def excerpt(
    header: Header, position: int, message: Stored, text: str, spans: Sequence[Span]
) -> dict[str, Any]:
    """The fields of an `Excerpt`, around the place where the most different words match."""
    ordered = sorted(spans)
    starts, words = [s for s, _ in ordered], [text[s:e].casefold() for s, e in ordered]

    def variety(opening: Span) -> int:
        low, high = bisect_left(starts, opening[0]), bisect_left(starts, opening[0] + _LENGTH - _LEAD)
        return len(set(words[low:high]))

    first = max(spans[:40], key=variety, default=(0, 0))
    start = max(min(first[0] - _LEAD, len(text) - _LENGTH), 0)
    end = max(start + _LENGTH, first[1])
    if start and (space := text.find(" ", start, first[0])) >= 0:
        start = space + 1
    if end < len(text) and (space := text.rfind(" ", max(first[1], end - 30), end)) >= 0:
        end = space
    lead = "…" if start else ""
    highlights: list[Span] = []
    for opens, closes in ordered:
        if start <= opens and closes <= end:
            span = (opens - start + len(lead), closes - start + len(lead))
            if highlights and span[0] <= highlights[-1][1]:
                span = (highlights[-1][0], max(span[1], highlights.pop()[1]))
            highlights.append(span)
    return {
        "message_id": message["id"],
        "position": position,
        "role": message["role"],
        "at": message["at"],
        "snippet": lead + text[start:end] + ("…" if end < len(text) else ""),
        "highlights": highlights,
        "undone": header.is_undone(position),
    }
