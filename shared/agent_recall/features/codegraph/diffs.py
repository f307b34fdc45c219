"""The symbols that a unified diff changes. The graph may be of the code before it, or after it."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from agent_recall.features.codegraph.graph import Graph, Node
from agent_recall.kernel.errors import Invalid

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_MOST_FILES = 500


@dataclass(slots=True)
class Patch:
    #: Empty for a file that is made, or deleted.
    old: str
    new: str
    #: Each with its sign, its text, and the numbers that it has or would have on both sides.
    lines: list[tuple[str, str, int, int]] = field(default_factory=list)


def parse(diff: str) -> list[Patch]:
    patches, before = list[Patch](), ""
    old = new = old_left = new_left = 0
    diff = re.sub(r"\x1b\[[0-9;]*m", "", diff)
    for line in diff.replace("\r\n", "\n").split("\n"):
        sign = line[:1] or " "
        if (old_left > 0 or new_left > 0) and sign in " +-":
            patches[-1].lines.append((sign, line[1:], old, new))
            old, old_left = old + (sign != "+"), old_left - (sign != "+")
            new, new_left = new + (sign != "-"), new_left - (sign != "-")
        elif line.startswith("diff "):
            old_left = new_left = 0
        elif line.startswith(("--- ", "rename from ")):
            before = line.removeprefix("--- ").removeprefix("rename from ")
        elif line.startswith("+++ "):
            patches.append(Patch(_path(before, "a/"), _path(line[4:], "b/")))
        elif line.startswith("rename to "):
            patches.append(Patch(_path(before, ""), ""))
        elif patches and (hunk := _HUNK.match(line)):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            # A side with no lines names the line before its place.
            old, new = old + (not old_left), new + (not new_left)
    if not patches and diff.strip() and not diff.lstrip().startswith("diff "):
        raise Invalid("This is no unified diff. Give what `git diff` prints.")
    if len(patches) > _MOST_FILES:
        raise Invalid(f"The diff changes over {_MOST_FILES} files. Give a part of it.")
    return patches


def changed(graph: Graph, patch: Patch) -> list[Node]:
    """A change between symbols is one of the file's top level."""
    old, new = (_in_graph(graph, path) for path in (patch.old, patch.new))
    if not (old or new) and patch.old == patch.new:
        old = new = _further_down(graph, patch)
    if not (old or new):
        return []
    if not (patch.old and patch.new):
        path = old or new
        return [Node(path, ""), *dict.fromkeys(Node(path, symbol.name) for symbol in graph.symbols(path))]
    is_before = not new or (
        bool(old) and _misfits(graph, old, patch, "+") <= _misfits(graph, new, patch, "-")
    )
    path = old if is_before else new
    return list(dict.fromkeys(_nodes(graph, path, patch, "-" if is_before else "+")))


def _nodes(graph: Graph, path: str, patch: Patch, own: str) -> Iterator[Node]:
    lines, touched, gaps = graph.lines(path), set[int](), dict[int, str]()
    for sign, text, old, new in patch.lines:
        number = old if own == "-" else new
        if sign == own and text.strip():
            touched.add(number)
        elif sign not in (own, " ") and text.strip():
            gaps.setdefault(number, text)
    for number, text in gaps.items():
        if touched.isdisjoint((number - 1, number)):
            # Lines that only the other side has go on from the code above, or decorate that below.
            above = next((at for at in range(min(number - 1, len(lines)), 0, -1) if lines[at - 1].strip()), 0)
            touched.add(
                number if text.lstrip().startswith(("@", "#[")) else above if text[0].isspace() else 0
            )
    return (graph.at(path, number) for number in sorted(touched)[:5000])


def _misfits(graph: Graph, path: str, patch: Patch, absent: str) -> tuple[int, int]:
    """How many of one side's lines the file lacks. Of two sides that it has, the longer is the right one."""
    lines = dict(enumerate(graph.lines(path), 1))
    side = [(old if absent == "+" else new, text) for sign, text, old, new in patch.lines if sign != absent]
    return sum(lines.get(number) != text for number, text in side), -len(side)


def _in_graph(graph: Graph, path: str) -> str:
    """git counts from the top of the repository."""
    own = path.removeprefix(graph.prefix)
    return own if own and graph.has(own) else ""


def _further_down(graph: Graph, patch: Patch) -> str:
    """`git diff --relative` counts from the current folder. The file must then have the diff's lines."""
    paths = (path for path, _ in graph.everything("paths") if path.endswith(f"/{patch.old}"))
    return next((p for p in paths if any(not _misfits(graph, p, patch, sign)[0] for sign in "+-")), "")


def _path(given: str, prefix: str) -> str:
    name = given.partition("\t")[0].strip()
    if name.startswith('"'):
        octal = re.sub(
            rb"\\([0-3][0-7]{2})", lambda code: bytes([int(code[1], 8)]), name[1:-1].encode(errors="replace")
        )
        name = re.sub(r"\\(.)", r"\1", codecs.decode(octal, errors="replace"))
    return "" if name == "/dev/null" else name.removeprefix(prefix).removeprefix("./")
