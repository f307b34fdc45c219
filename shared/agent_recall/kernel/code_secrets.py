"""Redaction of source code. Each line keeps its number, and `password=password` is no secret."""

import re

import re2

from agent_recall.kernel.redaction import redact
from agent_recall.kernel.scrubbing import first_suspect
from agent_recall.kernel.secrets import MARK

_KEY_BLOCK = (
    r"(?s)-----BEGIN [A-Z0-9 ]{1,40}-----"
    r"""(?:.*?-----END [A-Z0-9 ]{1,40}-----|(?:[\s"'+\\n]*[A-Za-z0-9+/=]{16,})*)"""
)
_KEY_BODY = re.compile(r"[A-Za-z0-9+/]{40}")
#: A string, a comment, or what is assigned or annotated if that is a name or a type.
_PIECE = re.compile(
    r""""(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'|#.*|//.*|/\*.*"""
    r"""|[:=>][ \t]{0,8}[*&]?(?P<name>[A-Za-z_][\w.]{0,100})(?=[\s,;:)\]}(\[<|?!]|$)"""
)


def redact_code(text: str) -> str:
    data = text.encode()
    if first_suspect(data) is None:
        return text
    if "-----BEGIN " in text:
        text = re2.sub(_KEY_BLOCK, lambda it: _blanked(it[0]) if _KEY_BODY.search(it[0]) else it[0], text)
    if "</private>" in text:
        text = re2.sub(r"(?s)<private>.*?</private>", lambda it: _blanked(it[0]), text)
    data, done, parts = text.encode(), 0, []
    while (at := first_suspect(data, done)) is not None:
        start = max(done, data.rfind(b"\n", 0, at) + 1)
        end = data.find(b"\n", at) + 1 or len(data)
        parts += [data[done:start].decode(), _line(data[start:end].decode(), text)]
        done = end
    return "".join([*parts, data[done:].decode()])


def _blanked(block: str) -> str:
    return MARK + "\n" * block.count("\n")


def _line(line: str, text: str) -> str:
    body, ending = (line[:-1], "\n") if line.endswith("\n") else (line, "")
    if (whole := redact(body)) == body or len(body) > 1000:
        return whole + ending
    done, parts = 0, []
    for piece in _PIECE.finditer(body):
        if (name := piece["name"]) and _is_code(name, text):
            parts += [redact(body[done : piece.start("name")]), name]
            done = piece.end()
    return "".join([*parts, redact(body[done:]), ending])


def _is_code(name: str, text: str) -> bool:
    """A line may be within a long string. There a bare word is a value, unless the file uses it again."""
    first = name.partition(".")[0]
    is_wordlike = not re.search(r"\d", name) or "_" in name or "." in name
    is_used = "\n" not in text or text.find(first) != text.rfind(first)
    return is_wordlike and is_used and redact(name) == name
