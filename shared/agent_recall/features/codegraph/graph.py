"""One version of a code graph, read shard by shard as a question needs it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from agent_recall.features.codegraph.models import Definition, File
from agent_recall.features.codegraph.shards import Link, ShardCache
from agent_recall.features.knowledge.models import Head
from agent_recall.kernel.code_graph import Edge, Symbol
from agent_recall.kernel.code_shards import Part, bucket

TOP_LEVEL = "(top level)"
#: Calling a class runs these.
_CONSTRUCTORS = ("__init__", "__new__", "constructor")


class Node(NamedTuple):
    path: str
    #: Empty for the file as a whole.
    name: str

    def __str__(self) -> str:
        return f"{self.path}:{self.name}" if self.name else self.path


class Graph:
    def __init__(self, head: Head, cache: ShardCache) -> None:
        self.head = head
        self.root, self.prefix = head.content["root"], head.content["prefix"]
        self._cache = cache
        self._manifest = cache.manifest(head)

    def fetch(self, part: Part, keys: Iterable[str]) -> None:
        self._cache.fetch(self.head, {self._shard(part, key) for key in keys})

    def has(self, path: str) -> bool:
        return self._record("paths", path) is not None

    def files(self, folder: str = "") -> Iterator[File]:
        for path, (language, lines, symbols) in self.everything("paths"):
            if path.startswith(folder):
                yield File(path=path, graph=self.head.id, language=language, lines=lines, symbols=symbols)

    def named(self, key: str) -> dict[str, list[list[str]]]:
        """By path, the names and kinds of the symbols with this key."""
        return self._record("names", key) or {}

    def symbols(self, path: str) -> list[Symbol]:
        return list(map(Symbol._make, self._file(path)[1]))

    def edges(self, path: str) -> list[Edge]:
        return list(map(Edge._make, self._file(path)[2]))

    def language(self, path: str) -> str:
        return str(self._file(path)[0])

    def lines(self, path: str) -> list[str]:
        return str(self._record("sources", path) or "").removesuffix("\n").split("\n")

    def targets(self, path: str) -> dict[str, list[Link]]:
        return self._record("links", path) or {}

    def links(self, node: Node) -> Sequence[Link]:
        targets, (owner, _, last) = self.targets(node.path), node.name.rpartition(".")
        if not node.name:
            return sorted({link for links in targets.values() for link in links if link.kind == "imports"})
        links = targets.get(node.name, [])
        if owner and (last in _CONSTRUCTORS or last == owner.rpartition(".")[2]):
            return sorted({*links, *(link for link in targets.get(owner, ()) if link.kind == "calls")})
        return links

    def at(self, path: str, line: int) -> Node:
        """The innermost symbol that holds the line."""
        around = (row for row in self._file(path)[1] if row[3] <= line <= row[4])
        return Node(path, min(around, key=lambda row: (row[4] - row[3], -len(row[0])), default=[""])[0])

    def definition(self, node: Node) -> Definition:
        """Overloads are taken together."""
        if rows := [Symbol._make(row) for row in self._file(node.path)[1] if row[0] == node.name]:
            first, last = min(row.first_line for row in rows), max(row.last_line for row in rows)
            return self.described(node.path, rows[0]._replace(first_line=first, last_line=last))
        lines = (self._record("paths", node.path) or ("", 1))[1]
        facts: dict[str, Any] = {"path": node.path, "graph": self.head.id, "line": 1, "first_line": 1}
        return Definition(symbol=node.name or TOP_LEVEL, kind="file", last_line=lines, **facts)

    def described(self, path: str, symbol: Symbol) -> Definition:
        return Definition(symbol=symbol.name, path=path, graph=self.head.id, **symbol._asdict())

    def everything(self, part: Part) -> Iterator[tuple[str, Any]]:
        self._cache.fetch(self.head, self._manifest[part])
        for name in dict.fromkeys(self._manifest[part]):
            yield from self._cache.get(self.head, name).items()

    def _file(self, path: str) -> Any:
        return self._record("files", path) or ("", [], [])

    def _record(self, part: Part, key: str) -> Any:
        return self._cache.get(self.head, self._shard(part, key)).get(key)

    def _shard(self, part: Part, key: str) -> str:
        names = self._manifest[part]
        return names[bucket(key) % len(names)]
