"""What the read-only sources share."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from agent_recall.device.sources.base import Source
from agent_recall.device.sources.machine import Machine
from agent_recall.device.sources.parser import Record
from agent_recall.kernel.speech import element, without_elements

_LONGEST_SLUG_WORDS = 24


def relabelled(source: Source, name: str, title: str, **changes: Any) -> Source:
    """Another program with the same format. It must not inherit what writes to the original's folders."""
    return replace(
        source, name=name, title=title, is_default=False, write=None, restore=None, variants={}, **changes
    )


def objects(values: object) -> list[Record]:
    return [value for value in values if isinstance(value, dict)] if isinstance(values, Sequence) else []


def decoded(text: Any) -> Record:
    """Empty if it is corrupt, so that a parser reports one record and goes on."""
    try:
        found = json.loads(text)
    except (ValueError, TypeError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def columns(database: sqlite3.Connection, table: str) -> set[str]:
    """Empty if there is no such table."""
    return {row["name"] for row in database.execute("SELECT name FROM pragma_table_info(?)", [table])}


def select(
    database: sqlite3.Connection, table: str, wanted: str, rest: str = "", *values: object
) -> Iterator[Record]:
    """Those of the wanted columns that this build has, without nulls and fit for JSON."""
    present = columns(database, table)
    if names := [name for name in wanted.split() if name in present]:
        for row in database.execute(f"SELECT {', '.join(names)} FROM {table} {rest}", values):
            yield {
                name: value.decode(errors="replace") if isinstance(value, bytes) else value
                for name, value in dict(row).items()
                if value is not None
            }


def query_in(text: str) -> str:
    """The user's words, from the context that several clients pack around them."""
    text = re.sub(r"<(system[-_]reminder) [^<>]*>", r"<\1>", text)
    text = without_elements(text, "system-reminder", "system_reminder", "attached_files")
    return text if (query := element(text, "user_query")) is None else query


def workspace_named(machine: Machine, slug: str) -> Record:
    """From a path written with dashes: the `cwd` if just one folder fits it, or else a `project`."""
    return machine.once(_workspaces)(slug)


def _workspaces(machine: Machine) -> Callable[[str], Record]:
    return cache(partial(_workspace, machine, cache(machine.real_folder)))


def _workspace(machine: Machine, real_folder: Callable[[str], str | None], slug: str) -> Record:
    words, home = _words(slug), _words(machine.home.lower())
    root = ""
    if [word.lower() for word in words[: len(home)]] == home:
        root, words = machine.home, words[len(home) :]
    elif machine.platform == "win32" and words and len(words[0]) == 1:
        root, words = f"{words[0].upper()}:", words[1:]

    def fitting(folder: str, rest: list[str]) -> Iterator[str]:
        for end in range(1, len(rest) + 1):
            for name in {dot + joint.join(rest[:end]) for joint in "-_. " for dot in ("", ".")}:
                if real := real_folder(f"{folder}/{name}"):
                    yield from fitting(f"{folder}/{name}", rest[end:]) if rest[end:] else [real]

    if not words:
        return {"cwd": root and real_folder(f"{root}/")}
    found = set(fitting(root, words)) if len(words) <= _LONGEST_SLUG_WORDS else set()
    return {"cwd": found.pop()} if len(found) == 1 else {"project": "-".join(words)}


def _words(path: str) -> list[str]:
    return re.findall(r"[^\W_]+", path)
