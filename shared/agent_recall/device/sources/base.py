"""What a source is: where an agent keeps its sessions, how to read them, and what else can be done."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agent_recall.device.sources.machine import File, Machine
from agent_recall.device.sources.parser import Parser, Record


class Place(NamedTuple):
    root: str
    #: Matches the whole of a file's path below the root.
    pattern: str
    depth: int = 8

    def holds(self, path: str) -> bool:
        return path.startswith(f"{self.root}/") and bool(
            re.fullmatch(self.pattern, path[len(self.root) + 1 :])
        )

    def files(self, machine: Machine) -> list[File]:
        return [file for file in machine.files(self.root, self.depth) if self.holds(file.path)]


@dataclass(frozen=True, slots=True)
class Transcript:
    """One session, where its client keeps it."""

    file: File
    #: What its place tells, or a file beside it. These outrank what the parser finds. See `Parser.facts`.
    facts: Mapping[str, Any] = field(default_factory=dict)
    #: Its records, unless the file is JSON Lines. They are read again whenever `stamp` changes.
    rows: Callable[[], Iterable[Record]] | None = None
    #: For a file of many sessions: which one this is, and a value that changes whenever it does.
    part: str = ""
    stamp: object = None
    #: Orders the sessions of one file, the latest last.
    updated: float = 0


class Turn(NamedTuple):
    """Plain text, which any agent can take. Users and assistants alternate."""

    role: str
    text: str
    at: str


@dataclass(frozen=True, slots=True)
class Copy:
    """The server's copy of a session, about to be put where its client finds it."""

    native_id: str
    started_at: str
    #: The folder that it will be resumed in.
    folder: str
    #: Its native records: blocks of whole lines.
    blocks: Iterable[bytes]
    parent_id: str | None = None
    #: Where the client has it already, if it does.
    path: str | None = None
    #: The folder that its records name.
    recorded_folder: str | None = None

    def records(self) -> Iterator[Record]:
        return (json.loads(line) for block in self.blocks for line in block.splitlines())


def whole_file(_: Machine, file: File) -> Iterable[Transcript]:
    return [Transcript(file)]


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    title: str
    places: Callable[[Machine], Sequence[Place]]
    parser: type[Parser]
    #: Whether a file that a user names is of this source, by its path and, of JSON, its first records.
    recognises: Callable[[str, Sequence[Record]], bool]
    #: May raise OSError, ValueError or sqlite3.Error, and the file is then reported as skipped.
    transcripts: Callable[[Machine, File], Iterable[Transcript]] = whole_file
    is_default: bool = False
    #: The command that the session's id is appended to.
    resume: tuple[str, ...] = ()
    #: Makes a new session of a title and turns in a folder, and returns its id.
    write: Callable[[Machine, str, str, Sequence[Turn]], str] | None = None
    restore: Callable[[Machine, Copy], None] | None = None
    #: Where the same files are of several sources: the source for each value of the fact `variant`.
    variants: Mapping[str, str] = field(default_factory=dict)

    @property
    def abilities(self) -> list[str]:
        """What can be done with one of its sessions, beyond reading it."""
        can = {"resume": self.resume, "restore": self.restore, "migrate": True}
        return [name for name, able in can.items() if able]

    def files(self, machine: Machine) -> list[File]:
        """Oldest first, so that an original counts its tokens before a fork that repeats them."""
        found = {file for place in self.places(machine) for file in place.files(machine)}
        return sorted(found, key=lambda file: (file.modified, file.path))


def as_lines(records: Iterable[Record]) -> list[bytes]:
    return [b"".join(json.dumps(record, ensure_ascii=False).encode() + b"\n" for record in records)]


def stem(path: str) -> str:
    return path.rpartition("/")[2].removesuffix(".zst").rpartition(".")[0]


def side_file(machine: Machine, path: str) -> Record:
    """A JSON object that only adds to a transcript, which is imported without it if it is unreadable."""
    try:
        found = json.loads(machine.read(path))
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}
