from typing import Annotated, Self

from pydantic import Field, model_validator

from agent_recall.features.faces.tools import ToolCall, ToolSet
from agent_recall.features.memories.fields import ProjectName, Tag
from agent_recall.features.memories.models import Memory, MemoryChange, OneMemory, Paging
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.tools import Target, listed
from agent_recall.features.recall.models import Query
from agent_recall.features.recall.tools import Slim, SlimList, cautioned, slim
from agent_recall.features.relations.graph import Graph, GraphQuery, GraphService
from agent_recall.features.relations.verifying import Verifier
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.errors import Invalid, NotFound
from agent_recall.kernel.redaction import redact
from agent_recall.kernel.schema import Schema

tools = ToolSet()


class Neighbourhood(Schema):
    query: Query
    limit: Annotated[int, Field(ge=1, le=500)] = 50
    project: ProjectName = None


class Facet(Schema):
    dimension: Tag
    value: Tag

    @property
    def tag(self) -> str:
        return f"{self.dimension}:{self.value}"

    @model_validator(mode="after")
    def _is_a_tag(self) -> Self:
        if len(self.tag) > 48 or "," in self.tag or redact(self.tag) != self.tag:
            raise ValueError("dimension and value take 47 characters together, with no comma and no secret")
        return self


class Tagging(Facet, Target):
    pass


class FacetQuery(Paging, Facet):
    project: ProjectName = None


class SlimRelative(Slim):
    score: int
    shares: list[str]


class SlimRelatives(Schema):
    related: list[SlimRelative]


@tools.add("full", "reads")
def memory_graph_query(asked: Neighbourhood, call: ToolCall) -> Graph:
    """Find the memories, projects, tags, sessions, types and files whose names hold a text, with their
    neighbours and the edges between them."""
    query = GraphQuery(q=asked.query, limit=asked.limit, project=asked.project or call.project)
    return call.services[GraphService].query(call.scope, query)


@tools.add("full", "reads")
def memory_relations(target: Target, call: ToolCall) -> SlimRelatives:
    """List the 20 memories that have most in common with one, and what that is."""
    related = call.services[GraphService].related(call.scope, target.id).related
    return SlimRelatives.model_validate({"related": [cautioned(memory, call) for memory in related]})


@tools.add("full", "adds")
def memory_facet_tag(tagging: Tagging, call: ToolCall) -> OneMemory:
    """Tag a memory with dimension:value, such as team:payments, as a new version."""

    def tagged(latest: Memory) -> MemoryChange | None:
        if tagging.tag.casefold() in map(str.casefold, latest.tags):
            return None
        if len(latest.tags) >= 16:
            raise Invalid("This memory has 16 tags already. Remove one with memory_update.")
        return MemoryChange(tags=[*latest.tags, tagging.tag])

    return OneMemory(memory=call.services[MemoryService].revise(call.scope, tagging.id, tagged))


@tools.add("full", "reads")
def memory_facet_query(query: FacetQuery, call: ToolCall) -> SlimList:
    """List the memories that are tagged dimension:value."""
    return SlimList(memories=slim(listed(call, query, tags=[query.tag]), call))


@tools.add("full", "reads")
def memory_verify(target: Target, call: ToolCall) -> str:
    """Before you rely on a memory: whether it is the latest and still holds, and whether the words that it
    came from are still there."""
    try:
        return call.services[Verifier].verify(call.scope, target.id).text(call.services[Clock].seconds())
    except NotFound:
        return "exists: false"
