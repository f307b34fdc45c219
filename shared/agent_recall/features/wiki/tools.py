from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from agent_recall.features.faces.tools import ToolCall, ToolSet
from agent_recall.features.wiki.models import REFERENCE, CitedSection, Neighbour, Query, Ref, Words
from agent_recall.features.wiki.service import WikiService
from agent_recall.kernel.errors import NotFound
from agent_recall.kernel.schema import Id, Schema

tools = ToolSet()
_LONGEST_READ, _NEAREST, _MOST_LINKS = 10_000, 15, 200


class Sought(Schema):
    query: Words
    wiki: Id | None = None
    limit: Annotated[int, Field(ge=1, le=20)] = 5


class WhichPage(Schema):
    page: Ref
    wiki: Id | None = None


class WhichSection(WhichPage):
    section: Ref | None = None


class Reference(Schema):
    notice: str = REFERENCE


class Match(Schema):
    wiki: str
    page: str
    section: str
    title: str
    source: str
    citation: str
    snippet: str


class Matches(Reference):
    results: list[Match]


class Neighbours(Reference):
    title: str
    links: list[str]
    backlinks: list[str]


class Passage(Schema):
    citation: str
    text: str


class Reading(Neighbours):
    sections: list[Passage]
    #: The section at which to go on.
    next: str | None


def _listed(neighbours: Sequence[Neighbour], most: int) -> list[str]:
    lines = [f"{one.id} {one.title}" + f" ({one.by})" * (one.by != "link") for one in neighbours[:most]]
    return lines + [f"and {len(neighbours) - most} more"] * (len(neighbours) > most)


def _fitting(sections: Sequence[CitedSection]) -> int:
    size = 0
    for count, section in enumerate(sections):
        if (size := size + len(section.text) + len(section.citation)) > _LONGEST_READ and count:
            return count
    return len(sections)


@tools.add("agent", "reads")
def wiki_search(sought: Sought, call: ToolCall) -> Matches:
    """Search the project's documents (designs, guides, runbooks) by keywords. Gives cited sections."""
    hits = call.services[WikiService].search(call.scope, Query(**dict(sought), project=call.project))
    return Matches(
        results=[
            Match(**dict(hit) | {"wiki": hit.wiki_id, "page": hit.id, "section": hit.anchor}) for hit in hits
        ]
    )


@tools.add("agent", "reads")
def wiki_read(asked: WhichSection, call: ToolCall) -> Reading:
    """Read a wiki page by id, title or path, with its links. To go on, pass `next` as the section."""
    page = call.services[WikiService].page(call.scope, asked.wiki, asked.page, call.project)
    starts = (at for at, one in enumerate(page.sections) if asked.section in (None, one.anchor, one.heading))
    if (start := next(starts, None)) is None:
        raise NotFound(
            f"There is no such section. Use one of: {', '.join(s.anchor for s in page.sections[:50])}."
        )
    count = _fitting(rest := page.sections[start:])
    return Reading(
        title=page.title,
        sections=[Passage(citation=one.citation, text=one.text) for one in rest[:count]],
        next=rest[count].anchor if rest[count:] else None,
        links=_listed(page.links, _NEAREST),
        backlinks=_listed(page.backlinks, _NEAREST),
    )


@tools.add("full", "reads")
def wiki_links(asked: WhichPage, call: ToolCall) -> Neighbours:
    """List the pages that a wiki page leads to, and those that lead to it. A mention is a guess by title."""
    page = call.services[WikiService].page(call.scope, asked.wiki, asked.page, call.project)
    return Neighbours(
        title=page.title,
        links=_listed(page.links, _MOST_LINKS),
        backlinks=_listed(page.backlinks, _MOST_LINKS),
    )
