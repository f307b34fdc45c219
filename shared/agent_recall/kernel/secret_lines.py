"""Secrets in files that people write for agents: skills, rules and memory files.

Redaction may take too much from a transcript at little cost. Here a hit refuses a whole upload, and such
files are full of examples, so the same rules apply, but a value that is plainly made up passes.
"""

import re
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any, cast

import re2

from agent_recall.kernel.secrets import Redactor

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|[^\x00-\x7f]+")
_KINDS = "key|token|secret|password|passwd|pass|pwd|passphrase|credentials?"
_FILLERS = (
    "my|the|an?|some|new|old|user|name|owner|admin|root|db|postgres|mysql|redis|guest|api|access|auth|app|bot"
    "|client|jwt|super|top|test|dev|demo|change|me|value|foo|bar|abc|xyz|123(?:4|45|456)?"
    "|sk|ant|proj|live|gh[pousr]|xox[abeprs]|glpat|hf|npm"
)
#: Nothing but such words, as in `mypassword` or `test-token-123`.
_STOCK = re2.compile(rf"(?:{_KINDS}|{_FILLERS})+")
_MADE_UP = re.compile(
    r"your.*|example|sample|dummy|fake|mock|placeholder|replace|here|redacted|你的.*|您的.*"
)
#: The name of a variable, a number of tokens, or one of the `credentials` of fetch().
_NO_VALUE = re.compile(
    rf"\$?[a-z_.]*[_.](?:{_KINDS})|[A-Z_]*_(?:{_KINDS.upper()})|%[A-Z_]+%|include|same-origin|10+"
)
#: What is left of a key whose random part was left out: its maker's prefix and a few characters.
_ELIDED = re.compile(r"(?:eyJ[\w-]+|[\w-]{0,20}?)(?:\.{3,}|…|[xX]{4,}|\*{3,})[xX*._-]*\w{0,4}")
_OF_AWS = re.compile(r"A[KS]IA[A-Z0-9]{9}EXAMPLE|[\w/+]{30}EXAMPLEKEY")
#: People choose words for a password, but keys and tokens are generated.
_GENERATED, _FEW_WORDS = (
    re.compile(r"(?i)(?:key|token)\W*$"),
    re.compile(r"[a-z]{2,10}(?:[ _-][a-z]{1,10}){0,2}"),
)
_BINARY = re.compile(r"[\x00-\x08\x0e-\x1f\ufffd]")
_BLOCK = re.compile(r"-----BEGIN ([A-Z0-9 ]+)-----")
_ENCODED = re.compile(r"[A-Za-z0-9+/]{20}")
_LONGEST_EXAMPLE, _BLOCK_HEADERS = 120, 200


def _is_example(found: re.Match[str]) -> bool:
    if found[0].startswith("-----BEGIN"):
        return not _has_private_block(found[0])
    # A rule has either no groups, or a label and its value.
    label, value = found.groups() or ("", found[0])
    value = value.strip("\"'`").rstrip(")]}")
    if label.startswith("://") and len(_BINARY.findall(found[0])) > 2:
        return True  # A few megabytes of an image spell `://…:…@` by chance.
    if len(value) > _LONGEST_EXAMPLE:
        return False
    if any(shape.fullmatch(value) for shape in (_NO_VALUE, _ELIDED, _OF_AWS)):
        return True
    if _GENERATED.search(label) and _FEW_WORDS.fullmatch(value):
        return True
    words = [word.lower() for word in _WORD.findall(value)]
    is_prose = sum(map(str.isdigit, words)) <= 1 and sum(len(word) < 3 for word in words) <= 3
    is_prose = is_prose and not any(len(word) > 3 and word.isdigit() for word in words)
    return bool(_STOCK.fullmatch("".join(words)) or (is_prose and any(map(_MADE_UP.fullmatch, words))))


def _has_private_block(text: str) -> bool:
    """A certificate is public, and a first line with no key after it is being talked about."""
    return any(
        _ENCODED.search(text, head.end(), head.end() + _BLOCK_HEADERS)
        for head in _BLOCK.finditer(text)
        if "CERTIFICATE" not in head[1] and "PUBLIC" not in head[1]
    )


class _Sparing:
    """A rule's pattern that leaves examples as they are."""

    def __init__(self, source: str) -> None:
        self._pattern = re2.compile(source)

    def sub(self, replace: Callable[[re.Match[str]], str], text: str) -> str:
        return str(self._pattern.sub(lambda found: found[0] if _is_example(found) else replace(found), text))

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        yield from self._pattern.finditer(text)


_redactor = Redactor(cast(Any, _Sparing))


def without_secrets(text: str) -> str:
    return _redactor(text)


def secret_line(text: str) -> int | None:
    """The number of the first line that holds one."""
    text = re.sub(r"\r\n?", "\n", text)
    if (redacted := without_secrets(text)) == text:
        return None
    lines = zip_longest(text.split("\n"), redacted.split("\n"))
    return next(number for number, (line, after) in enumerate(lines, 1) if line != after)
