"""What this device has found in one source. An update reads and packs only what has changed."""

import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from hashlib import sha256
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from zlib import crc32

from agent_recall import __version__
from agent_recall.device import home
from agent_recall.device.analysis.engine import VERSION, Analysis, language_of
from agent_recall.device.building import Tell
from agent_recall.device.code.reading import LeftOut, text_of
from agent_recall.device.code.records import encoded, records
from agent_recall.device.locks import Lock
from agent_recall.device.walking import Found, Skipped
from agent_recall.kernel.code_secrets import redact_code
from agent_recall.kernel.code_shards import FORMAT, MOST_SHARDS, Part, bucket, shard_counts, shard_id
from agent_recall.kernel.packing import pack, unpack

_KEPT_SECONDS = 60 * 86_400
_SCHEMA = """
CREATE TABLE files (path TEXT PRIMARY KEY, stamp TEXT, digest BLOB, cause TEXT,
    size INTEGER DEFAULT 0, lines INTEGER DEFAULT 0, symbols INTEGER DEFAULT 0, calls INTEGER DEFAULT 0);
CREATE TABLE records (path TEXT, part TEXT, key TEXT, bucket INTEGER, data BLOB);
CREATE INDEX of_file ON records (path);
CREATE INDEX of_shard ON records (part, bucket);
CREATE TABLE shards (part TEXT, number INTEGER, count INTEGER, id TEXT, PRIMARY KEY (part, number));
"""
#: The analysis keeps marshalled data, which only the same Python reads.
_STAMP = crc32(f"{__version__} {VERSION} {FORMAT} {sys.version_info[:2]}".encode()) >> 1 or 1


def file_of(origin: str) -> Path:
    return Path(home.path("cache", "code", f"{sha256(os.fsencode(origin)).hexdigest()[:24]}.db"))


@contextmanager
def cache_at(file: Path, waiting: Callable[[], None]) -> Iterator["Cache"]:
    """One build at a time has it. A damaged one is deleted, and raises sqlite3.DatabaseError."""
    with ExitStack() as stack:
        while True:
            try:
                stack.enter_context(Lock(str(file.with_suffix(".lock")), wait=False))
                break
            except BlockingIOError:
                waiting()
                time.sleep(0.1)
        try:
            with closing(_connect(file)) as db:
                yield Cache(db)
        except sqlite3.DatabaseError:
            file.unlink(missing_ok=True)
            raise


def _connect(file: Path) -> sqlite3.Connection:
    with closing(sqlite3.connect(file)) as db:
        is_current = db.execute("PRAGMA user_version").fetchone()[0] == _STAMP
    if not is_current:
        file.unlink()
        file.touch(0o600)
    db = sqlite3.connect(file)
    if not is_current:
        db.executescript(f"BEGIN; {_SCHEMA} PRAGMA user_version = {_STAMP}; COMMIT;")
    db.execute("PRAGMA cache_size = -64000")
    file.touch()
    for other in file.parent.glob("*.db"):  # Work trees come and go.
        with suppress(OSError):
            if other.stat().st_mtime < time.time() - _KEPT_SECONDS:
                other.unlink()
    return db


