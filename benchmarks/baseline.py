"""Plain BM25: SQLite FTS5 with the Porter stemmer, no stop words in the query, and Chinese as pairs."""

import re
import sqlite3
from collections.abc import Iterable

from agent_recall.kernel.word_lists import STOP

_STOP = frozenset(word for word in STOP.split() if word.isascii())
_HAN = re.compile("[\u3400-\u9fff]+")


def _paired(text: str) -> str:
    return _HAN.sub(
        lambda run: f" {' '.join(run[0][n : n + 2] for n in range(max(len(run[0]) - 1, 1)))} ", text
    )


def indexed(documents: Iterable[tuple[str, str]]) -> sqlite3.Connection:
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE documents USING fts5(name UNINDEXED, text, tokenize='porter')")
    database.executemany(
        "INSERT INTO documents VALUES (?, ?)", ((name, _paired(text)) for name, text in documents)
    )
    return database


def ranked(database: sqlite3.Connection, question: str, limit: int) -> list[str]:
    words = dict.fromkeys(
        word for word in re.findall(r"[^\W_]+", _paired(question).lower()) if word not in _STOP
    )
    query = " OR ".join(f'"{word}"' for word in words) or '""'
    found = database.execute(
        "SELECT name FROM documents WHERE documents MATCH ? ORDER BY rank LIMIT ?", (query, limit)
    )
    return [name for (name,) in found]
