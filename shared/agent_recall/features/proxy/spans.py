"""Finds where values stand in JSON, so that text can be added and all else stays byte for byte."""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

_decode = json.JSONDecoder().raw_decode
_SPACE = re.compile(r"[ \t\r\n]*")


class Span(NamedTuple):
    value: Any
    start: int
    end: int


def value_at(text: str, at: int) -> Span:
    value, end = _decode(text, at)
    return Span(value, at, end)


def members(text: str, at: int, listed: str | None = None) -> dict[str, Span]:
    """Of the object at this place. If the member `listed` is an array, its value is a Span for each element.

    Raises ValueError or RecursionError unless it is one.
    """
    found = {}

    def member(at: int) -> int:
        name, _, end = value_at(text, at)
        start = _past(text, end, ":")
        if not isinstance(name, str):
            raise ValueError("not a name")
        is_listed = name == listed and text.startswith("[", start)
        found[name] = span = _elements(text, start) if is_listed else value_at(text, start)
        return span.end

    _walk(text, at, "{}", member)
    return found


def _elements(text: str, at: int) -> Span:
    found: list[Span] = []

    def element(at: int) -> int:
        found.append(value_at(text, at))
        return found[-1].end

    return Span(found, at, _walk(text, at, "[]", element))


def _walk(text: str, at: int, brackets: str, entry: Callable[[int], int]) -> int:
    at = _past(text, at, brackets[0])
    if not text.startswith(brackets[1], at):
        while text.startswith(",", at := _solid(text, entry(at))):
            at = _solid(text, at + 1)
    _past(text, at, brackets[1])
    return at + 1


def _past(text: str, at: int, mark: str) -> int:
    if not text.startswith(mark, at := _solid(text, at)):
        raise ValueError(f"no {mark}")
    return _solid(text, at + 1)


def _solid(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at
