"""What all formats end as, and the reading of those that are text already."""

import codecs
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_FRONT_MATTER = re.compile(
    r"\s*(---|\+\+\+)[ \t]*\n((?:#.*\n)*[\w-]+ *[:=](?s:.*?))\n(?:\1|\.\.\.)[ \t]*(?:\n|\Z)"
)
_TITLE = re.compile(r"""(?mi)^title *[:=] *(["']?)([^|>\n].*?)\1 *$""")


class Unreadable(Exception):
    """Its message is the cause, as the user is told it."""


class Converted(NamedTuple):
    markdown: str
    #: From its metadata. A heading at its top counts for more.
    title: str = ""
    #: For a PDF, the line at which each page starts, from 0.
    page_lines: Sequence[int] = ()
    #: What of it was left out.
    note: str = ""


def slug(heading: str) -> str:
    """As GitHub makes an anchor."""
    return re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-")


def decoded(data: bytes, declared: str | None = None) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if not encoding and b"\0" in data:
        raise Unreadable("It is binary, or UTF-16 with no byte order mark. If it is text, save it as UTF-8.")
    with suppress(UnicodeError, LookupError):
        return re.sub(r"\r\r\n|\r\n?", "\n", data.decode(encoding or declared or "utf-8"))
    raise Unreadable("Its encoding is not UTF-8, and it names no other that fits. Save it as UTF-8.")


def from_text(data: bytes) -> Converted:
    """Front matter leaves empty lines, so that citations keep the file's line numbers."""
    if not (front := _FRONT_MATTER.match(text := decoded(data))):
        return Converted(text)
    title = _TITLE.search(front[2])
    return Converted("\n" * front[0].count("\n") + text[front.end() :], title[2] if title else "")
