"""Answers about code as plain text, the same for a terminal and for a model. Each takes a reply's JSON."""

from collections.abc import Iterable, Mapping
from typing import Any

Reply = Mapping[str, Any]


def definitions(reply: Reply) -> str:
    return _whole(reply, (_defined(reply, one) for one in reply["results"]))


def outline(reply: Reply) -> str:
    lines = []
    for file in reply["matches"]:
        lines.append(f"{file['path']}{_graph(reply, file)}: {file['lastLine']} lines")
        lines += (
            f"{'  ' * (one['symbol'].count('.') + 1)}{one['firstLine']}-{one['lastLine']} {one['kind']} "
            f"{one['symbol']}  {one['signature']}".rstrip()
            for one in reply["results"]
            if (one["graph"], one["path"]) == (file["graph"], file["path"])
        )
    return _whole(reply, lines)


def sources(reply: Reply) -> str:
    lines = []
    for one in reply["results"]:
        lines.append(f"{one['symbol']} ({one['kind']}) {_spot(reply, one)}")
        lines += (f"{at}\t{line}" for at, line in enumerate(one["source"].split("\n"), one["fromLine"]))
        if one["toLine"] < one["lastLine"]:
            lines.append(f"It goes on from line {one['toLine'] + 1} to line {one['lastLine']}.")
    others = (_defined(reply, one) for one in reply["matches"][len(reply["results"]) :])
    return _whole(reply, [*lines, *others], shown=len(reply["matches"]))


def files(reply: Reply) -> str:
    lines = (
        f"{one['path']}{_graph(reply, one)}  {one['lines']} lines, {one['symbols']} symbols"
        for one in reply["results"]
    )
    return _whole(reply, lines) or "No files."


def relations(reply: Reply, title: str) -> str:
    """`title` is `Callers` or `Callees`."""
    lines = []
    for match in reply["matches"]:
        name = match["path"] if match["kind"] == "file" else f"{match['path']}:{match['symbol']}"
        own = [one for one in reply["results"] if (one["graph"], one["of"]) == (match["graph"], name)]
        none = "" if own else " none found" if reply["total"] == len(reply["results"]) else " none shown"
        lines.append(f"{title} of {match['symbol']} ({_spot(reply, match)}):{none}")
        lines += (f"  {_related(reply, one)}" for one in own)
    return _whole(reply, lines)


def impact(reply: Reply) -> str:
    def way(one: Reply) -> str:
        steps = (step.partition(":")[2] or step for step in one["via"][1:])
        return " → ".join([_related(reply, one), *steps])

    sections = {
        "Changed": [f"{one['symbol']} {_spot(reply, one)}" for one in reply["matches"]],
        "Affected": [way(one) for one in reply["results"] if not one["isTest"]],
        "Tests": list(map(way, reply["tests"])),
        "Memories": [f"{one['path']}: {one['content']}" for one in reply["memories"]],
        "Sessions": [
            f"{one['path']}: {one['title']} ({one['at'][:10]}, {one['id'] or one['nativeId']})"
            for one in reply["sessions"]
        ],
    }
    lines = [f"{title}:\n  " + "\n  ".join(rows) for title, rows in sections.items() if rows]
    if reply["matches"] and not reply["total"]:
        lines.insert(1, "Nothing in the graph depends on it.")
    return _whole(reply, lines)


def _whole(reply: Reply, lines: Iterable[str], shown: int | None = None) -> str:
    left = reply["total"] - (len(reply["results"]) if shown is None else shown)
    more = f"{left:,} more are not shown." if left > 0 else ""
    similar = f"Similar: {', '.join(reply['suggestions'])}" if reply["suggestions"] else ""
    names = list(reply["graphs"].values())
    graph = f"In the code graph {names[0]}:" if len(names) == 1 and not reply["isWhole"] else ""
    return "\n".join(filter(None, (graph, reply["notice"], similar, *lines, more)))


def _defined(reply: Reply, one: Reply) -> str:
    return f"{one['symbol']} ({one['kind']}) {_spot(reply, one)}  {one['signature']}".rstrip()


def _related(reply: Reply, one: Reply) -> str:
    marks = [one["relation"]] * (one["relation"] != "calls") + ["a guess"] * one["isGuess"]
    return f"{one['symbol']} {_spot(reply, one)}" + (f" ({', '.join(marks)})" if marks else "")


def _spot(reply: Reply, one: Reply) -> str:
    return f"{one['path']}:{one['line']}{_graph(reply, one)}"


def _graph(reply: Reply, one: Reply) -> str:
    return f" in {reply['graphs'][one['graph']]}" if len(reply["graphs"]) > 1 else ""
