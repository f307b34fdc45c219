"""The graph, and the parts of a memory's page that tell of its relatives and its sources."""

from collections.abc import Mapping

from fastapi import APIRouter, Response

from agent_recall.features.faces.page import Page, SignedIn, link
from agent_recall.features.faces.parts import Link, Section
from agent_recall.features.faces.words import msg
from agent_recall.features.memories.pages import TYPES, render
from agent_recall.features.projects.pages import choices
from agent_recall.features.relations.graph import Graph, GraphQuery, GraphService, Node
from agent_recall.features.relations.verifying import Verifier

router = APIRouter()
#: Each has a shape as well as a colour, as an outline around the origin.
_KINDS = {
    "memory": (msg("Memory"), "M1 0A1 1 0 1 1-1 0A1 1 0 1 1 1 0"),
    "project": (msg("Project"), "M-.9-.9h1.8v1.8h-1.8z"),
    "tag": (msg("Tag"), "M0-1.2 1.2 0 0 1.2-1.2 0z"),
    "session": (msg("Session"), "M0-1.1 1.15.9h-2.3z"),
    "type": (msg("Type"), "M-.4-1.1h.8v.7h.7v.8h-.7v.7h-.8v-.7h-.7v-.8h.7z"),
    "file": (msg("File"), "M0 1.1 1.15-.9h-2.3z"),
}
#: Between two memories: as each of them would say it.
_LINKS = {
    "supersedes": (msg("Supersedes"), msg("Superseded by")),
    "superseded_by": (msg("Superseded by"), msg("Supersedes")),
    "contradicts": (msg("Contradicts"), msg("Contradicts")),
}
_FILTERS = {"project": "project", "tag": "tags", "type": "type"}
_USUAL, _LIMITS, _RELATED = 500, (200, 500, 2000, 5000), 6


def _address(node: Node) -> str:
    if node.kind == "memory":
        return f"/memories/{node.id.removeprefix('mem:')}"
    if node.kind == "session":
        return link("/timeline", session=node.name)
    return link("/memories", **{_FILTERS[node.kind]: node.name}) if node.kind in _FILTERS else ""


def _packed(page: Page, *graphs: Graph) -> Mapping[str, object]:
    """For graph.js. An edge names its nodes by their places, which makes it a tenth as long."""
    nodes = {node.id: node for graph in graphs for node in graph.nodes}
    places = {name: place for place, name in enumerate(nodes)}
    edges: dict[frozenset[str], list[object]] = {}
    for edge in (edge for graph in graphs for edge in graph.edges):
        words = map(page.words.known, _LINKS.get(edge.relation, ()))
        edges[frozenset((edge.source, edge.to))] = [places[edge.source], places[edge.to], *words]
    return {
        "nodes": [
            [n.id, n.kind, page.words.known(TYPES[n.name]) if n.kind == "type" else n.name, _address(n)]
            for n in nodes.values()
        ],
        "edges": list(edges.values()),
    }


@router.get("/graph")
def graph(page: SignedIn) -> Response:
    query = page.read(GraphQuery, limit=page.get("limit") or _USUAL)
    graphs = [found := page[GraphService].query(page.scope, query)]
    if (chosen := page.get("node")) and all(node.id != chosen for node in found.nodes):
        graphs.append(page[GraphService].query(page.scope, page.read(GraphQuery, q=chosen, limit=50)))
    return page.render(
        "relations/graph.html",
        graph=_packed(page, *graphs),
        is_cut=found.truncated,
        kinds=_KINDS,
        limit=str(query.limit),
        limits={str(limit): page.formats.number(limit) for limit in _LIMITS},
        projects=choices(page),
    )


@router.get("/graph/related")
def related(page: SignedIn) -> Response:
    found = page[GraphService].related(page.scope, page.get("memory")).related
    shares = {name: labels[0] for name, labels in (_KINDS | _LINKS).items()}
    return render(page, "relations/related.html", related=found[:_RELATED], shares=shares, links=_LINKS)


@router.get("/graph/sources")
def sources(page: SignedIn) -> Response:
    return render(page, "relations/sources.html", found=page[Verifier].verify(page.scope, page.get("memory")))


_ICON = (
    "M6 4a2 2 0 1 0 0 4 2 2 0 0 0 0-4zM18 7a2 2 0 1 0 0 4 2 2 0 0 0 0-4zM9 16a2 2 0 1 0 0 4 2 2 0 0 0 0-4z"
    "M8 6.5l8 2M6.5 8l2 8M10.5 16.5l6-6"
)
section = Section(__package__, router, menu=[Link("/graph", msg("Graph"), _ICON, "g")])
