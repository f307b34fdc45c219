"""Edits another program's JSON in place. Comments, order and spacing stay; a removal undoes an addition."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

_GAP = re.compile(r"(?:\s+|//[^\r\n]*|/\*.*?\*/|\ufeff)*", re.DOTALL)
_INDENT = re.compile(r"\n([ \t]+)\S")
_DECODER = json.JSONDecoder()

Route = Sequence[str]


@dataclass(slots=True)
class _Node:
    #: A member starts at its name, and `opens` where its value does.
    start: int
    opens: int
    end: int = 0
    name: str | None = None
    value: Any = None
    comma: int | None = None
    children: list["_Node"] = field(default_factory=list)

    @property
    def label(self) -> object:
        """In a route, an element of an array goes by its `id`."""
        return self.value.get("id") if self.name is None and isinstance(self.value, dict) else self.name


class JsonText:
    """Raises ValueError for text that is not JSON with comments, or not of the shape that an edit needs."""

    def __init__(self, text: str, *, or_array: bool = False) -> None:
        self._load(text if self._skip(text, 0) < len(text) else f"{text}{{}}\n")
        if not isinstance(self._root.value, (dict, list) if or_array else dict):
            raise ValueError("it should hold a JSON object")

    def get(self, route: Route) -> Any:
        node = self._find(route)
        return node.value if node else None

    def blank_inside(self, route: Route) -> str | None:
        """What stands between the brackets of an empty object or array."""
        node = self._find(route)
        return self.text[node.opens + 1 : node.end - 1] if node and node.value in ({}, []) else None

    def set(self, route: Route, value: object) -> None:
        if node := self._find(route):
            if node.value != value:
                self._splice((node.opens, node.end, self._render(value, self._margin(node.start))))
        elif parent := self._find(route[:-1]):
            self._insert(parent, dict, route[:-1], route[-1], value)
        else:
            self.set(route[:-1], {route[-1]: value})

    def swap(self, route: Route, value: object) -> Any:
        """Set a value, and return what `swap_back` needs to undo that to the byte."""
        node = self._find(route)
        was = self.text[node.opens : node.end] if node else None
        insides = [self.blank_inside(route[:length]) for length in range(len(route))]
        self.set(route, value)
        return insides if was is None else was

    def swap_back(self, route: Route, was: Any) -> None:
        if isinstance(was, str):
            if node := self._find(route):
                self._splice((node.opens, node.end, was))
        elif self.remove(route[:-1], lambda name, _: name == route[-1]):
            for length in reversed(range(len(route))):
                self.tidy(route[:length], was[length])

    def append(self, route: Route, value: object) -> None:
        if array := self._find(route):
            self._insert(array, list, route, None, value)
        else:
            self.set(route, [value])

    def replace_element(self, route: Route, position: int, value: object) -> None:
        if (array := self._find(route)) and (node := array.children[position]).value != value:
            self._splice((node.opens, node.end, self._render(value, self._margin(node.start))))

    def remove(self, route: Route, is_ours: Callable[[str | None, Any], bool]) -> bool:
        """Remove the members or elements that are ours. Return whether there were any."""
        removed = False
        while (parent := self._find(route)) and (
            ours := [n for n in parent.children if is_ours(n.name, n.value)]
        ):
            node, removed = ours[-1], True
            before = parent.children[-2].comma if len(parent.children) > 1 else None
            comma = node.comma if node.comma is not None else before
            start = len(self.text[: node.start].rstrip())
            # A line comment above must not come to swallow what follows us on our line.
            place = parent.children.index(node)
            gap = self.text[parent.children[place - 1].end if place else parent.opens : start]
            if "//" in gap.rpartition("\n")[2] and not self._ends_line(node):
                start = node.start
            self._splice((start, node.end, ""), *([(comma, comma + 1, "")] if comma is not None else []))
        return removed

    def tidy(self, route: Route, was_inside: str | None) -> None:
        """Give an emptied container its old inside back, or remove it if it was not there before."""
        node, inside = self._find(route), self.blank_inside(route)
        if node is None or inside is None or inside.strip():
            return
        if was_inside is None and route:
            self.remove(route[:-1], lambda name, _: name == route[-1])
        elif not (was_inside or "").strip():
            self._splice((node.opens + 1, node.end - 1, was_inside or ""))

    def _ends_line(self, node: _Node) -> bool:
        return not self.text[node.end :].partition("\n")[0].strip(", \t\r")

    def _insert(self, parent: _Node, shape: type, route: Route, name: str | None, value: object) -> None:
        if not isinstance(parent.value, shape):
            raise ValueError(f"`{'.'.join(route)}` should be {'an object' if shape is dict else 'an array'}")
        outer, last = self._margin(parent.start), parent.children[-1] if parent.children else None
        margin = outer + self._indent
        label = "" if name is None else f"{json.dumps(name)}: "
        at = len(self.text[: parent.end - 1].rstrip())
        if last and "\n" not in self.text[parent.opens : parent.end]:
            entry = f" {label}{json.dumps(value, ensure_ascii=False)}"
        else:
            entry = f"{self._newline}{margin}{label}{self._render(value, margin)}"
        if last is None:
            self._splice(
                (at, at, entry + ("" if "\n" in self.text[at : parent.end] else self._newline + outer))
            )
        elif last.comma is not None:
            self._splice((at, at, f"{entry},"))
        elif at == last.end:
            self._splice((at, at, f",{entry}"))
        else:
            self._splice((last.end, last.end, ","), (at, at, entry))

    def _render(self, value: object, margin: str) -> str:
        return json.dumps(value, indent=self._indent, ensure_ascii=False).replace(
            "\n", self._newline + margin
        )

    def _margin(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        text = self.text
        for start, end, replacement in sorted(edits, reverse=True):
            text = text[:start] + replacement + text[end:]
        self._load(text)

    def _find(self, route: Route) -> _Node | None:
        node: _Node | None = self._root
        for name in route:  # Of two members with one name the last counts, as it does for the client.
            children = reversed(node.children) if node else ()
            node = next((child for child in children if child.label == name), None)
        return node

    def _load(self, text: str) -> None:
        self.text = text
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._indent = found[1] if (found := _INDENT.search(text)) else "  "
        self._root = self._parse(self._skip(text, 0), named=False)
        if (end := self._skip(text, self._root.end)) < len(text):
            raise json.JSONDecodeError("Extra data", text, end)

    def _parse(self, start: int, *, named: bool) -> _Node:
        text, node = self.text, _Node(start, start)
        if named:
            node.name, position = _DECODER.raw_decode(text, start)
            position = self._skip(text, position)
            if not isinstance(node.name, str) or text[position : position + 1] != ":":
                raise json.JSONDecodeError("Expecting a name and a colon", text, start)
            node.opens = self._skip(text, position + 1)
        closer = {"{": "}", "[": "]"}.get(text[node.opens : node.opens + 1])
        if closer is None:
            node.value, node.end = _DECODER.raw_decode(text, node.opens)
            return node
        position = self._skip(text, node.opens + 1)
        while text[position : position + 1] != closer:
            if node.children and node.children[-1].comma is None:
                raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, position)
            node.children.append(child := self._parse(position, named=closer == "}"))
            position = self._skip(text, child.end)
            if text[position : position + 1] == ",":
                child.comma, position = position, self._skip(text, position + 1)
        node.end = position + 1
        node.value = (
            {c.name: c.value for c in node.children} if closer == "}" else [c.value for c in node.children]
        )
        return node

    @staticmethod
    def _skip(text: str, position: int) -> int:
        gap = _GAP.match(text, position)
        return gap.end() if gap else position
