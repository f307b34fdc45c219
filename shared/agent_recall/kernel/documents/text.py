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
#: In another script's encoding, bytes beyond ASCII come in runs, or are signs within words.
_NOT_WESTERN = re.compile(r"[^\x00-\x7f\xa0]{4}|[A-Za-z][£¥¦§¨¬¯±³¸¹¼¾¿][A-Za-z]|[ÂÃ][\xa0-\xbf]|â€")
_ADORNMENT = re.compile(r"""([-=~^"'`#*+:._])\1{2,}\s*""")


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
        known = encoding or declared
        return re.sub(r"\r\r\n|\r\n?", "\n", data.decode(known) if known else _undeclared(data))
    raise Unreadable("Its encoding is not UTF-8, and it names no other that fits. Save it as UTF-8.")


def _undeclared(data: bytes) -> str:
    """UTF-8, or what Windows calls ANSI in the West if it looks like that."""
    try:
        return data.decode()
    except UnicodeError:
        text = data.decode("cp1252")
        if _NOT_WESTERN.search(text) or len(text.encode("ascii", "ignore")) < len(text) * 0.75:
            raise
        return text


def from_rst(data: bytes) -> Converted:
    """Its headings become Markdown's, on the same lines. A style's level is that of its first use."""
    lines, levels = ["", *decoded(data).split("\n")], dict[tuple[str, bool], int]()
    for at in range(1, len(lines) - 1):
        above, words, below = lines[at - 1].rstrip(), lines[at].strip(), lines[at + 1].rstrip()
        if not words or not _ADORNMENT.fullmatch(below) or _ADORNMENT.fullmatch(words):
            continue
        if above == below or not (above or lines[at][0].isspace()):
            level = levels.setdefault((below[0], above == below), min(len(levels) + 1, 6))
            lines[at - 1 : at + 2] = "", f"{'#' * level} {words}", ""
    return Converted("\n".join(lines[1:]))


def from_text(data: bytes) -> Converted:
    """Front matter leaves empty lines, so that citations keep the file's line numbers."""
    if not (front := _FRONT_MATTER.match(text := decoded(data))):
        return Converted(text)
    title = _TITLE.search(front[2])
    return Converted("\n" * front[0].count("\n") + text[front.end() :], title[2] if title else "")
