"""Markdown into sections, and a long document into pages."""

import html
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from agent_recall.features.wiki.content import Page, Section, Source, page_id
from agent_recall.features.wiki.models import Document
from agent_recall.kernel.documents.text import slug
from agent_recall.kernel.errors import Invalid

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

#: In characters. A section ends at the next block after the first, and within a block at the second.
_USUAL_SECTION, _LONGEST_SECTION, _LONGEST_PAGE = 3000, 10_000, 24_000
_WIKI_LINK = re.compile(r"\[\[([^\[\]|\n]{1,300})(?:\|([^\[\]\n]{1,500}))?\]\](?!\()")
_OWN_ANCHOR = re.compile(r"\{ ?#([\w.:-]{1,200}) ?\}$")
_HTML_TITLE = re.compile(r"(?is)^ {0,3}<h1\b[^<>]*>(.*?)</h1>", re.MULTILINE)
_TAG = re.compile(r"</?(?:a|img|span|br|sup|small)\b[^<>]*>")


def _wiki_link(state: "StateInline", silent: bool) -> bool:
    if state.linkLevel or not (found := _WIKI_LINK.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("link_open", "a", 1).attrs = {"href": f"[[{found[1].strip()}]]"}
        state.push("text", "", 0).content = found[2] or found[1]
        state.push("link_close", "a", -1)
    state.pos = found.end()
    return True


def new_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.inline.ruler.before("link", "wiki_link", _wiki_link)
    return parser


@cache
def _parsers() -> tuple["MarkdownIt", "MarkdownIt"]:
    """For blocks alone, which is far quicker, and for the few lines that need more."""
    return new_parser().disable("inline"), new_parser()


def environment(references: Mapping[str, str]) -> dict[str, Any]:
    return {"references": {label: {"href": href, "title": ""} for label, href in references.items()}}


def _inline(text: str, env: dict[str, Any]) -> Sequence["Token"]:
    return _parsers()[1].parseInline(text[:_LONGEST_PAGE], env)[0].children or ()


def _heading(text: str, env: dict[str, Any]) -> tuple[str, str]:
    """Its words, and its anchor."""
    own = _OWN_ANCHOR.search(text)
    tokens = _inline(_TAG.sub("", text[: own.start() if own else 1000]), env)
    words = "".join(" " if t.type == "softbreak" else t.content for t in tokens if t.type != "image")
    return (words := " ".join(words.split())[:200]), own[1] if own else slug(words)


def _pieces(lines: Sequence[str], starts: set[int], forced: set[int]) -> Iterator[tuple[int, str]]:
    """Each with the number of its first line."""
    first, held, size = 0, list[str](), 0
    for number, line in enumerate(lines):
        is_full = size + len(line) > _LONGEST_SECTION or (size > _USUAL_SECTION and number in starts)
        if held and (is_full or number in forced):
            yield first, "\n".join(held).rstrip()
            held, size = [], 0
        at = 0
        while len(line) - at > _LONGEST_SECTION:
            end = line.rfind(" ", at + 1, at + _LONGEST_SECTION) + 1 or at + _LONGEST_SECTION
            yield number, line[at:end]
            at = end
        if held or line[at:].strip():
            first = first if held else number
            held.append(line[at:])
            size += len(line) - at + 1
    if held:
        yield first, "\n".join(held).rstrip()


def sections_of(markdown: str, env: dict[str, Any], page_lines: Sequence[int] = ()) -> list[Section]:
    """`env` gains the text's definitions of links."""
    markdown = re.sub(r"\r\n?", "\n", markdown)
    tokens, starts = _parsers()[0].parse(markdown, env), set[int]()
    headings, refs, line = dict[int, tuple[int, str, str]](), list[tuple[int, str]](), 0
    for at, token in enumerate(tokens):
        line = token.map[0] if token.map else line
        if token.level == 0 and token.map:
            starts.add(line)
        if token.type == "heading_open" and token.level == 0:
            headings[line] = (int(token.tag[1]), *_heading(tokens[at + 1].content, env))
        elif token.type == "inline" and "[" in token.content:
            refs += (
                (line, str(t.attrs["href"])) for t in _inline(token.content, env) if t.type == "link_open"
            )
    pieces = list(_pieces(markdown.split("\n"), starts, {*headings, *page_lines}))
    firsts, linked = [first for first, _ in pieces], [list[str]() for _ in pieces]
    for line, ref in refs:
        linked[bisect_right(firsts, line) - 1].append(ref)
    sections, used, heading, name = [], Counter[str](), "", ""
    for (first, text), own in zip(pieces, linked, strict=True):
        level, heading, name = headings.pop(first, (0, heading, name))
        anchor = stem = name or "top"
        while used[anchor]:
            anchor, used[stem] = f"{stem}-{used[stem]}", used[stem] + 1
        used[anchor] = 1
        place = (None, bisect_right(page_lines, first)) if page_lines else (first + 1, None)
        sections.append(Section(anchor, heading, level, text, tuple(dict.fromkeys(own)), *place))
    return sections


def _split(sections: list[Section]) -> Iterator[list[Section]]:
    """At its highest headings, so that a change in one part moves no other's bounds."""
    if sum(len(section.text) for section in sections) <= _LONGEST_PAGE:
        yield sections
        return
    cuts = []
    if top := min((section.level for section in sections[1:] if section.level), default=0):
        # Headings with no text under them yet go with what follows.
        cuts = [at for at in range(1, len(sections)) if sections[at].level == top and sections[at - 1].body]
    cuts = cuts or [at for at in range(1, len(sections)) if sections[at].level and sections[at - 1].body]
    cuts = cuts or [len(sections) // 2]
    for start, end in zip([0, *cuts], [*cuts, len(sections)], strict=True):
        yield from _split(sections[start:end])


def _used(env: Mapping[str, Any], sections: Sequence[Section]) -> dict[str, str]:
    refs = {ref for section in sections for ref in section.refs}
    return {label: one["href"] for label, one in env.get("references", {}).items() if one["href"] in refs}


def source_of(document: Document) -> Source:
    env: dict[str, Any] = {}
    sections = sections_of(document.markdown, env, document.page_lines)
    if document.format in ("html", "docx"):  # The lines are those of our Markdown, and not of the file.
        sections = [section._replace(line=None) for section in sections]
    # Badges or a logo may stand above the title.
    top = next((section.heading for section in sections[:2] if section.level == 1), "")
    if not top and sections and "```" not in (start := sections[0].text[:_USUAL_SECTION]):
        centred = _HTML_TITLE.search(start)  # As many a README has it.
        top = " ".join(html.unescape(re.sub(r"<[^<>]*>", " ", centred[1])).split())[:200] if centred else ""
    opening = next((section.heading for section in sections[:1] if section.level), "")
    named = (document.title, top) if document.format == "markdown" else (top, document.title)
    title = next(filter(None, (*named, opening)), PurePosixPath(document.path).stem)
    pages = []
    for number, part in enumerate(_split(sections) if sections else ()):
        subtitle = part[0].heading if part[0].level else f"{part[0].heading} ({number + 1})".strip()
        page = Page(
            id=page_id(document.key, part[0].anchor if number else ""),
            title=f"{title}: {subtitle}" if number else title,
            key=document.key,
            source=document.path,
            sections=part,
            references=_used(env, part),
        )
        pages.append(page)
    return Source(**dict(document), size=len(document.markdown.encode()), pages=pages)


def rewritten(page: Page, markdown: str) -> Page:
    """A change to the heading that gave its title changes the title too."""
    env = environment(page.references)
    sections = [section._replace(line=None) for section in sections_of(markdown, env)]
    if not sections:
        raise Invalid("A page needs some text.")
    is_titled = any(section.heading == page.title for section in page.sections[:1])
    title = sections[0].heading if is_titled and sections[0].level == page.sections[0].level else ""
    facts = {"title": title or page.title, "sections": sections, "references": _used(env, sections)}
    return page.model_copy(update=facts)
