"""Hostile text as HTML. Markdown passes no tags, loads no images, and links only to the web and to mail."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cache, lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from agent_recall.kernel.transcripts import headline

#: Characters. Longer texts are shown plain: some lexers take quadratic time on text that is made for it.
_LONGEST_CODE, _LONGEST_MARKDOWN = 6000, 60_000
#: A diff's time grows with the product of the two lengths, so long texts are compared in larger parts.
_MOST_PARTS = 1500
_WORD = re.compile(r"[A-Za-z0-9_À-ɏЀ-ӿ]+\s*|.\s*", re.DOTALL)
_OUTSIDE = re.compile(r"(?i)https?://|mailto:")
_NO_LETTER, _UNDERSCORES = re.compile(r"[\W_]+"), re.compile("_+")
_BEFORE_DEFINITION = re.compile(
    r"(?<=\n\n)(?=[ \t]{0,4}(?:[@/]|(?:def|class|async|func|function|export|pub|fn|impl|public|private) ))"
)
_LINK = {"rel": "noopener noreferrer nofollow", "target": "_blank"}
_FORMATTER = HtmlFormatter(nowrap=True)


@lru_cache(maxsize=256)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


def code(text: str, language: str = "") -> Markup:
    lexer = _lexer(language.lower()[:30]) if language and len(text) <= _LONGEST_CODE else None
    shown = Markup(highlight(text, lexer, _FORMATTER)) if lexer else text
    return Markup('<pre class="code" tabindex="0"><code>{}</code></pre>').format(shown)


def numbered(text: str, language: str, first: int) -> Markup:
    """Source code with the numbers of its lines. A long one is highlighted piece by piece."""
    lexer, lines = _lexer(language), list[Markup]()
    for piece in _pieces(text):
        can_colour = lexer and len(piece) <= _LONGEST_CODE and "\r" not in piece
        html = highlight(f"{piece}\n", lexer, _FORMATTER)[:-1] if lexer and can_colour else escape(piece)
        lines += map(Markup, html.split("\n"))
    row = Markup(
        '<span class="row-of-code" id="L{0}"><span class="at" aria-hidden="true">{0}</span>{1}\n</span>'
    )
    rows = Markup().join(row.format(number, line) for number, line in enumerate(lines, first))
    return Markup('<pre class="code numbered" tabindex="0"><code>{}</code></pre>').format(rows)


def _pieces(text: str) -> list[str]:
    """Cut before a definition, where no string or comment is likely to be open."""
    pieces = [""]
    for part in _BEFORE_DEFINITION.split(text):
        if pieces[-1] and len(pieces[-1]) + len(part) > _LONGEST_CODE:
            pieces[-1:] = [pieces[-1][:-1], ""]
        pieces[-1] += part
    return pieces


def _code_block(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    return str(code(tokens[at].content, tokens[at].info.strip().partition(" ")[0]))


def _image(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    """Loading it would tell its host that the text was read, and could carry data in the address."""
    address = str(tokens[at].attrs["src"])[:300]
    return str(Markup('<span class="unloaded">{} <code>{}</code></span>').format(tokens[at].content, address))


def _confine(tokens: Iterable[Token]) -> None:
    is_outside = False
    for token in tokens:
        if token.type == "link_open":
            address = str(token.attrs["href"])
            is_outside = bool(_OUTSIDE.match(address))
            token.attrs = {"href": address, **_LINK} if is_outside else {"class": "path", "title": address}
        if token.type in ("link_open", "link_close") and not is_outside:
            token.tag = "span"
        elif token.type in ("heading_open", "heading_close"):  # The page's own outline stays ours.
            token.attrs, token.tag = {"class": f"heading {token.tag}"} if token.nesting > 0 else {}, "p"
        elif token.type == "list_item_open" and token.info:
            token.attrs = {"value": token.info}
        elif token.type == "table_open":
            token.attrs = {"tabindex": "0"}
        elif style := token.attrs.pop("style", None):  # The policy allows no inline style.
            token.attrs["class"] = str(style).removeprefix("text-align:")
        _confine(token.children or ())


def _underscores(state: StateInline, silent: bool) -> bool:
    """They are text, not emphasis: `__init__.py`."""
    if run := _UNDERSCORES.match(state.src, state.pos, state.posMax):
        state.pending += "" if silent else run[0]
        state.pos = run.end()
    return bool(run)


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    # In talk about code, `\.`, `&amp;` and `[error]: timeout` are meant as they stand.
    parser.disable(["escape", "entity", "reference"])
    parser.inline.ruler.before("emphasis", "underscores", _underscores)
    return confined(parser)


def confined(parser: MarkdownIt) -> MarkdownIt:
    """A link that does not lead to the web becomes a `span`, with its address as the title."""
    parser.core.ruler.push("confine", lambda state: _confine(state.tokens))
    for name, rule in (("fence", _code_block), ("code_block", _code_block), ("image", _image)):
        parser.add_render_rule(name, rule)
    return parser


def _letters(text: str) -> int:
    return len(_NO_LETTER.sub("", text))


def markdown(text: str) -> Markup:
    """Plain where words would be lost: Markdown drops a row's spare cells, and what is nested too deeply."""
    if len(text) > _LONGEST_MARKDOWN:
        return code(text)
    parser = _parser()
    blocks = parser.parse(text)
    if _letters("".join(block.info + block.content for block in blocks)) < _letters(text):
        return Markup('<p class="verbatim">{}</p>').format(text)
    return Markup(parser.renderer.render(blocks, parser.options, {}))


def gist(text: str) -> str:
    """One line for a folded tool call: of arguments in JSON, the texts alone."""
    with suppress(ValueError, RecursionError):
        if text.startswith("{") and len(text) < _LONGEST_MARKDOWN:
            text = " · ".join(value for value in json.loads(text).values() if isinstance(value, str)) or text
    return headline(text, 160).encode(errors="replace").decode()


def marked(text: str, spans: Iterable[tuple[int, int]]) -> Markup:
    """The spans are in order, and do not overlap."""
    parts, done = [], 0
    for start, end in spans:
        parts += [text[done:start], Markup("<mark>{}</mark>").format(text[start:end])]
        done = end
    return Markup().join([*parts, text[done:]])


def diff(before: str, after: str) -> Markup:
    """Word by word, and Chinese character by character."""
    old, new = _WORD.findall(before), _WORD.findall(after)
    if max(len(old), len(new)) > _MOST_PARTS:
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    if max(len(old), len(new)) > _MOST_PARTS:
        old, new = [before], [after]
    parts = []
    for change, start, end, first, last in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        gone, come = "".join(old[start:end]), "".join(new[first:last])
        if change == "equal":
            parts.append(escape(come))
        else:
            changed = (("del", gone), ("ins", come))
            parts += (Markup("<{0}>{1}</{0}>").format(tag, text) for tag, text in changed if text)
    return Markup().join(parts)
