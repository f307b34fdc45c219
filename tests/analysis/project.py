"""A project in memory, and its graph in a form that is short to compare."""

import sqlite3
from contextlib import closing
from textwrap import dedent

from agent_recall.device.analysis.engine import Analysis


class Project:
    def __init__(self, files, root_name=""):
        with closing(sqlite3.connect(":memory:")) as db:
            analysis = Analysis(db, root_name)
            for path, source in files.items():
                analysis.put(path, source if isinstance(source, bytes) else dedent(source).encode())
            self.graphs = {graph.path: graph for graph in analysis.graphs()}

    def targets(self, place, kind="calls"):
        """Where the edges of `path:symbol` lead. A guess ends in a question mark."""
        path, _, source = place.partition(":")
        assert not source or source in self.symbols(path)
        return {
            f"{edge.path}:{edge.target}{'?' * edge.is_guess}"
            for edge in self.graphs[path].edges
            if (edge.kind, edge.source) == (kind, source)
        }

    def symbols(self, path):
        return {symbol.name: symbol for symbol in self.graphs[path].symbols}

    def tests(self, path):
        return {symbol.name for symbol in self.graphs[path].symbols if symbol.is_test}
