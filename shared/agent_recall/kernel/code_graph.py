"""What a device finds in a source file.

A symbol is known by its file and name, so moving a line changes no other file.
"""

from typing import Literal, NamedTuple

SymbolKind = Literal["function", "method", "class", "interface", "type", "variable"]


class Symbol(NamedTuple):
    #: With what encloses it, as in `Client.send`, whatever the language. Overloads share one.
    name: str
    kind: SymbolKind
    #: From 1. `line` has its name; the others take in its decorators and its body.
    line: int
    first_line: int
    last_line: int
    signature: str
    is_test: bool = False


class Edge(NamedTuple):
    #: `overrides` leads from a method to the one that it replaces or implements.
    kind: Literal["calls", "inherits", "overrides", "imports"]
    #: A symbol of this file. Empty for the file's top level.
    source: str
    line: int
    path: str
    #: A symbol of `path`. Empty for the file as a whole.
    target: str
    #: The receiver's type is not known, and the name alone suggests it.
    is_guess: bool = False


class FileGraph(NamedTuple):
    #: From the top of the folder, with `/` between its parts.
    path: str
    language: str
    symbols: list[Symbol]
    edges: list[Edge]
    #: Where its first syntax error is. What could be parsed is kept.
    error_line: int | None = None
