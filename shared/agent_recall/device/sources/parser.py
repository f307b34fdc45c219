"""Turns one client's records into portable messages, and can stop and go on between any two."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from agent_recall.kernel.capture_rules import is_our_tool
from agent_recall.kernel.clock import to_stamp
from agent_recall.kernel.transcripts import LONGEST_TEXT, headline, without_middle

Record = dict[str, Any]


class UnknownRecord(Exception):
    """Of this type. It is kept among the native records, and reported."""


class Parser(ABC):
    """`take` may assume a record's shape: one that raises is reported as skipped. Records come redacted."""

    def __init__(self, path: str, state: Record | None = None) -> None:
        self.path = path
        self.state: Record = state or {
            "facts": {},
            "memo": {},
            "count": 0,
            "marks": {},
            "jumps": [],
            "ours": [],
        }
        #: `id` (default: the file's stem), `cwd`, `title`, `branch`, `remote`, `startedAt`, `quota`;
        #: and the client's ids of a sub-agent's parent, `parentId`, and of the session that it `continues`.
        self.facts: Record = self.state["facts"]
        #: For a parser's own use, between records and between imports. It must stay JSON.
        self.memo: Record = self.state["memo"]
        #: The attachments of the record at hand, which go with the first message that it yields.
        self.attachments: list[Record] = []
        #: The time of messages that have none.
        self.undated = ""
        self._last_time: object = None
        #: Whether a file of some name lies beside this one.
        self.has_sibling: Callable[[str], bool] = lambda _: False
        self.messages: list[Record] = []
        self.spent: list[Record] = []

    @abstractmethod
    def take(self, record: Record) -> None: ...

    def when(self, value: object) -> None:
        """Set the time of what follows, from ISO text, seconds or milliseconds. Anything else is ignored."""
        if value != self._last_time and (at := stamp_of(value)):
            self._last_time = value
            self.state["at"] = at
            self.facts.setdefault("startedAt", at)

    def prompt(self, text: str, name: object = None) -> None:
        """The user's own words. In a sub-agent's session they are its parent's."""
        if self.facts.get("parentId"):
            return self.say("system", text, name, kind="task")
        return self.say("user", text, name)

    def say(self, role: str, text: str, name: object = None, **fields: object) -> None:
        """`role` is user, assistant, tool or system. The last has the kind task, summary or notice."""
        text = without_middle(text.strip(), LONGEST_TEXT)
        if not text and not self.attachments and role != "tool":
            return
        if text and "opening" not in self.facts and (role == "user" or self.facts.get("parentId")):
            self.facts["opening"] = headline(text)
        message = {
            "id": str(name or f"m{self.state['count']}")[:128],
            "role": role,
            "text": text,
            "at": self.state.get("at") or self.undated,
            "attachments": self.attachments,
        }
        extras = {key: value if value is True else str(value)[:128] for key, value in fields.items() if value}
        self.messages.append(message | extras)
        self.attachments = []
        self.state["count"] += 1

    def call(
        self, tool: object, arguments: object, call_id: object, name: object = None, **fields: object
    ) -> None:
        if is_our_tool(str(tool)):
            self.state["ours"] = [*self.state["ours"][-20:], str(call_id)]
        self.say("tool", readable(arguments), name, kind="call", toolName=tool, callId=call_id, **fields)

    def result(self, text: str, call_id: object, name: object = None, **fields: object) -> None:
        """Takes `isError`, and `subagentId` for the call that started one."""
        if str(call_id) in self.state["ours"]:
            text = "[What Agent Recall answered is not kept.]"  # It would outlive the memories in it.
        self.say("tool", text, name, kind="result", callId=call_id, **fields)

    def spend(self, model: object, key: str | None, *, repeats: bool = False, **tokens: object) -> None:
        """Count `input` (without cached tokens), `cacheRead`, `cacheWrite` and `output` (with reasoning).

        Where a fork copies a request, `key` is the same in both. `repeats` adds to the same request.
        """
        if counts := {kind: count for kind, value in tokens.items() if (count := number(value))}:
            at = self.state.get("at") or self.undated
            entry = {
                "at": at,
                "model": str(model or "unknown")[:128],
                "key": key,
                "requests": int(not repeats),
            }
            self.spent.append(entry | counts)

    def mark(self, name: str) -> None:
        """Name this point of the conversation, for `rewind`."""
        self.state["marks"][name] = self.state["count"] + (len(self.state["jumps"]) << 32)

    def is_marked(self, name: str) -> bool:
        return name in self.state["marks"]

    def rewind(self, name: str) -> None:
        """The conversation goes on from a marked point, which may be on a branch that was abandoned."""
        if (point := self.state["marks"].get(name)) is not None:
            jumps, count = divmod(point, 1 << 32)
            if (count, jumps) != (self.state["count"], len(self.state["jumps"])):
                self.state["jumps"].append([self.state["count"], count, jumps])

    def undone(self) -> list[list[int]]:
        """The positions of the messages that do not lead to the latest, as half-open ranges."""
        spans, taken = [], len(self.state["jumps"])
        while taken:
            left_at, went_to, taken = self.state["jumps"][taken - 1]
            if went_to < left_at:
                spans.append([went_to, left_at])
        return spans[::-1]


def stamp_of(value: object) -> str | None:
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value)
        elif isinstance(value, int | float):
            moment = datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
        else:
            return None
        return to_stamp(moment) if 1971 < moment.year < 9000 else None
    except (ValueError, OverflowError, OSError):
        return None


def number(value: object) -> int:
    if type(value) is int:
        return value if 0 < value < 10**13 else 0
    if isinstance(value, str) and value.strip().isdecimal() and len(value) < 20:
        value = int(value)
    return int(value) if isinstance(value, int | float) and 0 < value < 1e13 else 0


def blocks(content: object) -> list[Record]:
    """Content is a string, or a list of blocks."""
    parts = content if isinstance(content, list) else [content]
    return [
        part if isinstance(part, dict) else {"type": "text", "text": part}
        for part in parts
        if isinstance(part, dict | str)
    ]


def text_of(content: object) -> str:
    return "\n".join(block["text"] for block in blocks(content) if isinstance(block.get("text"), str))


def readable(arguments: object) -> str:
    """A tool's arguments with their line ends unescaped, so that they read, and are searched, as text."""
    if isinstance(arguments, str) and arguments.startswith("{"):
        try:
            arguments = json.loads(arguments.encode())
        except (ValueError, RecursionError):
            return str(arguments)
    if not isinstance(arguments, dict):
        return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    lines = (
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in arguments.items()
    )
    return "\n".join(lines).encode(errors="replace").decode()
