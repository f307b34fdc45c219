"""The link graph. An address is looked up among the wiki's pages, and never opened."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from agent_recall.features.wiki.content import Link, Page, Section
from agent_recall.features.wiki.index import Index
from agent_recall.kernel.documents.text import slug
from agent_recall.kernel.terms import index_terms

_OUTSIDE = re.compile(r"(?i)[a-z][a-z0-9+.-]*:|//")
_ENDINGS = ("", ".md", "/README.md", "/index.md", "/index.html", ".html")
#: A title that more pages than this mention is an everyday word there.
_MOST_MENTIONS = 25
_MOST_CANDIDATES = 1000


def name_of(words: str) -> str:
    return " ".join(re.split(r"[\s_-]+", words.casefold())).strip()


class _Resolver:
    def __init__(self, pages: Sequence[Page]) -> None:
        self.documents = defaultdict[str, list[Page]](list)
        self._named = defaultdict[str, list[Page]](list)
        self._anchors: dict[str, dict[str, tuple[str, str]]] = {}
        self._by_id = {page.id: page for page in pages}
        for page in pages:
            self.documents[page.key or page.id].append(page)
            names = {page.title}
            if page.key and len(self.documents[page.key]) == 1:
                bare = posixpath.splitext(page.source)[0]
                names |= {page.source, bare, posixpath.basename(bare), posixpath.basename(page.source)}
            for name in set(map(name_of, names)):
                self._named[name].append(page)
        self._folded = {key.casefold(): parts for key, parts in self.documents.items()}

    def resolve(self, page: Page, ref: str) -> tuple[str, str] | None:
        """A page's id, and an anchor in it."""
        if ref.startswith("[["):
            name, _, anchor = ref[2:-2].partition("#")
            target = self._by_name(page, name) if name else page
        elif _OUTSIDE.match(ref):
            return None
        else:
            path, _, anchor = ref.partition("#")
            target = self._by_path(page, unquote(path.partition("?")[0])) if path else page
        if target is None:
            return None
        anchor, places = unquote(anchor), self._places(target)
        if any(section.anchor == anchor for section in target.sections):
            return target.id, anchor
        return places.get(anchor) or places.get(slug(anchor)) or (target.id, "")

    def _by_name(self, page: Page, name: str) -> Page | None:
        """Of several, the nearest."""
        found = [self._by_id[name]] if name in self._by_id else self._named.get(name_of(name), [])
        return max(found, key=lambda one: len(posixpath.commonprefix([one.key, page.key])), default=None)

    def _by_path(self, page: Page, path: str) -> Page | None:
        path = path.replace("\\", "/")
        if not page.key:
            return self._by_name(page, path.removeprefix("./"))
        start = page.key.removesuffix(page.source) if path.startswith("/") else posixpath.dirname(page.key)
        key = posixpath.normpath(f"{start}/{path}")
        for candidate in (*(key + ending for ending in _ENDINGS), key.removesuffix(".html") + ".md"):
            if parts := self.documents.get(candidate) or self._folded.get(candidate.casefold()):
                return parts[0]
        return None

    def _places(self, page: Page) -> dict[str, tuple[str, str]]:
        """In all parts of its document."""
        if (key := page.key or page.id) not in self._anchors:
            every = [(part.id, section) for part in self.documents[key] for section in part.sections]
            self._anchors[key] = {slug(s.heading): (part, s.anchor) for part, s in every[::-1] if s.heading}
            self._anchors[key] |= {s.anchor: (part, s.anchor) for part, s in every}
        return self._anchors[key]


def links_of(pages: Sequence[Page], sections: Sequence[tuple[Page, Section]], index: Index) -> list[Link]:
    resolver, links = _Resolver(pages), []
    for page in pages:
        for ref in dict.fromkeys(ref for section in page.sections for ref in section.refs):
            if place := resolver.resolve(page, ref):
                links.append(Link(page.id, *place, "citation" if page.kind == "topic" else "link", ref))
    for first, *rest in resolver.documents.values():
        links += (Link(first.id, part.id, "", "part") for part in rest)
    linked = {(link.start, link.end) for link in links}
    return links + [link for link in _mentions(pages, sections, index) if link[:2] not in linked]


def _mentions(
    pages: Sequence[Page], sections: Sequence[tuple[Page, Section]], index: Index
) -> Iterator[Link]:
    """Of titles that only one page has. A title of one word must be written as it is there."""
    titled = defaultdict[str, list[Page]](list)
    for page in pages:
        titled[page.title.casefold()].append(page)
    for target, *namesakes in titled.values():
        words, terms = target.title.split(), index_terms(target.title)
        if namesakes or not terms or len(target.title.encode()) < 5:
            continue
        rarest, *others = sorted(set(terms), key=index.spread)[:3]
        if index.spread(rarest) > _MOST_CANDIDATES:
            continue
        # Lowering both sides is many times quicker than a pattern that ignores case.
        fold = str.lower if words[1:] else str
        pattern = r"\s+".join(re.escape(fold(word)) for word in words) + "(?![A-Za-z0-9_])"
        own, found = target.key or target.id, dict[str, None]()
        for at in sorted(set(index.holding(rarest)).intersection(*map(index.holding, others))):
            page, section = sections[at]
            if (page.key or page.id) == own or page.id in found or len(found) > _MOST_MENTIONS:
                continue
            if _says(pattern, fold(section.body)):
                found[page.id] = None
        if len(found) <= _MOST_MENTIONS:
            yield from (Link(start, target.id, "", "mention") for start in found)


def _says(pattern: str, text: str) -> bool:
    before = (text[max(found.start() - 1, 0) : found.start()] for found in re.finditer(pattern, text))
    return any(not (sign.isascii() and sign.isalnum()) for sign in before)
