"""One version of a wiki: its content, with the pages, links and index that follow from that."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from agent_recall.features.wiki.content import Content, Edit, Link, Page, Section, Topic
from agent_recall.features.wiki.index import Index
from agent_recall.features.wiki.linking import links_of, name_of
from agent_recall.features.wiki.parsing import rewritten
from agent_recall.kernel.ids import digest

Places = Mapping[str, tuple[Page, Section]]


def stamp_of(section: Section) -> str:
    return digest(section.text)[:12]


class Wiki:
    def __init__(self, content: Content, made: tuple[Index, list[Link]] | None = None) -> None:
        """A model's statement goes as soon as a section that it cites has changed."""
        #: The pages as they are with no edits.
        self.built = {page.id: page for _, one in sorted(content.sources.items()) for page in one.pages}
        #: The sections of documents, by `page#anchor`.
        self.places: Places = {
            f"{page.id}#{section.anchor}": (page, section)
            for page in self._with_edits(content.edits)
            for section in (page.sections if page.kind == "document" else ())
        }
        topics = {name: _standing(topic, self.places) for name, topic in sorted(content.topics.items())}
        self.content = content.but(topics={name: topic for name, topic in topics.items() if topic.sections})
        self.built |= {name: _page(name, one, self.places) for name, one in topics.items() if one.statements}
        self.pages = {page.id: page for page in self._with_edits(content.edits)}
        self.sections = [(page, section) for page in self.pages.values() for section in page.sections]
        self.index = made[0] if made else Index.of(self.sections)
        self.links = made[1] if made else links_of(list(self.pages.values()), self.sections, self.index)
        self.outgoing, self.incoming = defaultdict[str, list[Link]](list), defaultdict[str, list[Link]](list)
        for link in self.links:
            self.outgoing[link.start].append(link)
            self.incoming[link.end].append(link)

    def named(self, ref: str) -> list[Page]:
        """By an id, a document's path, a title, or the end of a path."""
        if ref in self.pages:
            return [self.pages[ref]]
        name, firsts = name_of(ref), {page.key: page for page in reversed(self.pages.values()) if page.key}
        return (
            [page for page in firsts.values() if page.source == ref]
            or [page for page in self.pages.values() if name_of(page.title) == name]
            or [page for page in firsts.values() if page.source.endswith(f"/{ref}")]
        )

    @property
    def edges(self) -> list[Link]:
        """One for each page that another leads to."""
        return list({link[:2]: link for link in self.links if link.start != link.end}.values())

    def _with_edits(self, edits: Mapping[str, Edit]) -> Iterator[Page]:
        for name in (*self.built, *sorted(edits.keys() - self.built.keys())):
            yield _edited(edits[name], self.built.get(name)) if name in edits else self.built[name]


def _edited(edit: Edit, built: Page | None) -> Page:
    """A section that the edit left alone keeps its place in the file."""
    if built is None:
        return edit.page.model_copy(update={"edited": None if edit.page.kind == "written" else "gone"})
    same = {section.text: section for section in built.sections}
    sections = [
        section._replace(line=old.line, pdf_page=old.pdf_page) if (old := same.get(section.text)) else section
        for section in edit.page.sections
    ]
    state = "current" if edit.base == built.revision else "changed"
    return edit.page.model_copy(update={"sections": sections, "edited": state})


def _standing(topic: Topic, places: Places) -> Topic:
    statements = [
        statement
        for statement in topic.statements
        if all(at in places and stamp_of(places[at][1]) == stamp for at, stamp in statement.cites.items())
    ]
    facts = {
        "sections": [at for at in topic.sections if at in places],
        "statements": statements,
        "written_from": topic.written_from if statements == topic.statements else "",
    }
    return topic.model_copy(update=facts)


def _page(name: str, topic: Topic, places: Places) -> Page:
    def plain(words: str) -> str:
        """The only links are those that we make of citations."""
        return re.sub(r"[\\\[\]<]|^[#>~]|`(?=``)", r"\\\g<0>", words)

    def citation(at: str) -> str:
        page, section = places[at]
        label = " › ".join(dict.fromkeys(filter(None, (page.title, section.heading))))
        return f"[[{at}|{re.sub(r'[][]', '', label)}]]"

    lines = [f"{plain(one.text)} ({'; '.join(map(citation, one.cites))})" for one in topic.statements]
    sources = sorted({places[at][0].source for one in topic.statements for at in one.cites})
    blank = Page(id=name, title=topic.title, kind="topic", source=", ".join(sources), sections=[])
    return rewritten(blank, "\n\n".join([f"# {plain(topic.title)}", *lines]))
