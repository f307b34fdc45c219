"""Questions about code, put to the graphs that the caller may read."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import TypeVar

from agent_recall.features.codegraph import diffs, naming
from agent_recall.features.codegraph.graph import TOP_LEVEL, Graph, Node
from agent_recall.features.codegraph.impact import MOST_REACHED, affected
from agent_recall.features.codegraph.mentions import MOST_FILES, Mentions
from agent_recall.features.codegraph.models import (
    Answer,
    Definitions,
    Excerpt,
    Excerpts,
    Files,
    Impact,
    OfChange,
    OfFile,
    OfFolder,
    OfSource,
    OfSymbol,
    Question,
    Relation,
    Relations,
    Search,
)
from agent_recall.features.codegraph.naming import Match
from agent_recall.features.codegraph.shards import Outdated, ShardCache
from agent_recall.features.knowledge.models import Head
from agent_recall.features.knowledge.service import KnowledgeService
from agent_recall.kernel.errors import Conflict, NotFound, Unavailable
from agent_recall.kernel.scope import Scope

Reply = TypeVar("Reply", bound=Answer)
_MOST_MATCHES, _MOST_CHANGED, _TRIES = 25, 500, 4
_MOST_LINES, _MOST_CHARACTERS, _LONGEST_LINE = 400, 24_000, 1000


class CodeService:
    def __init__(self, known: KnowledgeService, cache: ShardCache, mentions: Mentions) -> None:
        self._known = known
        self._cache = cache
        self._mentions = mentions

    def find(self, scope: Scope, asked: Search) -> Definitions:
        def answer(graphs: Sequence[Graph]) -> Definitions:
            found, total = naming.search(graphs, asked.query, asked.kind, asked.limit)
            _fetch(found)
            reply = Definitions(results=[graph.definition(node) for graph, node in found], total=total)
            return reply if found else _with_matches(reply, graphs, asked.query, [])

        return self._ask(scope, asked, answer)

    def source(self, scope: Scope, asked: OfSource) -> Excerpts:
        def answer(graphs: Sequence[Graph]) -> Excerpts:
            found = naming.meant(graphs, asked.symbol)
            results = [_excerpt(*match, asked.from_line) for match in found[: min(asked.limit, 12)]]
            return _with_matches(Excerpts(results=results, total=len(found)), graphs, asked.symbol, found)

        return self._ask(scope, asked, answer)

    def outline(self, scope: Scope, asked: OfFile) -> Definitions:
        def answer(graphs: Sequence[Graph]) -> Definitions:
            files = [(graph, path) for graph in graphs for path in naming.paths_meant(graph, asked.path)]
            if not files:
                raise NotFound("The code graph has no such file. Check the path, and whether it was skipped.")
            files = files[:_MOST_MATCHES]
            symbols = [
                (graph, path, symbol)
                for graph, path in files
                for symbol in sorted(graph.symbols(path), key=lambda one: one.line)
            ]
            return Definitions(
                results=[graph.described(path, symbol) for graph, path, symbol in symbols[: asked.limit]],
                total=len(symbols),
                matches=[graph.definition(Node(path, "")) for graph, path in files],
            )

        return self._ask(scope, asked, answer)

    def files(self, scope: Scope, asked: OfFolder) -> Files:
        def answer(graphs: Sequence[Graph]) -> Files:
            folder = naming.clean_path(asked.path).strip("/")
            found = [
                file for graph in graphs for file in graph.files("" if folder in ("", ".") else f"{folder}/")
            ]
            if asked.pattern:
                pattern = asked.pattern.replace("**/", "*")
                found = [
                    f for f in found if fnmatchcase(f.path, pattern) or fnmatchcase(f.path, f"*/{pattern}")
                ]
            found.sort(key=lambda file: (file.graph, file.path))
            return Files(results=found[asked.offset : asked.offset + asked.limit], total=len(found))

        return self._ask(scope, asked, answer)

    def callers(self, scope: Scope, asked: OfSymbol) -> Relations:
        """Of a file, those that import it."""

        def answer(graphs: Sequence[Graph]) -> Relations:
            found = naming.meant(graphs, asked.symbol)
            links = [
                (link, graph, node)
                for graph, node in found[:_MOST_MATCHES]
                for link in graph.links(node)
                if link.kind == ("calls" if node.name else "imports")
            ]
            results = [
                Relation(
                    symbol=link.source or TOP_LEVEL,
                    path=link.path,
                    line=link.line,
                    call_line=link.line,
                    graph=graph.head.id,
                    of=str(node),
                    relation=link.kind,
                    is_guess=link.is_guess,
                )
                for link, graph, node in sorted(links, key=lambda one: one[0].is_guess)[: asked.limit]
            ]
            return _with_matches(Relations(results=results, total=len(links)), graphs, asked.symbol, found)

        return self._ask(scope, asked, answer)

    def callees(self, scope: Scope, asked: OfSymbol) -> Relations:
        """Of a file, what it imports too."""

        def answer(graphs: Sequence[Graph]) -> Relations:
            found = naming.meant(graphs, asked.symbol)
            _fetch(found[:_MOST_MATCHES])
            first = {
                (graph, node, Node(edge.path, edge.target)): edge
                for graph, node in found[:_MOST_MATCHES]
                for edge in sorted(graph.edges(node.path), key=lambda e: (e.is_guess, e.line), reverse=True)
                if edge.source == node.name and (edge.kind == "calls" or not node.name)
            }
            shown = sorted(first.items(), key=lambda one: (one[1].is_guess, one[0][1], one[1].line))[
                : asked.limit
            ]
            _fetch([(graph, target) for (graph, _, target), _ in shown])
            results = [
                Relation(
                    symbol=target.name or TOP_LEVEL,
                    path=target.path,
                    line=graph.definition(target).line,
                    call_line=edge.line,
                    graph=graph.head.id,
                    of=str(node),
                    relation=edge.kind,
                    is_guess=edge.is_guess,
                )
                for (graph, node, target), edge in shown
            ]
            return _with_matches(Relations(results=results, total=len(first)), graphs, asked.symbol, found)

        return self._ask(scope, asked, answer)

    def impact(self, scope: Scope, asked: OfChange) -> Impact:
        def answer(graphs: Sequence[Graph]) -> Impact:
            if asked.symbol:
                found = naming.meant(graphs, asked.symbol)
                reply = self._impact(scope, asked, found[:_MOST_MATCHES], [])
                return _with_matches(reply, graphs, asked.symbol, found)
            patches = diffs.parse(asked.diff or "")
            changes = [
                (patch, g, node) for g in graphs for patch in patches for node in diffs.changed(g, patch)
            ]
            # A new import or a comment concerns nobody who imports the file. Its removal does.
            found = list(dict.fromkeys((g, node) for patch, g, node in changes if node.name or not patch.new))
            reply = self._impact(
                scope, asked, found[:_MOST_CHANGED], [(g, node.path) for _, g, node in changes]
            )
            reply.matches = [graph.definition(node) for graph, node in found[: asked.limit]]
            if not found:
                reply.notice = "The diff changes no symbol that the code graph has."
            elif len(found) > _MOST_CHANGED:
                reply.notice = f"Of {len(found):,} changed symbols, the first {_MOST_CHANGED} were followed."
            return reply

        return self._ask(scope, asked, answer)

    def _impact(
        self, scope: Scope, asked: OfChange, changed: Sequence[Match], files: list[tuple[Graph, str]]
    ) -> Impact:
        graphs = {graph.head.id: graph for graph, _ in changed}
        found = [
            one
            for graph in graphs.values()
            for one in affected(graph, [node for of, node in changed if of is graph], asked.depth)
        ]
        found.sort(key=lambda one: (one.is_guess, len(one.via)))
        reply = Impact(
            results=found[: asked.limit],
            total=len(found),
            tests=[one for one in found if one.is_test][: asked.limit],
        )
        if len(found) >= MOST_REACHED:
            reply.notice = f"The search stopped at {MOST_REACHED:,} symbols. More are affected."
        files = [
            *((graph, node.path) for graph, node in changed),
            *files,
            *((graphs[one.graph], one.path) for one in found),
        ]
        try:
            reply.memories, reply.sessions = self._mentions.of(
                scope, asked.project, list(dict.fromkeys(files))[:MOST_FILES]
            )
        except Unavailable as error:
            reply.notice = f"Memories and sessions were not searched. {error}"
        return reply

    def _heads(self, scope: Scope, asked: Question) -> list[Head]:
        """The graph of a folder within a repository goes by the folder's own name too."""
        try:
            return self._known.to_ask(scope, "code-graph", asked.graph, asked.project)
        except NotFound:
            readable = self._known.readable(scope, "code-graph") if asked.graph else []
            if heads := [head for head in readable if head.version and head.name.endswith(f":{asked.graph}")]:
                return heads
            raise

    def _ask(self, scope: Scope, asked: Question, answer: Callable[[Sequence[Graph]], Reply]) -> Reply:
        for field in ("symbol", "path"):
            if scope.workspace and (typed := getattr(asked, field, None)):
                setattr(asked, field, naming.from_the_top(typed, scope.workspace.path))
        for _ in range(_TRIES):
            heads = self._heads(scope, asked)
            with suppress(Outdated):
                reply = answer([Graph(head, self._cache) for head in heads])
                used = {one.graph for one in (*reply.matches, *getattr(reply, "results", ()))}
                used |= {one.graph for one in getattr(reply, "tests", ())}
                reply.graphs = {head.id: head.name for head in heads if head.id in used}
                reply.is_whole = len(heads) == 1 and not heads[0].content["prefix"]
                for head in heads:
                    self._known.note_read(scope, head, is_use=scope.token_id is not None and head.id in used)
                return reply
        raise Conflict(
            "The code graph keeps changing, or has lost a part. Ask again, or remove it and index anew."
        )


