"""Edits whole tables and top-level settings in another program's TOML, and leaves every other line.

A TOML library hangs a comment on the table above it, and so would delete the user's comments with our
table. Hence the edits are by line, and each is checked by parsing the result.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tomlkit

Route = Sequence[str]

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_MARK = "# added by agent-recall"


class TomlText:
    """Raises ValueError for text that is not TOML, or that spells a table in a way we cannot edit."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self.get([])

    def get(self, route: Route) -> Any:
        value: Any = tomllib.loads(self.text.removeprefix("\ufeff"))
        for name in route:
            value = value.get(name) if isinstance(value, dict) else None
        return value

    def set(self, route: Route, values: Mapping[str, object]) -> None:
        """Keys that the user has added to our table stay."""
        present = self.get(route) or {}
        if (wanted := {**present, **values}) == present:
            return
        self.remove(route)
        nested: Mapping[str, object] = wanted
        for name in reversed(route):
            nested = {name: nested}
        # Always one line break before us, which `remove` takes away again.
        self.text += ("\n" * bool(self.text) + tomlkit.dumps(nested)).replace("\n", self._newline)
        self._verify(route, wanted)

    def remove(self, route: Route) -> None:
        if self.get(route) is None:
            return
        kept: list[str] = []
        after: list[str] = []  # Blank lines and comments below our last key are about what follows.
        is_inside = ended_open = False
        lines = _LINE.findall(self.text)
        for number, line in enumerate(lines):
            header = _header(line)
            crosses = header is not None and is_inside != (header[: len(route)] == list(route))
            if crosses and _is_whole("".join(lines[:number])):  # Else it stands inside a string or an array.
                is_inside = not is_inside
                if is_inside and kept:
                    ended_open = bool(kept[-1].strip())
                    kept = kept if ended_open else kept[:-1]
            if not is_inside:
                kept += [*after, line]
                after, ended_open = [], False
            elif not line.strip() or line.lstrip().startswith("#"):
                after.append(line)
            else:
                after = [entry for entry in after if entry.strip()]
        text = "".join(kept + after)
        self.text = text.removesuffix(self._newline) if ended_open and not after else text
        self._verify(route, None)

    def set_default(self, name: str, value: int) -> None:
        """Add a top-level setting that the user does not have, on a line marked as ours."""
        if self.get([name]) is None:
            self._prepend(f"{name} = {value}  {_MARK}")

    def remove_defaults(self) -> None:
        self.text = re.sub(rf"\w+ = \d+  {_MARK}\r?\n", "", self.text)

    def rename(self, old: Route, new: Route) -> None:
        values = self.get(old)
        self.remove(old)
        self.set(new, values)

    def swap(self, route: Route, value: Any) -> Any:
        """Add a table, or set a top-level text; None unsets it. Return what `swap_back` needs."""
        if len(route) > 1:
            self.set(route, value)
            return None
        line = _unset(route[0]) if value is None else tomlkit.dumps({route[0]: value}).rstrip()
        if self.get(route) is None:
            if value is not None:
                self._prepend(line)
            return None
        start, end = self._statement(route[0])
        was, self.text = self.text[start:end], self.text[:start] + line + self.text[end:]
        return was

    def swap_back(self, route: Route, was: Any) -> None:
        if len(route) > 1:
            self.remove(route)
            return
        name, mark = route[0], _unset(route[0])
        if self.get(route) is not None:
            start, end = self._statement(name)
            rest = re.sub(r"\A\r?\n", "", self.text[end:]) if was is None else was + self.text[end:]
            self.text = self.text[:start] + rest
        elif was is not None and any(self.text[start:end] == mark for start, end in self._top()):
            self.text = self.text.replace(mark, was, 1)
        elif was is not None:  # The line was deleted, or a table has been put above its mark.
            self._prepend(was)
        self.text = re.sub(rf"{re.escape(mark)}(\r?\n)?", "", self.text)

    def _prepend(self, line: str) -> None:
        # A byte-order mark and a schema directive must stay first.
        at = found.end() if (found := re.match(r"\ufeff?(#:.*\n)?", self.text)) else 0
        self.text = f"{self.text[:at]}{line}{self._newline}{self.text[at:]}"

    def _top(self) -> Iterator[tuple[int, int]]:
        """Where each setting or comment above the first table stands, without its line's end."""
        start = end = int(self.text.startswith("\ufeff"))
        for line in _LINE.findall(self.text, start):
            end += len(line)
            if _is_whole(statement := self.text[start:end]):
                if _header(statement) is not None:
                    return
                yield start, start + len(statement.rstrip("\r\n"))
                start = end

    def _statement(self, name: str) -> tuple[int, int]:
        for start, end in self._top():
            if name in tomllib.loads(self.text[start:end]):
                return start, end
        raise ValueError(f"`{name}` should be a text")

    def _verify(self, route: Route, expected: object) -> None:
        if not _is_whole(self.text) or self.get(route) != expected:
            raise ValueError(f"`{route[0]}` is written inline; write it as [{route[0]}.NAME] tables")


def _unset(name: str) -> str:
    return f"# {name} is unset by agent-recall"


def _is_whole(text: str) -> bool:
    try:
        tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError:
        return False
    return True


def _header(line: str) -> list[str] | None:
    if not line.lstrip("\ufeff \t").startswith("[") or not _is_whole(line):
        return None
    value: Any = tomllib.loads(line.removeprefix("\ufeff"))
    names = []
    while isinstance(value, dict) and value:
        ((name, value),) = value.items()
        names.append(name)
    return names
