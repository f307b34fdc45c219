"""What a wiki holds. None of it is changed in place: a process shares it between requests."""

import re
from typing import Literal, NamedTuple

from pydantic import Field

from agent_recall.kernel.documents.converter import Format
from agent_recall.kernel.ids import digest
from agent_recall.kernel.schema import Schema

Kind = Literal["document", "topic", "written"]
#: Of an edited page: its source is as it was then, has changed since, or has gone.
Edited = Literal["current", "changed", "gone"]
LinkKind = Literal["link", "part", "citation", "mention"]
_HEADING = re.compile(r"\A(?: {0,3}#{1,6}(?:[ \t].*)?$|(?:.+\n)+? {0,3}(?:=+|-+)[ \t]*$)", re.MULTILINE)


class Section(NamedTuple):
    anchor: str
    heading: str
    #: 0 where it has no heading of its own, and goes on under the last.
    level: int
    #: Markdown, from its heading's line on.
    text: str
    #: The addresses of its links as written, each `[[wiki link]]` in its brackets.
    refs: tuple[str, ...] = ()
    line: int | None = None
    pdf_page: int | None = None

    @property
    def body(self) -> str:
        return _HEADING.sub("", self.text, count=1).lstrip("\n") if self.level else self.text


class Page(Schema):
    id: str
    title: str
    kind: Kind = "document"
    #: Its document's key and path.
    key: str = ""
    source: str = ""
    sections: list[Section]
    #: The addresses of links that are defined apart from their use, by label.
    references: dict[str, str] = Field(default_factory=dict)
    edited: Edited | None = None

    @property
    def markdown(self) -> str:
        return "\n\n".join(section.text for section in self.sections)

    @property
    def revision(self) -> str:
        return digest(self.title, self.markdown)[:16]


class Source(Schema):
    key: str
    root: str
    path: str
    hash: str
    format: Format
    note: str
    size: int
    pages: list[Page]


class Edit(Schema):
    page: Page
    #: The revision of the built page that it stands in for.
    base: str
    at: str


class Statement(Schema):
    text: str
    #: By `page#anchor`, a digest of each section as the model read it.
    cites: dict[str, str]


class Topic(Schema):
    title: str
    #: Each as `page#anchor`.
    sections: list[str]
    #: A digest of those when it was last written.
    written_from: str = ""
    statements: list[Statement] = Field(default_factory=list)


class Content(Schema):
    sources: dict[str, Source] = Field(default_factory=dict)
    #: These two by their page's id.
    edits: dict[str, Edit] = Field(default_factory=dict)
    topics: dict[str, Topic] = Field(default_factory=dict)
    #: A digest of the outline from which topics were last chosen.
    planned_from: str = ""
    #: Of the last import: each path with its cause.
    skipped: list[tuple[str, str]] = Field(default_factory=list)

    def but(self, **changes: object) -> "Content":
        return self.model_copy(update=changes)


class Link(NamedTuple):
    start: str
    end: str
    anchor: str
    kind: LinkKind
    ref: str = ""


def page_id(*parts: str) -> str:
    return digest(*parts)[:12]
