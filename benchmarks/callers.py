"""Callers against jedi's: `python -m benchmarks.callers [--seed N] [PACKAGE_FOLDER…]`.

`ast` finds every call and decorator in a package, and jedi says where each leads: by `goto`, and by `infer`
where that ends at a variable. A caller is the innermost function or class around the call, or the file.
The score counts pairs of a caller and a function, for a random sample of the package's functions and methods.
`__init__` and `__call__` are not sampled, since jedi leads their calls to the class or the variable.
A true call that jedi cannot follow counts against precision.
"""

import argparse
import ast
import random
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import jedi

from agent_recall.device.analysis.engine import Analysis

#: A file and a symbol in it.
Place = tuple[str, str]
#: A caller and what it calls.
Pair = tuple[Place, Place]


class Score(NamedTuple):
    agreed: int
    found: int
    expected: int

    @property
    def precision(self) -> float:
        return self.agreed / max(self.found, 1)

    @property
    def recall(self) -> float:
        return self.agreed / max(self.expected, 1)

    def __str__(self) -> str:
        return f"precision {self.precision:6.1%}  recall {self.recall:6.1%}  of {self.expected} pairs"


def score(found: set[Pair], expected: set[Pair], functions: list[Place]) -> Score:
    chosen = set(functions)
    found, expected = ({pair for pair in pairs if pair[1] in chosen} for pairs in (found, expected))
    return Score(len(found & expected), len(found), len(expected))


class Package:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        files = sorted(self._folder.rglob("*.py"))
        self._sources = {file.relative_to(self._folder).as_posix(): file.read_bytes() for file in files}
        self._definitions: dict[tuple[str, int], str] = {}
        self.sites: dict[str, list[tuple[str, ast.expr]]] = {path: [] for path in self._sources}
        for path, source in self._sources.items():
            self._collect(path, ast.parse(source), "")

    def _collect(self, path: str, node: ast.AST, owner: str) -> None:
        called = [node.func] if isinstance(node, ast.Call) else getattr(node, "decorator_list", [])
        self.sites[path] += [(owner, one) for one in called if isinstance(one, ast.Name | ast.Attribute)]
        name, body = owner, []
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            name, body = f"{owner}.{node.name}".lstrip("."), node.body
            if not isinstance(node, ast.ClassDef):
                self._definitions[path, node.lineno] = name
        for inner in ast.iter_child_nodes(node):
            self._collect(path, inner, name if inner in body else owner)

    def functions(self) -> list[Place]:
        named = {(path, name) for (path, _), name in self._definitions.items()}
        return sorted(place for place in named if not place[1].endswith(("__init__", "__call__")))

    def ours(self) -> tuple[set[Pair], set[Pair]]:
        """With guesses, and without."""
        with closing(sqlite3.connect(":memory:")) as db:
            analysis = Analysis(db, self._folder.name)
            for path, source in self._sources.items():
                analysis.put(path, source)
            calls = [
                (((graph.path, edge.source), (edge.path, edge.target)), edge.is_guess)
                for graph in analysis.graphs()
                for edge in graph.edges
                if edge.kind == "calls"
            ]
        return {pair for pair, _ in calls}, {pair for pair, is_guess in calls if not is_guess}

    def jedis(self, paths: list[str]) -> tuple[set[Pair], set[Pair]]:
        """The calls in some files: with variables followed, and by `goto` alone."""
        # Once its cache is full, jedi drops files that it still needs.
        jedi.cache.clear_time_caches(delete_all=True)
        project = jedi.Project(self._folder.parent)
        followed, direct = set(), set()
        for path in paths:
            script = jedi.Script(
                path=self._folder / path, project=project, environment=jedi.InterpreterEnvironment()
            )
            lines = self._sources[path].splitlines()
            for owner, site in self.sites[path]:
                line = site.end_lineno or site.lineno
                column = len(lines[line - 1][: site.end_col_offset].decode()) - 1
                try:
                    names = script.goto(line, column, follow_imports=True)
                    direct |= {((path, owner), target) for target in self._places(names)}
                    if any(name.type in ("statement", "param") for name in names):
                        names = script.infer(line, column)
                        followed |= {((path, owner), target) for target in self._places(names)}
                except (AttributeError, RecursionError) as failure:
                    print(f"jedi fails at {path}:{line} with {type(failure).__name__}, and so has no answer")
        return followed | direct, direct

    def _places(self, names: list[Any]) -> Iterator[Place]:
        for name in names:
            if name.type == "function" and name.module_path and name.module_path.is_relative_to(self._folder):
                path = name.module_path.relative_to(self._folder).as_posix()
                if symbol := self._definitions.get((path, name.line)):
                    yield path, symbol


def installed(name: str) -> Path:
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        raise SystemExit(f"Install {name}, or name a package's folder.")
    return Path(spec.origin).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, help="Default: the installed httpx and rich")
    parser.add_argument("--seed", type=int, action="append", help="May be repeated. Default: 1")
    parser.add_argument("--sample", type=int, default=200, help="Functions from each package")
    parser.add_argument("--differences", action="store_true", help="List the pairs that only one side has")
    options = parser.parse_args()
    for folder in options.folders or map(installed, ("httpx", "rich")):
        package = Package(folder)
        functions, (found, certain) = package.functions(), package.ours()
        with tempfile.TemporaryDirectory() as jedi.settings.cache_directory:
            expected, direct = package.jedis(list(package.sites))
        size = min(options.sample, len(functions))
        samples = {
            f"seed {seed}": random.Random(seed).sample(functions, size) for seed in options.seed or [1]
        }
        for label, sample in (samples | {"all": functions}).items():
            print(f"{folder.name}, {label}, {len(sample)} functions")
            print(f"  with guesses     {score(found, expected, sample)}")
            print(f"  without guesses  {score(certain, expected, sample)}")
            print(f"  goto alone       {score(found, direct, sample)}", flush=True)
        for pair in sorted(found ^ expected) if options.differences else ():
            if pair[1] in functions:
                side = "jedi " if pair in expected else "ours " if pair in certain else "guess"
                print(side, ":".join(pair[0]), "->", ":".join(pair[1]))


if __name__ == "__main__":
    main()
