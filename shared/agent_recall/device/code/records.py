"""A file's graph as the JSON that each part of the shards holds of it."""

import json
from collections import defaultdict
from collections.abc import Iterator

from agent_recall.kernel.code_graph import FileGraph
from agent_recall.kernel.code_secrets import redact_code
from agent_recall.kernel.code_shards import DISPATCH, LONGEST_SIGNATURE, Part, name_key
from agent_recall.kernel.scrubbing import needs_scrubbing

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


def encoded(value: object) -> bytes:
    return _encode(value).encode(errors="replace")


def records(graph: FileGraph, lines: int) -> Iterator[tuple[Part, str, bytes]]:
    """Each with its part and its key."""
    graph = _redacted(graph)
    yield "files", graph.path, encoded((graph.language, graph.symbols, graph.edges))
    yield "paths", graph.path, encoded((graph.language, lines, len(graph.symbols)))
    names, links = defaultdict[str, dict[str, str]](dict), defaultdict[str, list[object]](list)
    for symbol in graph.symbols:
        names[name_key(symbol.name)].setdefault(symbol.name, symbol.kind)
    tests = {symbol.name for symbol in graph.symbols if symbol.is_test}
    for kind, source, line, path, target, is_guess in graph.edges:
        links[path].append((kind, source, line, target, is_guess, source in tests))
    for key, named in names.items():
        yield "names", key, encoded(list(named.items()))
    for edge in graph.edges:
        if edge.kind == "overrides":
            links[graph.path].append(
                (DISPATCH, f"{edge.path}\n{edge.target}", edge.line, edge.source, True, False)
            )
    for path, rows in links.items():
        yield "links", path, encoded(rows)


def _redacted(graph: FileGraph) -> FileGraph:
    """A name can be any text too, as a test's title is."""
    texts = "\n".join([f"{symbol.name}\n{symbol.signature}" for symbol in graph.symbols])
    is_long = any(len(symbol.signature) > LONGEST_SIGNATURE for symbol in graph.symbols)
    if not is_long and not needs_scrubbing(texts.encode(errors="replace")):
        return graph
    names = {symbol.name: redact_code(symbol.name) for symbol in graph.symbols}
    symbols = [
        one._replace(name=names[one.name], signature=redact_code(one.signature)[:LONGEST_SIGNATURE])
        for one in graph.symbols
    ]
    if all(old == new for old, new in names.items()):
        return graph._replace(symbols=symbols)
    edges = [
        e._replace(source=names.get(e.source, e.source), target=redact_code(e.target)) for e in graph.edges
    ]
    return graph._replace(symbols=symbols, edges=edges)
