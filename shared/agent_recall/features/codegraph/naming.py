"""What a typed name means: `send`, `Client.send`, `httpx.Client.send`, `pkg::f`, `a.py:send`, `a.py:12`."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from heapq import nsmallest

from agent_recall.features.codegraph.graph import Graph, Node
from agent_recall.kernel.code_shards import name_key
from agent_recall.kernel.errors import Invalid

Match = tuple[Graph, Node]
_IN_FILE = re.compile(r"(.+?\.(?:py[iw]?|[cm]?[jt]sx?|go|java|rs))(?:(?:::?|#)(.+))?")
_SEPARATOR = re.compile(r"::|[.:#/]")
#: These stand for their folder, and a name leaves them out.
_UNSPOKEN = ("__init__", "index", "mod", "lib", "src")
_RELEASE = re.compile(r"(?:-|@v)\d+\.\d[^/]*(?=/)")
_MOST_COMPARED = 3000


def clean_path(typed: str) -> str:
    path = typed.replace("\\", "/").removeprefix("./")
    if path.startswith(("/", "~/")) or re.match(r"[A-Za-z]:/", path) or ".." in path.split("/"):
        raise Invalid("A code graph holds nothing outside its folder. Give the path from the top of that.")
    return path


def from_the_top(typed: str, top: str) -> str:
    """Agents give whole paths. `top` is the folder of the one that asks."""
    path, start = (text.replace("\\", "/") for text in (typed, f"{top}/"))
    return path.removeprefix(start) if path.startswith(start) and path != start else typed


def paths_meant(graph: Graph, typed: str) -> list[str]:
    """From the top of the folder or of its repository, or else any that ends so."""
    path = clean_path(typed)
    whole = [one for one in (path, path.removeprefix(graph.prefix)) if graph.has(one)]
    return whole[:1] or sorted(one for one, _ in graph.everything("paths") if one.endswith(f"/{path}"))


def meant(graphs: Sequence[Graph], typed: str) -> list[Match]:
    """All that fit equally well."""
    typed = typed.strip("`").removesuffix("()")
    fits = [(fit, graph, node) for graph in graphs for fit, node in _fits(graph, typed)]
    best = min((fit for fit, _, _ in fits), default=0)
    found = ((graph, node) for fit, graph, node in fits if fit == best)
    return sorted(found, key=lambda match: ("." in match[1].name, match[1]))


def search(graphs: Sequence[Graph], query: str, kind: str | None, limit: int) -> tuple[list[Match], int]:
    """What it names, then the symbols whose name holds all its words, the shortest first."""
    words = [word for word in re.split(r"[\W_]+", query.casefold()) if word]
    named, found = {(graph, node): at for at, (graph, node) in enumerate(meant(graphs, query))}, []
    if kind:
        named = {match: at for match, at in named.items() if match[0].definition(match[1]).kind == kind}
    for graph in graphs if words else ():
        for key, paths in graph.everything("names"):
            if any(word in key for word in words):
                found += [
                    ((not key.startswith(words[-1]), len(key), name, path), (graph, Node(path, name)))
                    for path, rows in paths.items()
                    for name, its_kind in rows
                    if kind in (None, its_kind) and all(word in name.casefold() for word in words)
                ]
    more = [entry for entry in found if entry[1] not in named]
    best = nsmallest(limit, more, key=lambda entry: entry[0])
    return [*named, *(match for _, match in best)][:limit], len(named) + len(more)


def suggestions(graphs: Sequence[Graph], typed: str) -> list[str]:
    wanted = _SEPARATOR.split(typed.removesuffix("()"))[-1].casefold()[:100]
    pairs = {wanted[at : at + 2] for at in range(len(wanted))}
    keys = {
        key for graph in graphs for key, _ in graph.everything("names") if abs(len(key) - len(wanted)) < 8
    }
    alike = nsmallest(_MOST_COMPARED, keys, key=lambda key: (-sum(pair in key for pair in pairs), key))
    nodes = (
        Node(path, name)
        for key in get_close_matches(wanted, alike, 5)
        for graph in graphs
        for path, rows in list(graph.named(key).items())[:3]
        for name, _ in rows[:2]
    )
    return list(dict.fromkeys(map(str, nodes)))[:8]


def _fits(graph: Graph, typed: str) -> Iterator[tuple[int, Node]]:
    """The lower its number, the better a node fits."""
    if in_file := _IN_FILE.fullmatch(typed):
        for path in paths_meant(graph, in_file[1]):
            yield from _in_file(graph, path, in_file[2] or "")
    elif typed.startswith(("/", "../", "~/")):
        clean_path(typed)
    parts = [part for part in _SEPARATOR.split(re.sub(r"[(*)]", "", typed)) if part not in ("", "crate")]
    if not parts:
        return
    dotted, folded = "." + ".".join(parts), "." + ".".join(parts).casefold()
    for path, rows in graph.named(name_key(parts[-1])).items():
        for name, _ in rows:
            own = f".{name}".casefold()
            if own.endswith(folded):
                yield 2 * (not f".{name}".endswith(dotted)), Node(path, name)
            elif folded.endswith(own):
                fit = _module_fit(graph, path, folded.removesuffix(own).replace("-", "_").split(".")[1:])
                if fit is not None:
                    yield fit + 2 * (not dotted.endswith(f".{name}")), Node(path, name)


def _in_file(graph: Graph, path: str, typed: str) -> Iterator[tuple[int, Node]]:
    if not typed or (typed.isdecimal() and len(typed) < 10):
        yield -1, graph.at(path, int(typed)) if typed else Node(path, "")
        return
    dotted = typed.replace("::", ".")
    for name in {symbol.name for symbol in graph.symbols(path)}:
        if name in (typed, dotted) or name.endswith(f".{dotted}"):
            yield -(name in (typed, dotted)), Node(path, name)


def _module_fit(graph: Graph, path: str, words: list[str]) -> int | None:
    """A package may offer what a module deep in it defines, so folders may be left out."""
    whole = f"{graph.prefix or graph.root + '/'}{path.rpartition('.')[0]}"
    parts = re.split(r"[./]", _RELEASE.sub("", whole).casefold().replace("-", "_"))
    spoken = [part for part in parts if part not in _UNSPOKEN]
    endings = [parts, spoken, *([parts[:-1]] if path.endswith((".go", ".java")) else [])]
    if any(ending[-len(words) :] == words for ending in endings):
        return 0
    rest = iter(parts)
    return 1 if all(word in rest for word in words) else None
