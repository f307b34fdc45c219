from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from agent_recall.features.faces.tools import ToolCall, ToolSet
from agent_recall.features.memories.fields import AsOf, ProjectName
from agent_recall.features.memories.models import Memory, MemoryFilter, Narrowing
from agent_recall.features.recall.context import ContextService
from agent_recall.features.recall.models import (
    Context,
    ContextRequest,
    Limit,
    Query,
    Recalled,
    RecallRequest,
    Scores,
    TokenBudget,
)
from agent_recall.features.recall.service import RecallService
from agent_recall.kernel.schema import Schema

tools = ToolSet()


class Question(Schema):
    query: Query
    limit: Limit = 10


class Search(Narrowing, Question):
    as_of: AsOf = None


class SmartSearch(Search):
    rerank: bool | None = None


class Task(Schema):
    query: Query
    token_budget: TokenBudget = 2000
    project: ProjectName = None
    conversation: Annotated[bool, Field(description="Also raw turns.")] = False


class Slim(Schema):
    """An agent pays for every field in tokens."""

    id: str
    content: str
    type: str
    tags: list[str]
    project: str | None
    session_id: str | None
    origin: str
    created_at: str
    caution: Annotated[str | None, Field(exclude_if=lambda caution: caution is None)] = None


class ScoredSlim(Slim):
    score: float
    scores: Scores


class SlimList(Schema):
    memories: list[Slim]


class Hits(SlimList):
    notice: str | None


class ScoredHits(Schema):
    memories: list[ScoredSlim]
    strategy: str
    reranked: bool
    notice: str | None


class SlimContext(Hits):
    context: str


def cautioned(memory: Memory, call: ToolCall) -> dict[str, object]:
    branch = call.scope.checkout.branch if call.scope.checkout else None
    return dict(memory) | {"caution": "; ".join(memory.cautions(branch)) or None}


def slim(memories: Sequence[Memory], call: ToolCall) -> list[Slim]:
    return [Slim.model_validate(cautioned(memory, call)) for memory in memories]


def _slimmed(reply: Recalled | Context, call: ToolCall) -> dict[str, object]:
    return dict(reply) | {"memories": [cautioned(memory, call) for memory in reply.memories]}


def _recall(search: Search, call: ToolCall, rerank: bool | None = None) -> Recalled:
    wanted = MemoryFilter.model_validate(dict(search) | {"project": search.project or call.project})
    request = RecallRequest(query=search.query, limit=search.limit, filter=wanted, rerank=rerank)
    return call.services[RecallService].recall(call.scope, request)


@tools.add("core", "reads")
def memory_recall(search: Search, call: ToolCall) -> Hits:
    """Search what earlier sessions decided and learnt. Use it before a task, on an error, and before
    asking the user something they may have said. Takes plain words, identifiers, paths or error text."""
    return Hits.model_validate(_slimmed(_recall(search, call), call))


@tools.add("core", "reads")
def memory_smart_search(search: SmartSearch, call: ToolCall) -> ScoredHits:
    """Search as memory_recall does, with scores that show how well each hit matches.
    rerank is slower and may order better."""
    return ScoredHits.model_validate(_slimmed(_recall(search, call, search.rerank), call))


@tools.add("core", "reads")
def memory_lesson_recall(question: Question, call: ToolCall) -> Hits:
    """Search lessons from past mistakes. Use it before a risky step."""
    return memory_recall(Search(query=question.query, limit=question.limit, type=["lesson"]), call)


@tools.add("core", "reads")
def memory_context(task: Task, call: ToolCall) -> SlimContext:
    """Get the memories that bear on a task as one text within a token budget. Empty if none does."""
    request = ContextRequest.model_validate(dict(task) | {"project": task.project or call.project})
    return SlimContext.model_validate(
        _slimmed(call.services[ContextService].on_request(call.scope, request), call)
    )