def _fetch(matches: Sequence[Match]) -> None:
    for graph in {graph for graph, _ in matches}:
        graph.fetch("files", (node.path for of, node in matches if of is graph))


def _with_matches(reply: Reply, graphs: Sequence[Graph], typed: str, found: Sequence[Match]) -> Reply:
    _fetch(found[:_MOST_MATCHES])
    reply.matches = [graph.definition(node) for graph, node in found[:_MOST_MATCHES]]
    if not found:
        reply.notice, reply.suggestions = "No symbol has this name.", naming.suggestions(graphs, typed)
    elif found[1:]:
        more = f" The first {_MOST_MATCHES} were taken." if len(found) > _MOST_MATCHES else ""
        several = f"{len(found):,} symbols have this name.{more} For one alone, give it as path:name."
        reply.notice = " ".join(filter(None, (several, reply.notice)))
    return reply


def _excerpt(graph: Graph, node: Node, from_line: int | None) -> Excerpt:
    one = graph.definition(node)
    start, kept, size = min(max(from_line or 0, one.first_line), one.last_line), [], 0
    for line in graph.lines(node.path)[start - 1 : min(one.last_line, start - 1 + _MOST_LINES)]:
        kept.append(line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…")
        if (size := size + len(kept[-1])) > _MOST_CHARACTERS:
            break
    language, source = graph.language(node.path), "\n".join(kept)
    return Excerpt(
        **dict(one), language=language, source=source, from_line=start, to_line=start + len(kept) - 1
    )
