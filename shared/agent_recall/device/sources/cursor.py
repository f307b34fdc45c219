"""Cursor Agent: transcripts without usage or a folder. The editor's database adds what it knows."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from textwrap import dedent

from agent_recall.device.sources.base import Place, Source, Transcript, stem
from agent_recall.device.sources.foreign import decoded, objects, query_in, select, workspace_named
from agent_recall.device.sources.machine import File, Machine
from agent_recall.device.sources.parser import Parser, Record, UnknownRecord, blocks, stamp_of, text_of
from agent_recall.kernel.speech import without_elements

_FOLDER = "/agent-transcripts/"
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TIME = re.compile(
    rf"<timestamp>\w+, ({'|'.join(_MONTHS)})\w* (\d\d?), (\d{{4}}), (\d\d?):(\d\d) ([AP])M"
    r" \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)"
)
#: What belongs to a marker is indented below it.
_MARKED = re.compile(r"^\[(Thinking|Tool call|Tool result)\](.*)((?:\n(?:[ \t].*)?$)*)", re.MULTILINE)


class CursorParser(Parser):
    def take(self, record: Record) -> None:
        if "role" not in record:
            if record["type"] != "turn_ended":
                raise UnknownRecord(record["type"])
            return
        content = blocks(record["message"]["content"])
        if record["role"] == "user":
            self.when(_time_in(text := text_of(content)))
            self.prompt(query_in(without_elements(text, "timestamp")))
        for block in content:
            if block.get("type") == "tool_use":
                self.call(block["name"], block.get("input"), block.get("id"))
            elif block.get("type") == "tool_result":
                self.result(text_of(block.get("content")), block.get("tool_use_id"))
            elif block.get("type") == "text" and record["role"] == "assistant":
                self.say("assistant", block["text"])


def _time_in(text: str) -> str | None:
    if not (found := _TIME.search(text.partition("<user_query>")[0])):
        return None
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups("0")
    clock = f"{int(hour) % 12 + 12 * (half == 'P'):02}:{minute}"
    zone = f"{'-' if sign == '-' else '+'}{hours:0>2}:{minutes:0>2}"
    return f"{year}-{_MONTHS.index(month) + 1:02}-{day:0>2}T{clock}{zone}"


def _text_rows(machine: Machine, file: File) -> Iterator[Record]:
    """The older plain text, as the records that replaced it."""
    text = machine.read(file.path).decode("utf-8-sig", "replace").replace("\r\n", "\n")
    _, *turns = re.split(r"(?m)^(user|assistant):[ \t]*$", text)
    for role, body in zip(turns[::2], turns[1::2], strict=True):
        yield {"role": role, "message": {"content": body if role == "user" else list(_text_blocks(body))}}


def _text_blocks(body: str) -> Iterator[Record]:
    position = 0
    for marked in _MARKED.finditer(body):
        yield {"type": "text", "text": body[position : marked.start()]}
        position, inside = marked.end(), dedent(marked[3]).strip()
        if marked[1] == "Tool call":
            yield {"type": "tool_use", "name": marked[2].strip(), "input": inside}
        elif marked[1] == "Thinking":
            yield {"type": "thinking", "thinking": f"{marked[2]}\n{inside}".strip()}
        elif inside:
            yield {"type": "tool_result", "content": inside}
    yield {"type": "text", "text": body[position:]}


def _place(machine: Machine) -> Place:
    root = machine.folder("CURSOR_CONFIG_DIR", ".cursor")
    return Place(f"{root}/projects", rf"[^/]+{_FOLDER}(?:[^/]+/(?:subagents/)?)?[^/]+\.(?:jsonl|txt)", 5)


def _superseded(machine: Machine) -> set[str]:
    """A session can lie there in both formats, and under several projects."""
    files = sorted(_place(machine).files(machine), key=lambda f: (f.path.endswith("l"), f.modified, f.path))
    return {file.path for file in files} - set({stem(file.path): file.path for file in files}.values())


def _headers(machine: Machine) -> dict[str, Record]:
    path, found = f"{machine.appdata}/Cursor/User/globalStorage/state.vscdb", {}
    with suppress(OSError, sqlite3.Error):
        wanted = "composerId createdAt value"
        for row in select(machine.database(path), "composerHeaders", wanted) if machine.file(path) else []:
            header = decoded(row.get("value"))
            found[str(row.get("composerId"))] = {
                "title": _text_at(header, "name"),
                "cwd": _text_at(header, "workspaceIdentifier", "uri", "fsPath"),
                "parentId": _text_at(header, "subagentInfo", "parentComposerId"),
                "startedAt": stamp_of(row.get("createdAt")),
            }
    return found


def _text_at(value: object, *keys: str) -> str | None:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None


def _transcripts(machine: Machine, file: File) -> Iterable[Transcript]:
    if file.path in machine.once(_superseded):
        return []
    facts = dict(machine.once(_headers).get(stem(file.path), {}))
    if parent := re.search(r"([^/]+)/subagents/[^/]+$", file.path):
        facts["parentId"] = parent[1]
    if not facts.get("cwd") and _FOLDER in file.path:
        facts |= workspace_named(machine, file.path.rpartition(_FOLDER)[0].rpartition("/")[2])
    if file.path.endswith(".txt"):
        return [Transcript(file, facts, partial(_text_rows, machine, file), stamp=file)]
    return [Transcript(file, facts)]


def _recognises(path: str, records: Sequence[Record]) -> bool:
    return (_FOLDER in path and path.endswith(".txt")) or any(
        record.keys() == {"role", "message"} and isinstance(record["message"], dict)
        for record in objects(records)[:1]
    )


SOURCE = Source(
    "cursor-agent",
    "Cursor Agent",
    lambda machine: [_place(machine)],
    CursorParser,
    _recognises,
    _transcripts,
    resume=("cursor-agent", "--resume"),
)
