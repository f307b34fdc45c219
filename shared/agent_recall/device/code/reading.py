"""A source file's text, or why it is left out."""

import codecs

from agent_recall.device.walking import Found
from agent_recall.kernel.code_shards import LARGEST_FILE

_MINIFIED_LINE = 300


class LeftOut(Exception):
    """The message is the cause."""


def text_of(file: Found, language: str | None) -> str:
    """With `\\n` at each line's end. Raises OSError too."""
    if file.size > LARGEST_FILE:
        raise LeftOut(f"It is larger than {LARGEST_FILE // 1_000_000} MB.")
    text = _decoded(file.read())
    if "\0" in text:
        raise LeftOut("It is a binary file.")
    if "\r" in text:
        text = text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
    if language in ("javascript", "typescript") and (".min." in file.path[-9:] or _is_minified(text)):
        raise LeftOut("It is a minified bundle.")
    return text


def _decoded(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def _is_minified(text: str) -> bool:
    """Most of it is in long lines of code. An inlined picture or source map has few statements."""
    long = [line for line in text.split("\n") if len(line) > _MINIFIED_LINE]
    dense = sum(len(line) for line in long if sum(map(line.count, ";({")) * 100 > len(line))
    return dense > 1000 and 2 * dense > len(text)
