"""Writes a session as a new one of another agent. The original is only read."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from agent_recall.device import sources
from agent_recall.device.client import ApiError, Client, Unreachable
from agent_recall.device.history import discovery, handover
from agent_recall.device.history.addresses import route
from agent_recall.device.history.comparing import stored_messages, stored_session
from agent_recall.device.history.importer import UNREADABLE
from agent_recall.device.history.pieces import id_of, workspace_of
from agent_recall.device.history.reading import Reading
from agent_recall.device.history.restoring import local_copy
from agent_recall.device.home import DeviceError
from agent_recall.device.sources.base import Source
from agent_recall.device.sources.machine import Machine
from agent_recall.device.sources.parser import Record
from agent_recall.kernel.transcripts import client_of

TARGETS = {client_of(source.name): source for source in sources.SOURCES.values() if source.write}
_MOST_FORKS = 20


@dataclass(frozen=True, slots=True)
class Original:
    #: Our id of it.
    id: str
    title: str
    source: str
    folder: str | None
    last_at: str
    messages: list[Record]


def target_named(name: str) -> Source:
    with suppress(DeviceError):
        if target := TARGETS.get(client_of(sources.named(name).name)):
            return target
    raise DeviceError(f"A session cannot be written for {name}. Choose from: {', '.join(TARGETS)}.")


def from_server(client: Client, session: Record) -> Original:
    messages, fork = list(stored_messages(client, session["id"])), session
    for _ in range(_MOST_FORKS):
        if not (parent := fork["continuesId"] and stored_session(client, fork["continuesId"])):
            break
        earlier = (m for m in stored_messages(client, parent["id"]) if m["at"] <= fork["startedAt"])
        messages, fork = [*({**message, "position": None} for message in earlier), *messages], parent
    said = handover.spoken(messages)
    return Original(
        session["id"], session["title"], session["source"], session["cwd"], session["lastAt"], said
    )


def latest_here(machine: Machine, folder: str, unless_of: Source) -> Original | None:
    """Of this folder's project. From the clients' own files, so that it needs no server and no import."""
    project, newest = machine.workspace(folder)["path"], list[Original]()
    for source in {source.name: source for source in (*discovery.enabled(), *TARGETS.values())}.values():
        if client_of(source.name) != client_of(unless_of.name):
            found = (
                original for reading in _readings(machine, source) if (original := _if_in(reading, project))
            )
            newest += filter(None, [next(found, None)])
    return max(newest, key=lambda original: original.last_at, default=None)


def _readings(machine: Machine, source: Source) -> Iterator[Reading]:
    for file in reversed(source.files(machine)):
        with suppress(*UNREADABLE):
            transcripts = sorted(source.transcripts(machine, file), key=lambda transcript: transcript.updated)
            yield from (Reading(source, machine, transcript) for transcript in reversed(transcripts))


def _if_in(reading: Reading, project: str) -> Original | None:
    records = iter(reading)
    with suppress(*UNREADABLE):
        next((record for record in records if "cwd" in reading.parser.facts), None)
        place = workspace_of(reading, reading.facts)
        if place is None or place["path"] != project or reading.facts.get("parentId"):
            return None
        messages, facts = _said(reading, records), reading.facts
        if any(message["role"] == "user" for message in messages):
            title = str(facts.get("title") or facts.get("opening") or "Untitled session")
            return Original(id_of(facts), title, facts["source"], facts["cwd"], messages[-1]["at"], messages)
    return None


def _said(reading: Reading, records: Iterator[object], forks: int = _MOST_FORKS) -> list[Record]:
    parser, said, position = reading.parser, list[Record](), 0
    for _ in chain(records, [None]):
        for message in parser.messages:
            said.append({**message, "position": position, "text": handover.shortened(message)})
            position += 1
        parser.messages = []
    for start, stop in parser.undone():
        for message in said[start:stop]:
            message["undone"] = True
    earlier: list[Record] = []
    parent = reading.facts.get("continues")
    if forks and parent and (found := local_copy(reading.machine, reading.source, parent)):
        earlier = [
            {**m, "position": None}
            for m in _said(found, iter(found), forks - 1)
            if m["at"] <= reading.facts["startedAt"]
        ]
    return [*earlier, *handover.spoken(said)]


def migrate(
    client: Client,
    original: Original,
    machine: Machine,
    target: Source,
    folder: str,
    *,
    compress: bool,
    tell: Callable[[str], None],
) -> str:
    """Return the new session's id."""

    def summary(first_kept: Record) -> str | None:
        """A model is given only what the server has already."""
        position, cause = first_kept.get("position"), "The server does not have that much of it."
        try:
            if position and (stored_session(client, original.id) or {}).get("messageCount", 0) >= position:
                return str(
                    client.request("POST", route(original.id, "/summary"), {"upto": position})["summary"]
                )
        except (ApiError, Unreachable) as error:
            cause = str(error)
        tell(f"The earlier part is cut to its prompts and answers, since no model summarised it. {cause}")
        return None

    assert target.write
    messages = handover.compressed(original.messages, summary) if compress else original.messages
    if not messages:
        raise DeviceError("Nothing was said in this session.")
    if handover.size(messages) > handover.LONG:
        tell(
            f"It has about {handover.size(messages) // 4000}k tokens, which may not fit. "
            "--compress shortens it."
        )
    return target.write(machine, folder, original.title, handover.turns(messages))
