"""A session as a file: Markdown and text for people, and the portable session for programs."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic_core import to_json

from agent_recall.features.history import rollups
from agent_recall.features.history.header import Header
from agent_recall.features.history.models import Session
from agent_recall.features.history.portable import Usage
from agent_recall.features.history.service import HistoryService
from agent_recall.features.history.store import HistoryStore, Stored
from agent_recall.kernel.clock import to_stamp
from agent_recall.kernel.errors import NotFound, TooLarge
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.transcripts import FORMAT
from agent_recall.ports.table import Table

Format = Literal["markdown", "json", "text"]

_LARGEST = 60_000_000
_FILES = {
    "markdown": ("md", "text/markdown"),
    "json": ("json", "application/json"),
    "text": ("txt", "text/plain"),
}
_MARKUP = re.compile(r"([\\`*_\[\]<>#|&])")


class Exporter:
    def __init__(self, table: Table, store: HistoryStore, history: HistoryService) -> None:
        self._table = table
        self._store = store
        self._history = history

    def export(self, scope: Scope, name: str, kind: Format) -> tuple[str, str, bytes]:
        """A file's name, its media type and its contents."""

        def read(header: Header) -> tuple[str, str, bytes]:
            if sum(chunk.size for chunk in header.chunks) > _LARGEST:
                raise TooLarge("An export holds at most 60 MB of text. Read this session page by page.")
            session = self._history.present(scope, [header])[0]
            if kind == "json":
                data = to_json(self._portable(scope.user_id, header, session), indent=1)
            else:
                said = (
                    m
                    for position, m in self._store.messages(scope.user_id, header)
                    if not header.is_undone(position)
                )
                data = (
                    "\n\n".join((_markdown if kind == "markdown" else _text)(session, said)).encode() + b"\n"
                )
            return f"session-{header.id[:8]}.{_FILES[kind][0]}", _FILES[kind][1], data

        return self._history.reading(scope, name, read)

    def facts(self, header: Header, project: str | None) -> dict[str, Any]:
        same = header.model_dump(
            include={"source", "cwd", "branch", "started_at", "continues", "environment"}
        )
        return same | {"id": header.native_id, "project": project, "parentId": header.native_parent}

    def spend(self, owner: str, header: Header) -> list[dict[str, Any]]:
        items = self._table.get_many(rollups.key(owner, week, header.id) for week in header.weeks)
        names = ("requests", *Usage().model_dump())
        return [
            {"at": to_stamp(datetime.fromtimestamp(max(bucket.seconds, 0), UTC)), "model": bucket.model}
            | dict(zip(names, bucket.counts, strict=True))
            for _, item in sorted(items.items())
            for bucket in rollups.buckets(item)
        ]

    def with_contents(self, owner: str, header: Header, stored: Stored) -> Stored:
        message = {name: value for name, value in stored.items() if name != "passages"}
        if "attachments" in message:
            message["attachments"] = [dict(file) for file in message["attachments"]]
        for file in message.get("attachments", ()):
            with suppress(NotFound):  # It was only ever named.
                file["data"] = base64.b64encode(
                    self._store.attachment(owner, header.id, file.get("id", ""))[1]
                ).decode()
        return message

    def _portable(self, owner: str, header: Header, session: Session) -> dict[str, Any]:
        messages = [
            self.with_contents(owner, header, stored)
            | ({"undone": True} if header.is_undone(position) else {})
            for position, stored in self._store.messages(owner, header)
        ]
        own = {
            "title": header.name or header.title,
            "usage": session.usage,
            "spend": self.spend(owner, header),
        }
        facts = {name: value for name, value in (self.facts(header, session.project) | own).items() if value}
        return {"format": FORMAT, **facts, "messages": messages}


def speaker(message: Stored) -> str:
    if message["role"] == "tool":
        what = f"Tool call: {message.get('toolName', '')}" if message.get("kind") == "call" else "Tool result"
        return what + (" (failed)" if message.get("isError") else "")
    return f"{message['role'].capitalize()}{' (sub-agent)' if message.get('sidechain') else ''}"


def _about(session: Session) -> str:
    return " · ".join(
        filter(None, [session.source, session.project, session.branch, _time(session.started_at)])
    )


def _time(stamp: str) -> str:
    return f"{stamp[:10]} {stamp[11:16]} UTC"


def _attached(message: Stored) -> list[str]:
    return [
        f"[Attachment: {file.get('name') or file['mediaType']}]" for file in message.get("attachments", ())
    ]


def _text(session: Session, messages: Iterator[Stored]) -> Iterator[str]:
    yield f"{session.title}\n{_about(session)}"
    for message in messages:
        yield "\n".join(
            [f"{speaker(message)}, {_time(message['at'])}:", message["text"], *_attached(message)]
        )


def _markdown(session: Session, messages: Iterator[Stored]) -> Iterator[str]:
    """An assistant writes Markdown. All other text is fenced, so that it shows as it was typed."""

    def escaped(text: str) -> str:
        return _MARKUP.sub(r"\\\1", " ".join(text.split()))

    yield from (f"# {escaped(session.title)}", escaped(_about(session)))
    for message in messages:
        text = message["text"]
        level = "###" if message["role"] == "tool" else "##"
        yield f"{level} {escaped(speaker(message))} · {_time(message['at'])}"
        fences = re.findall(r"(?m)^ {0,3}(`{3,}|~{3,})", text)
        if (message["role"] == "assistant" and len(fences) % 2 == 0 and not _has_html(text)) or (
            message["role"] == "user" and "\n" not in text and not _MARKUP.search(text)
        ):
            yield text
        elif text:
            fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
            yield f"{fence}\n{text}\n{fence}"
        yield from map(escaped, _attached(message))


def _has_html(text: str) -> bool:
    """Outside code, where a viewer would act on it."""
    return bool(re.search(r"<[A-Za-z/!]", re.sub(r"(?s)```.*?```|`[^`\n]*`", "", text)))
