"""OpenCode: rows in SQLite or, in older installs, the same objects as files.

Either becomes these records: a `session`, then each `message` followed by its `part`s.
"""

import json
import os
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from agent_recall.device.home import DeviceError
from agent_recall.device.sources.base import Copy, Place, Source, Transcript, Turn, side_file, stem
from agent_recall.device.sources.machine import File, Machine
from agent_recall.device.sources.parser import Parser, Record, UnknownRecord, number
from agent_recall.kernel.clock import to_seconds

_QUIET_PARTS = ("reasoning", "step-start", "step-finish", "patch", "snapshot", "compaction", "agent", "retry")
#: Rows change in place, and a session's own time can lag those of its parts.
_SESSIONS = """
SELECT session.*,
    (SELECT count(*) || ' ' || total(time_updated) FROM message WHERE session_id = session.id) AS messages,
    (SELECT count(*) || ' ' || total(time_updated) FROM part WHERE session_id = session.id) AS parts
FROM session ORDER BY time_created, id
"""
_LATEST_MODEL = """
SELECT json_extract(data, '$.model') AS model FROM message
WHERE json_valid(data) AND model IS NOT NULL ORDER BY time_created DESC LIMIT 1
"""


class OpenCodeParser(Parser):
    def take(self, record: Record) -> None:
        data = record["data"]
        if record["type"] == "session":
            self.when(data["time"]["created"])
            is_placeholder = str(data.get("title")).startswith(("New session - ", "Child session - "))
            self.facts.update(id=data["id"], cwd=data.get("directory"), parentId=data.get("parentID"))
            self.facts["title"] = None if is_placeholder else data.get("title")
        elif record["type"] == "message":
            self._message(data)
        elif record["type"] == "part":
            self._part(data)
        else:
            raise UnknownRecord(record["type"])

    def _message(self, message: Record) -> None:
        times = message.get("time") or {}
        self.when(times.get("created"))
        self.memo.update(role=message["role"], isSummary=message.get("summary") is True, files=[])
        if tokens := message.get("tokens"):
            self.count(message, tokens)

    def count(self, message: Record, tokens: Record) -> None:
        """A fork gives its copies new ids, but keeps their times."""
        cache, model = tokens.get("cache") or {}, message.get("modelID")
        parts = [number(count) for count in (tokens.get("input"), cache.get("read"), cache.get("write"))]
        output = number(tokens.get("output"))
        if tokens.get("total") != sum(parts) + output:  # Else this build has the reasoning in the output.
            output += number(tokens.get("reasoning"))
        key = f"{message.get('time')} {model} {parts} {output}"
        self.spend(model, key, input=parts[0], cacheRead=parts[1], cacheWrite=parts[2], output=output)

    def _part(self, part: Record) -> None:
        kind, name = part["type"], part.get("id")
        if kind == "file":
            self.memo["files"] += [{**file, "name": part.get("filename")} for file in self.attachments]
        elif kind == "text" and not (part.get("synthetic") or part.get("ignored")):
            self.attachments, self.memo["files"] = self.memo["files"], []
            if self.memo["role"] == "user":
                self.prompt(part["text"], name)
            elif self.memo["isSummary"]:
                self.say("system", part["text"], name, kind="summary")
            else:
                self.say("assistant", part["text"], name)
        elif kind == "tool":
            state, attached, self.attachments = part["state"], self.attachments, []
            self.call(part["tool"], state.get("input"), part.get("callID"), name)
            if state.get("status") in ("completed", "error"):
                self.attachments = attached
                self.result(
                    str(state.get("output") or state.get("error") or ""),
                    part.get("callID"),
                    f"{name}:result",
                    isError=state["status"] == "error",
                    subagentId=(state.get("metadata") or {}).get("sessionId"),
                )
        elif kind not in ("text", "subtask", *_QUIET_PARTS):
            raise UnknownRecord(kind)
        if kind == "file" and self.messages and self.messages[-1]["at"] == self.state.get("at"):
            self.messages[-1]["attachments"] += self.memo["files"]  # The words came first.
            self.memo["files"] = []


def _data(row: sqlite3.Row, **ids: str) -> Record | None:
    """None for a corrupt row, which the parser then reports."""
    try:
        return {**json.loads(row["data"]), "id": row["id"], **ids}
    except (ValueError, TypeError):
        return None


def rows(database: sqlite3.Connection, session: Record) -> Iterator[Record]:
    name = session["id"]
    info = {key: session.get(key) for key in ("id", "slug", "directory", "title", "version")}
    times = {"created": session["time_created"], "updated": session["time_updated"]}
    links = {"projectID": session.get("project_id"), "parentID": session.get("parent_id")}
    yield {
        "type": "session",
        "data": {key: value for key, value in (info | links).items() if value} | {"time": times},
    }
    for message in database.execute(
        "SELECT * FROM message WHERE session_id = ? ORDER BY time_created, id", [name]
    ):
        yield {"type": "message", "data": _data(message, sessionID=name)}
        for part in database.execute("SELECT * FROM part WHERE message_id = ? ORDER BY id", [message["id"]]):
            yield {"type": "part", "data": _data(part, sessionID=name, messageID=message["id"])}


