"""The lines that tell what a file holds: its declarations, or its headings."""

import re
from collections.abc import Iterator
from itertools import accumulate

from pygments.lexer import Lexer
from pygments.lexers import TextLexer, get_lexer_for_filename
from pygments.token import Comment, Generic, Name, String, is_token_subtype
from pygments.util import ClassNotFound

from agent_recall.device.local_tools import markdown

MOST_LINES, _WIDTH = 80, 200

_MODIFIERS = (
    r"(?:(?:pub(?:\([\w: ]+\))?|public|private|protected|internal|static|abstract|final|sealed|open|data"
    r"|case|async|suspend|override|inline|unsafe|extern|const|declare|default|partial|local|typedef) )*"
)
_KINDS = (
    "def|defp|defmodule|defmacro|class|func|fn|fun|function\\*?|interface|struct|enum|trait|impl|type"
    "|module|mod|namespace|object|protocol|extension|record|sub|message|service"
)
_DECLARATION = re.compile(
    rf"export [\w{{*]|module\.exports\b|impl<|func \(|\(def\w*-? |{_MODIFIERS}(?:{_KINDS}) [^\s=:,(|&]"
    r"|(?:const|let|var) [\w$]+(?:: [^=]+)? = (?:async )?(?:function\b|(?:\([^()]*\)[^=]*|[\w$]+ )=>)"
    # A method in JavaScript, or a function in a shell script.
    rf"|{_MODIFIERS}(?:[gs]et )?(?!(?:if|for|while|switch|catch|with|function|return)\b)"
    r"[\w$-]+ ?\([^()]*\)(?:: [^={]+)? \{$"
    r"|(?i:create (?:or replace |unique )?(?:table|view|function|procedure|index|trigger|type) )"
)
#: Their functions begin with a type in place of a keyword, so only the lexer knows one.
_TYPE_FIRST = {"C", "C++", "C#", "Java", "Groovy", "Objective-C", "CUDA"}


def outline(name: str, text: str) -> tuple[list[str], bool]:
    """Its lines, and whether there are more. Of too many, the outermost are kept."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix(markdown.BOM))
    found = list(_entries(name, text))
    kept = sorted(sorted(range(len(found)), key=lambda number: found[number][0])[:MOST_LINES])
    return [found[number][1][:_WIDTH] for number in kept], len(found) > MOST_LINES


def _entries(name: str, text: str) -> Iterator[tuple[int, str]]:
    """Each with how deep it lies."""
    try:
        lexer = get_lexer_for_filename(name.lower())
    except ClassNotFound:
        lexer = TextLexer()
    if lexer.name == "Markdown" or name.lower().endswith((".mdx", ".mdc")):
        yield from ((level, f"{'#' * level} {title}") for level, title in markdown.headings(text))
        return
    starts_with_code, named = _read(lexer, text)
    for number, line in enumerate(text.split("\n")):
        said = markdown.one_line(line[: 2 * _WIDTH])
        is_heading = lexer.name == "Text only" and re.match(r"#{1,6} \S", line)
        is_declared = number in starts_with_code and _DECLARATION.match(said)
        if is_heading or is_declared or (number in named and re.search(r"\w", said)):
            yield len(line) - len(line.lstrip()), said.removesuffix("{").rstrip()


def _read(lexer: Lexer, text: str) -> tuple[set[int], set[int]]:
    """The lines that start outside strings and comments, and those that the lexer takes for a title."""
    if lexer.name == "Text only":
        return set(range(text.count("\n") + 1)), set()
    lexer.stripnl = False
    tokens = list(lexer.get_tokens(text))
    numbers = accumulate((value.count("\n") for _, value in tokens), initial=0)
    is_code: dict[int, bool] = {}
    named = set()
    for (kind, value), number in zip(tokens, numbers, strict=False):
        for offset, part in enumerate(value.split("\n")):
            if part.strip():
                is_code.setdefault(
                    number + offset, not any(is_token_subtype(kind, prose) for prose in (Comment, String))
                )
        if kind is Generic.Heading or (kind is Name.Function and lexer.name in _TYPE_FIRST):
            named.add(number)
    return {number for number, starts in is_code.items() if starts}, named
