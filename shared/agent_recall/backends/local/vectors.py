"""The vector half of the local index: rows in SQLite, searched in a compact copy in memory."""

import json
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from agent_recall.backends.local.matrix import Matrix
from agent_recall.backends.local.sqlite import Database
from agent_recall.ports.embedder import Vector
from agent_recall.ports.search import Document, Where

_SCHEMA = """
CREATE TABLE IF NOT EXISTS vectors (
    id TEXT PRIMARY KEY, labels TEXT NOT NULL, at REAL NOT NULL, expires REAL, vector BLOB NOT NULL
);
"""
_PAGE = 2000


class VectorIndex:
    """Memory knows a row by its number alone. Names stay in SQLite, since a million of them would not fit."""

    def __init__(self, path: Path) -> None:
        self._database = Database(path, _SCHEMA)
        self._lock = threading.Lock()
        self._matrix, self._last = Matrix(), 0
        asked = (
            f"SELECT rowid, labels, at, expires, vector FROM vectors WHERE rowid > ? ORDER BY 1 LIMIT {_PAGE}"
        )
        while rows := self._database.read(asked, [self._last]):
            self._matrix.append(rows)
            self._last = rows[-1][0]

    def write(self, put: Sequence[Document], remove: Sequence[str]) -> None:
        stale = (
            list(self._numbers([*remove, *(document.id for document in put)]).values()) if self._last else []
        )
        fresh = {document.id: (document, document.vector) for document in put if document.vector}
        rows = [
            (number, json.dumps(sorted(document.labels)), document.at, document.expires, vector.tobytes())
            for number, (document, vector) in enumerate(fresh.values(), self._last + 1)
        ]
        if not stale and not rows:
            return
        with self._database.transaction() as connection:
            connection.executemany("DELETE FROM vectors WHERE rowid = ?", [(number,) for number in stale])
            connection.executemany(
                "INSERT INTO vectors (rowid, labels, at, expires, vector, id) VALUES (?,?,?,?,?,?)",
                [(*row, name) for row, name in zip(rows, fresh, strict=True)],
            )
        with self._lock:
            self._last += len(rows)
            self._matrix.remove(stale)
            self._matrix.append(rows)

    def clear(self) -> None:
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM vectors")
        with self._lock:
            self._matrix = Matrix()

    def scrub(self) -> None:
        self._database.scrub(keeps_row_numbers=True)

    def close(self) -> None:
        self._database.close()

    def nearest(self, vector: Vector, where: Where, limit: int) -> list[str]:
        with self._lock:
            numbers = self._matrix.nearest(np.frombuffer(vector, np.float32), where, limit)
        return [name for (name,) in self._select("id", "rowid", numbers)]

    def similarities(self, vector: Vector, ids: Iterable[str]) -> dict[str, float]:
        """Exact, from the stored vectors."""
        rows = [row for row in self._select("id, vector", "id", list(ids)) if len(row[1]) == 4 * len(vector)]
        stored = np.frombuffer(b"".join(data for _, data in rows), np.float32).reshape(len(rows), len(vector))
        scores = np.einsum("ij,j->i", stored, np.frombuffer(vector, np.float32))
        return dict(zip((name for name, _ in rows), scores.tolist(), strict=True))

    def _numbers(self, names: Sequence[str]) -> dict[str, int]:
        return dict(self._select("id, rowid", "id", names))

    def _select(self, columns: str, key: str, values: Sequence[object]) -> Iterator[Any]:
        for page in (values[start : start + _PAGE] for start in range(0, len(values), _PAGE)):
            yield from self._database.read(
                f"SELECT {columns} FROM vectors WHERE {key} IN ({','.join('?' * len(page))})", page
            )