class Cache:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._changed: set[tuple[str, int]] = set()
        self._packed: dict[str, tuple[bytes, int]] = {}

    def update(self, root_name: str, found: Sequence[Found], tell: Tell) -> dict[Part, list[str]]:
        """All or nothing. Returns the ids of all shards."""
        db = self._db
        db.execute("BEGIN")
        with db:
            analysis, stamps = Analysis(db, root_name), dict(db.execute("SELECT path, stamp FROM files"))
            for path in stamps.keys() - {file.path for file in found}:
                self._drop(analysis, path)
            changed = [file for file in found if stamps.get(file.path) != file.stamp]
            for done, file in enumerate(changed):
                tell("Reading files", done, len(changed))
                self._read(analysis, file)
            for done, graph in enumerate(analysis.graphs()):
                tell("Resolving calls", done, max(done, len(changed)))
                (lines,) = db.execute("SELECT lines FROM files WHERE path = ?", (graph.path,)).fetchone()
                self._keep(graph.path, records(graph, lines), "part != 'sources'")
                cause = (
                    graph.error_line
                    and f"It has a syntax error in line {graph.error_line}. The rest was read."
                )
                calls = sum(edge.kind == "calls" for edge in graph.edges)
                db.execute(
                    "UPDATE files SET cause = ?, symbols = ?, calls = ? WHERE path = ?",
                    (cause, len(graph.symbols), calls, graph.path),
                )
            return self._shards(tell)

    def counts(self) -> dict[str, int]:
        row = self._db.execute(
            "SELECT count(*), total(lines), total(symbols), total(calls) FROM files WHERE lines"
        )
        return dict(zip(("files", "lines", "symbols", "calls"), map(int, row.fetchone()), strict=True))

    def skipped(self) -> list[Skipped]:
        return [
            Skipped(*row) for row in self._db.execute("SELECT path, cause FROM files WHERE cause NOT NULL")
        ]

    def shard(self, wanted: str) -> tuple[bytes, int]:
        """Packed, and its size before that."""
        if wanted not in self._packed:
            row = self._db.execute(
                "SELECT part, number, count FROM shards WHERE id = ?", (wanted,)
            ).fetchone()
            if row is None or self._compose(*row) != wanted:
                raise sqlite3.DatabaseError("A shard is not as it was.")
        return self._packed.pop(wanted)

    def _read(self, analysis: Analysis, file: Found) -> None:
        db, language = self._db, language_of(file.path)
        try:
            source = (text := text_of(file, language)).encode()
        except (LeftOut, OSError) as error:
            self._drop(analysis, file.path)
            # With no stamp, it is tried again.
            stamp, cause = (
                (None, f"It cannot be read: {error.strerror}.")
                if isinstance(error, OSError)
                else (file.stamp, str(error))
            )
            db.execute("INSERT INTO files (path, stamp, cause) VALUES (?, ?, ?)", (file.path, stamp, cause))
            return
        facts = (file.path, file.stamp, sha256(source).digest())
        if db.execute(
            "UPDATE files SET stamp = ? WHERE path = ? AND digest = ?", (file.stamp, file.path, facts[2])
        ).rowcount:
            return
        lines = text.count("\n") + (not text.endswith("\n")) if language else 0
        db.execute(
            "REPLACE INTO files (path, stamp, digest, size, lines) VALUES (?, ?, ?, ?, ?)",
            (*facts, len(source), lines),
        )
        analysis.put(file.path, source)
        if language:
            self._keep(
                file.path, [("sources", file.path, pack(encoded(redact_code(text))))], "part = 'sources'"
            )

    def _drop(self, analysis: Analysis, path: str) -> None:
        analysis.remove(path)
        self._keep(path, (), "TRUE")
        self._db.execute("DELETE FROM files WHERE path = ?", (path,))

    def _keep(self, path: str, new: Iterable[tuple[Part, str, bytes]], which: str) -> None:
        """In place of the file's records that the condition `which` admits."""
        db = self._db
        rows = f"SELECT part, key, data, rowid FROM records INDEXED BY of_file WHERE path = ? AND {which}"
        old = {row[:3]: row[3] for row in db.execute(rows, (path,))}
        added = [(path, *one, bucket(one[1])) for one in new if old.pop(one, None) is None]
        db.executemany("DELETE FROM records WHERE rowid = ?", zip(old.values()))
        db.executemany("INSERT INTO records (path, part, key, data, bucket) VALUES (?, ?, ?, ?, ?)", added)
        self._changed.update(map(itemgetter(1, 4), added), ((part, bucket(key)) for part, key, _ in old))

    def _shards(self, tell: Tell) -> dict[Part, list[str]]:
        db = self._db
        counts = shard_counts(db.execute("SELECT total(size) FROM files").fetchone()[0])
        known = {row[:3]: row[3] for row in db.execute("SELECT part, number, count, id FROM shards")}
        places = [(part, number, count) for part, count in counts.items() for number in range(count)]
        changed = {
            (part, at % count, count)
            for part, count in counts.items()
            for of, at in self._changed
            if of == part
        }
        due = [place for place in places if place in changed or place not in known]
        db.executemany("DELETE FROM shards WHERE part = ? AND count != ?", counts.items())
        for done, place in enumerate(due):
            tell("Packing", done, len(due))
            known[place] = self._compose(*place)
            db.execute("REPLACE INTO shards VALUES (?, ?, ?, ?)", (*place, known[place]))
        return {
            part: [known[part, number, count] for number in range(count)] for part, count in counts.items()
        }

    def _compose(self, part: Part, number: int, count: int) -> str:
        """Records are JSON already, so they are joined and not parsed."""
        buckets = ",".join(map(str, range(number, MOST_SHARDS, count)))
        query = f"SELECT key, path, data FROM records WHERE part = ? AND bucket IN ({buckets})"
        rows: Iterable[tuple[str, str, bytes]] = sorted(self._db.execute(query, (part,)))
        if part in ("links", "names"):
            data = _joined(
                (key, _joined(row[1:] for row in group)) for key, group in groupby(rows, itemgetter(0))
            )
        else:
            data = _joined((key, unpack(data) if part == "sources" else data) for key, _, data in rows)
        self._packed[name := shard_id(part, data)] = (pack(data), len(data))
        return name


def _joined(pairs: Iterable[tuple[str, bytes]]) -> bytes:
    return b"{%b}" % b",".join([b"%b:%b" % (encoded(key), value) for key, value in pairs])
