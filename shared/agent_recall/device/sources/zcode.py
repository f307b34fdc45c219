"""ZCode: OpenCode's tables, with the tokens in a table of its own."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from agent_recall.device.sources import opencode
from agent_recall.device.sources.base import Place, Source, Transcript
from agent_recall.device.sources.foreign import columns, select
from agent_recall.device.sources.machine import File, Machine
from agent_recall.device.sources.parser import Record, number

_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
_USAGE = f"id model_id query_source completed_at reasoning_tokens computed_total_tokens {' '.join(_TOKENS)}"


class ZCodeParser(opencode.OpenCodeParser):
    def take(self, record: Record) -> None:
        if record["type"] != "model_usage":
            return super().take(record)
        usage = record["data"]
        whole, read, written, output = (number(usage.get(kind)) for kind in _TOKENS)
        reasoning, total = number(usage.get("reasoning_tokens")), usage.get("computed_total_tokens")
        # Builds differ in what they include, and only the total tells.
        is_additive = total == whole + read + written + output + reasoning
        self.when(usage.get("completed_at"))
        return self.spend(
            usage.get("model_id"),
            None,
            input=whole if is_additive else whole - read - written,
            cacheRead=read,
            cacheWrite=written,
            output=output + reasoning if is_additive or total == whole + output + reasoning else output,
        )

    def count(self, message: Record, tokens: Record) -> None:
        """A message only repeats what `model_usage` has."""


def _rows(database: sqlite3.Connection, transcript: Transcript, completed: str) -> Iterator[Record]:
    yield from transcript.rows() if transcript.rows else []
    rest = f"WHERE session_id = ? AND {completed} ORDER BY rowid"
    for usage in select(database, "model_usage", _USAGE, rest, transcript.part):
        yield {"type": "model_usage", "data": usage}


def _transcripts(machine: Machine, file: File) -> Iterable[Transcript]:
    database, transcripts = machine.database(file.path), opencode.in_database(machine, file)
    if "session_id" not in (present := columns(database, "model_usage")):
        return transcripts
    completed = "status = 'completed'" if "status" in present else "1"
    query = f"SELECT session_id, count(*), max(rowid) FROM model_usage WHERE {completed} GROUP BY 1"
    sizes = {session: size for session, *size in database.execute(query)}
    return [
        replace(one, rows=partial(_rows, database, one, completed), stamp=[one.stamp, sizes.get(one.part)])
        for one in transcripts
    ]


SOURCE = Source(
    "zcode",
    "ZCode",
    lambda machine: [Place(f"{machine.home}/.zcode/cli/db", r"db\.sqlite", 1)],
    ZCodeParser,
    lambda path, _: path.endswith("/db.sqlite") and "zcode" in path.lower(),
    _transcripts,
)
