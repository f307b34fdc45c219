"""Each file's facts in the caller's database, and which files a change concerns."""

import marshal
import sqlite3
import zlib
from array import array
from collections.abc import Iterable
from typing import Any, Final

from agent_recall.device.analysis.facts import FOLDER, METHOD, MOST_GUESSES, Body, Expr, Facts

_TABLES: Final = (
    "analysis_files (path TEXT PRIMARY KEY, interface BLOB, offers BLOB, body BLOB)",
    "analysis_offers (name TEXT, path TEXT, detail TEXT, PRIMARY KEY (name, path, detail)) WITHOUT ROWID",
    # What a file's graph was made from, as checksums. One that collides costs a needless resolution, no more.
    "analysis_needs (path TEXT PRIMARY KEY, checksums BLOB)",
    "analysis_changes (checksum INTEGER PRIMARY KEY)",
    "analysis_stale (path TEXT PRIMARY KEY) WITHOUT ROWID",
    "analysis_root (name TEXT)",
)
#: For these names, any number of offers beyond the limit gives the same answer.
_LIMITS: Final = {FOLDER: 0, METHOD: MOST_GUESSES}

#: A path and a key of its interface, or an empty path and an offered name.
Need = tuple[str, str]


class Store:
    def __init__(self, db: sqlite3.Connection, root_name: str) -> None:
        self._db = db
        self._interfaces: dict[str, dict[str, Expr]] = {}
        self._offers: dict[str, list[tuple[str, str]]] = {}
        #: Results that all files may use, each with what it was made from.
        self.shared: dict[tuple[Any, ...], tuple[Any, set[Need]]] = {}
        for table in _TABLES:
            db.execute(f"CREATE TABLE IF NOT EXISTS {table}")
        if [name for (name,) in db.execute("SELECT name FROM analysis_root")] not in ([root_name], []):
            db.execute("INSERT OR IGNORE INTO analysis_stale SELECT path FROM analysis_needs")
            db.execute("UPDATE analysis_root SET name = ?", (root_name,))
        self._root_name = root_name

    def replace(self, path: str, facts: Facts | None, *, has_graph: bool) -> None:
        db = self._db
        row = db.execute("SELECT interface, offers FROM analysis_files WHERE path = ?", (path,)).fetchone()
        old_interface, old_offers = map(marshal.loads, row) if row else ({}, set())
        interface, offers = (facts.interface, facts.offers) if facts else ({}, set())
        db.executemany(
            "DELETE FROM analysis_offers WHERE name = ? AND path = ? AND detail = ?",
            [(name, path, detail) for name, detail in old_offers - offers],
        )
        if db.execute("SELECT 1 FROM analysis_needs LIMIT 1").fetchone():
            keys = interface.keys() | old_interface.keys()
            changed = [(path, key) for key in keys if interface.get(key, ()) != old_interface.get(key, ())]
            changed += [("", name) for name, _ in offers ^ old_offers if not self._is_crowded(name)]
            db.executemany("INSERT OR IGNORE INTO analysis_changes VALUES (?)", zip(_checksums(changed)))
        db.executemany(
            "INSERT INTO analysis_offers VALUES (?, ?, ?)",
            [(name, path, detail) for name, detail in offers - old_offers],
        )
        if facts is None:
            for table in "files", "needs", "stale":
                db.execute(f"DELETE FROM analysis_{table} WHERE path = ?", (path,))
            return
        body = zlib.compress(marshal.dumps(tuple(facts.body)), 1)
        db.execute(
            "INSERT OR REPLACE INTO analysis_files VALUES (?, ?, ?, ?)",
            (path, marshal.dumps(interface), marshal.dumps(offers), body),
        )
        if has_graph:
            db.execute("INSERT OR IGNORE INTO analysis_stale VALUES (?)", (path,))

    def _is_crowded(self, name: str) -> bool:
        return name[0] in _LIMITS and len(self._select_offers(name)) > _LIMITS[name[0]]

    def stale(self) -> list[str]:
        db = self._db
        db.execute(
            "INSERT INTO analysis_root SELECT ? WHERE NOT EXISTS (SELECT 1 FROM analysis_root)",
            (self._root_name,),
        )
        if changes := {checksum for (checksum,) in db.execute("SELECT checksum FROM analysis_changes")}:
            rows = db.execute("SELECT path, checksums FROM analysis_needs")
            paths = [(path,) for path, checksums in rows if not changes.isdisjoint(array("I", checksums))]
            db.executemany("INSERT OR IGNORE INTO analysis_stale VALUES (?)", paths)
            db.execute("DELETE FROM analysis_changes")
        return [path for (path,) in db.execute("SELECT path FROM analysis_stale ORDER BY path")]

    def note_needs(self, path: str, needs: Iterable[Need]) -> None:
        checksums = array("I", _checksums(needs)).tobytes()
        self._db.execute("INSERT OR REPLACE INTO analysis_needs VALUES (?, ?)", (path, checksums))

    def settle(self) -> None:
        self._db.execute("DELETE FROM analysis_stale")

    def drop_caches(self) -> None:
        self._interfaces.clear()
        self._offers.clear()
        self.shared.clear()

    def body(self, path: str) -> Body:
        (body,) = self._db.execute("SELECT body FROM analysis_files WHERE path = ?", (path,)).fetchone()
        return Body(*marshal.loads(zlib.decompress(body)))

    def interface(self, path: str) -> dict[str, Expr]:
        found = self._interfaces.get(path)
        if found is None:
            row = self._db.execute("SELECT interface FROM analysis_files WHERE path = ?", (path,)).fetchone()
            found = self._interfaces[path] = marshal.loads(row[0]) if row else {}
        return found

    def offers(self, name: str) -> list[tuple[str, str]]:
        found = self._offers.get(name)
        if found is None:
            found = self._offers[name] = self._select_offers(name)
        return found

    def _select_offers(self, name: str) -> list[tuple[str, str]]:
        limit = _LIMITS[name[0]] + 1 if name[0] in _LIMITS else -1
        query = "SELECT path, detail FROM analysis_offers WHERE name = ? ORDER BY path, detail LIMIT ?"
        return [(path, detail) for path, detail in self._db.execute(query, (name, limit))]


def _checksums(needs: Iterable[Need]) -> list[int]:
    return [zlib.crc32(f"{path}\0{key}".encode("utf-8", "replace")) for path, key in needs]