def in_database(machine: Machine, file: File) -> Iterable[Transcript]:
    database = machine.database(file.path)
    return [
        Transcript(
            file,
            rows=partial(rows, database, session),
            part=session["id"],
            stamp=list(session.values()),
            updated=session["time_updated"],
        )
        for session in map(dict, database.execute(_SESSIONS))
    ]


def _in_files(machine: Machine, file: File) -> Iterable[Transcript]:
    storage, session = file.path.rpartition("/session/")[0], stem(file.path)
    database = f"{storage.removesuffix('/storage')}/opencode.db"
    if machine.file(database) and any(
        machine.database(database).execute("SELECT 1 FROM session WHERE id = ?", [session])
    ):
        return []
    messages = sorted(machine.files(f"{storage}/message/{session}"))

    def records() -> Iterator[Record]:
        yield {"type": "session", "data": side_file(machine, file.path)}
        for message in messages:
            yield {"type": "message", "data": side_file(machine, message.path)}
            for part in sorted(machine.files(f"{storage}/part/{stem(message.path)}")):
                yield {"type": "part", "data": side_file(machine, part.path)}

    return [Transcript(file, rows=records, stamp=[file, messages])]


def _root(machine: Machine) -> str:
    return f"{machine.folder('XDG_DATA_HOME', '.local/share')}/opencode"


def _import(machine: Machine, folder: str, info: Record, messages: list[Record]) -> None:
    """Through OpenCode's own command, which knows its schema."""
    path = f"{_root(machine)}/agent-recall-{info['id']}.json"
    machine.write(path, [json.dumps({"info": info, "messages": messages}).encode()])
    try:
        machine.run(["opencode", "import", path], folder)
    finally:
        machine.remove(path)


def _usual_model(machine: Machine, folder: str) -> Record:
    """A session resumes with the model of its last prompt, so that must be one that this user has."""
    named = re.search(
        r'(?m)^  "model": "([^"/]+)/([^"]+)"', machine.run(["opencode", "debug", "config"], folder)
    )
    state = side_file(machine, f"{machine.folder('XDG_STATE_HOME', '.local/state')}/opencode/model.json")
    match state:
        case {"recent": [{"providerID": provider, "modelID": model}, *_]} if not named:
            return {"providerID": provider, "modelID": model}
    if not named and machine.file(database := f"{_root(machine)}/opencode.db"):
        with suppress(sqlite3.Error, ValueError):
            for (latest,) in machine.database(database).execute(_LATEST_MODEL):
                return dict(json.loads(latest))
    if not (
        named := named or re.search(r"(?m)^([\w.-]+)/(\S+)$", machine.run(["opencode", "models"], folder))
    ):
        raise DeviceError("OpenCode has no model to go on with. Set one up in it first.")
    return {"providerID": named[1], "modelID": named[2]}


def _write(machine: Machine, folder: str, title: str, turns: Sequence[Turn]) -> str:
    now = int(time.time() * 1000)

    def new_id(prefix: str, count: int) -> str:
        """OpenCode orders by id, which begins with the low bits of the time."""
        return f"{prefix}_{((now - 1000) * 4096 + count) % 2**48:012x}{os.urandom(7).hex()}"

    session, model = new_id("ses", 0), _usual_model(machine, folder)
    messages: list[Record] = []
    for position, turn in enumerate(turns):
        created = int(to_seconds(turn.at) * 1000) + position
        info: Record = {
            "id": new_id("msg", position),
            "sessionID": session,
            "role": turn.role,
            "agent": "build",
        }
        if turn.role == "user":
            info |= {"time": {"created": created}, "model": model}
        else:
            info |= {
                **model,
                "time": {"created": created, "completed": created},
                "parentID": messages[-1]["info"]["id"],
                "mode": "build",
                "path": {"cwd": folder, "root": folder},
                "cost": 0,
                "tokens": {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}},
                "finish": "stop",
            }
        part = {"id": new_id("prt", position), "sessionID": session, "messageID": info["id"]}
        messages.append({"info": info, "parts": [part | {"type": "text", "text": turn.text}]})
    described = {
        "id": session,
        "slug": "imported",
        "projectID": "global",
        "directory": folder,
        "title": title,
    }
    _import(machine, folder, described | {"version": "1", "time": {"created": now, "updated": now}}, messages)
    return session


def _restore(machine: Machine, copy: Copy) -> None:
    info: Record = {}
    messages: list[Record] = []
    for record in filter(lambda record: record["data"], copy.records()):
        if record["type"] == "session":
            info = record["data"] | {"id": copy.native_id, "directory": copy.folder}
        elif record["type"] == "message":
            messages.append({"info": record["data"], "parts": []})
        else:
            messages[-1]["parts"].append(record["data"])
    if copy.path:  # An import only adds, and would leave two conversations in one.
        machine.run(["opencode", "session", "delete", copy.native_id], copy.folder)
    _import(machine, copy.folder, info, messages)


SOURCE = Source(
    "opencode",
    "OpenCode",
    lambda machine: [
        Place(_root(machine), r"opencode[\w-]*\.db", 1),
        Place(f"{_root(machine)}/storage/session", r".+\.json"),
    ],
    OpenCodeParser,
    lambda path, _: (
        (stem(path).startswith("opencode") and path.endswith(".db")) or "/storage/session/" in path
    ),
    lambda machine, file: (_in_files if file.path.endswith(".json") else in_database)(machine, file),
    resume=("opencode", "--session"),
    write=_write,
    restore=_restore,
)
