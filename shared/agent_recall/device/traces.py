"""What this device itself holds of conversations: the spool, and the ledger's notes on transcripts."""

import glob
import json
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from agent_recall.device import home, spool
from agent_recall.device.locks import Lock
from agent_recall.kernel.purging import Needle, edited


def drop_events(is_unwanted: Callable[[Any], bool]) -> None:
    spool.rewrite(lambda line: None if is_unwanted(_parsed(line)) else line)


def purge(needle: Needle) -> list[str]:
    """Return the backups of agents' own files that hold it, which are the user's to delete."""

    def blanked(line: bytes) -> bytes | None:
        event = _parsed(line)
        if not event:
            return None if needle.is_in(line.decode(errors="replace")) else line
        return json.dumps(edited(event, needle.blanked), ensure_ascii=False).encode()

    spool.rewrite(blanked)
    drop_notes(needle)
    backups = glob.glob(f"{glob.escape(home.path('backups'))}/**", recursive=True)
    return [path for path in backups if _file_holds(path, needle)]


def drop_notes(needle: Needle) -> None:
    with Lock(home.path("state", "import.lock")):
        for path in glob.glob(f"{glob.escape(home.path('state'))}/history-*.db"):
            with (
                closing(sqlite3.connect(path, isolation_level=None)) as ledger,
                suppress(sqlite3.DatabaseError),
            ):
                rows = ledger.execute(
                    "SELECT place, saved, stamp, skips FROM read LEFT JOIN positions USING (place)"
                ).fetchall()
                for place, saved, *notes in rows:
                    if needle.is_in_json([json.loads(saved or "null"), notes]):  # It is then compared again.
                        ledger.execute("DELETE FROM positions WHERE place = ?", [place])
                        ledger.execute("UPDATE read SET stamp = '', skips = '[]' WHERE place = ?", [place])
                ledger.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")


def _parsed(line: bytes) -> Any:
    with suppress(ValueError):
        if isinstance(event := json.loads(line), dict):
            return event
    return {}


def _file_holds(path: str, needle: Needle) -> bool:
    with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
        return any(map(needle.is_in, file))
    return False
