"""The relation graph. It is derived for each request, so it never shows what is forgotten or unshared."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from agent_recall.features.memories.fields import ProjectName
from agent_recall.features.memories.models import ListRequest, Memory, MemoryFilter
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.recall.models import RecallRequest
from agent_recall.features.recall.service import RecallService
from agent_recall.kernel.schema import Redacted, Schema
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.transcripts import headline

#: So many of the newest memories are read. Older ones are reached through a search.
_SCANNED, _SCANNED_FOR_ONE, _RELATED = 10_000, 1000, 20
_RELATIONS = {
    "project": "belongs_to",
    "tag": "has_tag",
    "session": "in_session",
    "type": "is_type",
    "file": "names_file",
}


class GraphQuery(Schema):
    q: Annotated[str, StringConstraints(strip_whitespace=True, max_length=10_000), Redacted] = ""
    limit: Annotated[int, Field(ge=1, le=5000)] = 50
    project: ProjectName = None


class Node(Schema):
    id: str
    kind: Literal["memory", "project", "tag", "session", "type", "file"]
    name: str


class Edge(Schema):
    source: str = Field(serialization_alias="from")
    to: str
    relation: str


class Graph(Schema):
    nodes: list[Node]
    edges: list[Edge]
    #: There are more nodes than the limit.
    truncated: bool


class Relative(Memory):
    #: One point for each thing that they have in common, and three for a direct link.
    score: int
    shares: list[str]


class Relatives(Schema):
    related: list[Relative]


def _hubs(memory: Memory) -> list[tuple[str, str]]:
    named = [("project", memory.project), ("session", memory.session_id), ("type", memory.type)]
    named += [*(("tag", tag.casefold()) for tag in memory.tags), *(("file", path) for path in memory.files)]
    return list(dict.fromkeys((kind, name) for kind, name in named if name))


def _links(memory: Memory) -> list[tuple[str, str]]:
    """To other chains."""
    rivals = [("contradicts", memory.conflicts_with), ("superseded_by", memory.superseded_by)]
    return [*(("supersedes", name) for name in memory.supersedes), *((k, name) for k, name in rivals if name)]


class GraphService:
    def __init__(self, memories: MemoryService, recall: RecallService) -> None:
        self._memories = memories
        self._recall = recall

    def query(self, scope: Scope, query: GraphQuery) -> Graph:
        """The nodes whose names hold the text, with their neighbours."""
        needle, nodes, taken = query.q.casefold(), dict[str, Node](), dict[str, Memory]()
        for memory in self._candidates(scope, query.project, query.q, _SCANNED):
            is_named = needle in memory.content.casefold() or needle in (memory.id, f"mem:{memory.id}")
            hubs = [(k, name) for k, name in _hubs(memory) if is_named or _is_asked(needle, k, name)]
            if hubs:
                taken[memory.chain_id] = memory
                found = [Node(id=f"mem:{memory.id}", kind="memory", name=headline(memory.content, 120))]
                hub_nodes = [Node.model_validate({"id": f"{k}:{n}", "kind": k, "name": n}) for k, n in hubs]
                nodes |= {node.id: node for node in (found + hub_nodes if is_named else hub_nodes + found)}
            if len(nodes) > query.limit:
                break
        shown = dict(islice(nodes.items(), query.limit))
        edges = [
            Edge(source=f"mem:{memory.id}", to=to, relation=relation)
            for memory in taken.values()
            for relation, to in (
                *((_RELATIONS[kind], f"{kind}:{name}") for kind, name in _hubs(memory)),
                *((kind, f"mem:{taken[name].id}") for kind, name in _links(memory) if name in taken),
            )
            if f"mem:{memory.id}" in shown and to in shown
        ]
        self._memories.note_read(scope, (m for m in taken.values() if f"mem:{m.id}" in shown))
        return Graph(nodes=list(shown.values()), edges=edges, truncated=len(nodes) > len(shown))

    def related(self, scope: Scope, memory_id: str) -> Relatives:
        """The closest first, and of those the newest."""
        own = self._memories.get(scope, memory_id)
        hubs, links = set(_hubs(own)), {name: kind for kind, name in _links(own)}
        words = " ".join([*own.tags, *own.files, own.content])[:2000]
        found = list(self._candidates(scope, None, words, _SCANNED_FOR_ONE))
        if own.session_id:
            members = self._memories.matching(scope, ListRequest(session_id=own.session_id))
            found += self._memories.present(scope, islice((m for m in members if m.origin != "hook"), 200))
        linked = (self._memories.own(scope, name) for name in links)
        found += self._memories.present(scope, (m for m in linked if m and m.review != "pending"))
        relatives = []
        for memory in {m.chain_id: m for m in found if m.chain_id != own.chain_id}.values():
            shares = sorted({kind for kind, _ in hubs.intersection(_hubs(memory))})
            link = [links[memory.chain_id]] if memory.chain_id in links else []
            if score := len(shares) + 3 * len(link):
                relatives.append(Relative(**dict(memory) | {"score": score, "shares": link + shares}))
        best = sorted(relatives, key=lambda one: (one.score, one.created_at), reverse=True)[:_RELATED]
        self._memories.note_read(scope, best)
        return Relatives(related=best)

    def _candidates(self, scope: Scope, project: str | None, words: str, most: int) -> Iterator[Memory]:
        listed = self._memories.matching(scope, ListRequest(project=project, include_personal=True))
        newest = islice(listed, most)
        while page := list(islice(newest, 200)):
            yield from self._memories.named(scope, page)
        if words and next(listed, None):
            request = RecallRequest(query=words, limit=50, filter=MemoryFilter(project=project), rerank=False)
            yield from self._recall.recall(scope, request, is_use=False).memories


def _is_asked(needle: str, kind: str, name: str) -> bool:
    return needle in name.casefold() or needle == f"{kind}:{name.casefold()}"
