"""Which files are documents, and their conversion within limits."""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import PurePosixPath
from typing import Literal, Self

from agent_recall.kernel.documents import child
from agent_recall.kernel.documents.text import Converted, Unreadable, from_rst, from_text
from agent_recall.kernel.redaction import redact

Format = Literal["markdown", "text", "html", "pdf", "docx"]
FORMATS: dict[str, Format] = {
    **dict.fromkeys((".md", ".markdown", ".mdown", ".mdx"), "markdown"),
    **dict.fromkeys((".txt", ".text", ".rst"), "text"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    ".pdf": "pdf",
    ".docx": "docx",
}
#: Raise this when a file would give other text, so that the next import reads it again.
VERSION = 2
#: In bytes: of a file, of its text, and of all the text in a wiki.
LARGEST_FILE, LONGEST_TEXT, LARGEST_WIKI = 50_000_000, 2_000_000, 20_000_000
MOST_DOCUMENTS, MOST_SECTIONS = 10_000, 100_000
_MOST_BLOCKS = 150_000
WIKI_FULL = "The wiki is full: it takes 10,000 documents, 100,000 sections and 20 MB of text. Use another."
_CONTROLS = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u00ad\ufeff\ud800-\udfff]")


def format_of(path: str) -> Format | None:
    name = PurePosixPath(path.lower())
    return "text" if name.name == "readme" else FORMATS.get(name.suffix)


def check(path: str, size: int) -> Format:
    if (kind := format_of(path)) is None:
        raise Unreadable("Its type is not supported. Save it as Markdown, text, HTML, PDF or DOCX.")
    if size > LARGEST_FILE:
        raise Unreadable(f"It is too large: over {LARGEST_FILE // 10**6} MB. Split it.")
    return kind


def check_text(markdown: str) -> None:
    if len(markdown.encode()) > LONGEST_TEXT:
        raise Unreadable(f"It is too large: it has over {LONGEST_TEXT // 10**6} MB of text. Split it.")
    if sum(map(markdown.count, "\r\n|>")) > _MOST_BLOCKS:  # Parsing takes about a kilobyte for each.
        raise Unreadable(f"It is too large: it has over {_MOST_BLOCKS:,} lines and table cells. Split it.")


def redact_in_place(text: str) -> str:
    """What follows a secret of several lines stays on its line, for citations."""
    if (clean := redact(text)).count("\n") == text.count("\n"):
        return clean
    old, new, lines = text.split("\n"), clean.split("\n"), list[str]()
    if len(old) > 20_000:  # Comparing may take time by the square of the lines.
        return clean
    for _, _, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        lines += new[first:last]
        lines += [""] * (end - len(lines))
    return "\n".join(lines)


class Converter:
    """Keeps one child process for all the files that need one."""

    def __init__(self, megabytes: int) -> None:
        self._megabytes = megabytes
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if process := self._child:
            self._child = None
            with suppress(OSError), process:
                process.kill()

    def convert(self, path: str, data: bytes, seconds: float) -> Converted:
        """Raises Unreadable."""
        kind = check(path, len(data))
        if not data:
            raise Unreadable("It is empty.")
        read = from_rst if path.lower().endswith(".rst") else from_text
        found = read(data) if kind in ("markdown", "text") else self._ask(kind, data, seconds)
        check_text(text := _CONTROLS.sub("", found.markdown).rstrip())
        if not text:
            raise Unreadable("It is empty: it has no text.")
        title = redact(" ".join(_CONTROLS.sub("", found.title).split()))[:200]
        return found._replace(markdown=redact_in_place(text), title=title)

    def _ask(self, kind: str, data: bytes, seconds: float) -> Converted:
        # It gets none of our secrets, and with -P imports nothing from the folder that is being read.
        process = self._child = self._child or subprocess.Popen(
            [sys.executable, "-P", "-m", child.__name__, str(self._megabytes)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={name: os.environ[name] for name in ("SYSTEMROOT", "LD_LIBRARY_PATH") if name in os.environ}
            | {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))},
        )
        assert process.stdin
        assert process.stdout
        (timer := threading.Timer(seconds, process.kill)).start()
        try:
            process.stdin.write(f"{kind} {len(data)}\n".encode() + data)
            process.stdin.flush()
            answer = json.loads(process.stdout.readline())
        except (OSError, ValueError):
            answer = child.TOO_HEAVY
        finally:
            timer.cancel()
        if answer == child.TOO_HEAVY:
            self.__exit__()
        if isinstance(answer, str):
            raise Unreadable(answer)
        return Converted(*answer)
