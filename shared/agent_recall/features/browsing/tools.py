from typing import Annotated

from pydantic import Field

from agent_recall.features.browsing import images
from agent_recall.features.browsing.code import CodeHistory, Commit, Touch
from agent_recall.features.faces.tools import NoArguments, ToolCall, ToolSet
from agent_recall.features.history.search import HistorySearch
from agent_recall.features.history.service import HistoryService
from agent_recall.features.memories.fields import ProjectName
from agent_recall.features.memories.models import (
    MemoryList,
    Paging,
    SessionList,
    SessionTimeline,
    VersionList,
)
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.sessions import SessionService
from agent_recall.features.memories.tools import Target, listed
from agent_recall.features.recall.models import Query
from agent_recall.features.recall.tools import Hits, Question, Search, SlimList, memory_recall, slim
from agent_recall.kernel.schema import Name, Redacted, Schema, Stamp, text

tools = ToolSet()


class Within(Schema):
    project: ProjectName = None


class Topic(Within):
    query: Query | None = None


class Recent(Within, Paging):
    pass


class OfSession(Schema):
    session_id: Name
    offset: Annotated[int, Field(ge=0, le=10_000_000)] = 0


class Period(Recent):
    session_id: Name | None = None
    created_after: Stamp | None = None
    created_before: Stamp | None = None


class OfFile(Within):
    path: Annotated[str, text(4096), Redacted]


class OfCommit(Within):
    sha: Name


class FileHistory(SlimList):
    calls: list[Touch]


class Commits(SlimList):
    commits: list[Commit]


class Images(Hits):
    images: list[images.Image]


@tools.add("standard", "reads")
def memory_versions(target: Target, call: ToolCall) -> VersionList:
    """Read every version of a memory, oldest first, by the id of any of them."""
    return VersionList(versions=call.services[MemoryService].versions(call.scope, target.id))


@tools.add("standard", "reads")
def memory_sessions(_: NoArguments, call: ToolCall) -> SessionList:
    """List the 200 latest sessions that have memories or captured events."""
    return SessionList(sessions=call.services[SessionService].latest(call.scope))


@tools.add("standard", "reads")
def memory_session_timeline(asked: OfSession, call: ToolCall) -> SessionTimeline:
    """Read 500 of a session's events and memories, oldest first."""
    return _timeline(call, asked.session_id, asked.offset, 500)


def _timeline(call: ToolCall, session_id: str, offset: int, limit: int) -> SessionTimeline:
    told = call.services[SessionService].timeline(call.scope, session_id, offset, limit)
    told.memories = [memory for memory in told.memories if memory.review != "pending"]
    return told


@tools.add("full", "reads")
def memory_timeline(period: Period, call: ToolCall) -> MemoryList:
    """List what was remembered in a period, newest first, or in one session, oldest first."""
    if period.session_id:
        return _timeline(call, period.session_id, period.offset, period.limit)
    return MemoryList(memories=listed(call, period))


@tools.add("full", "reads")
def memory_patterns(topic: Topic, call: ToolCall) -> Hits:
    """Search the recurring ways in which things are done here, or list them."""
    if topic.query:
        return memory_recall(Search(query=topic.query, project=topic.project, type=["pattern"]), call)
    return Hits(memories=slim(listed(call, topic, type=["pattern"]), call), notice=None)


@tools.add("full", "reads")
def memory_insight_list(recent: Recent, call: ToolCall) -> SlimList:
    """List the newest lessons and patterns."""
    return SlimList(memories=slim(listed(call, recent, type=["lesson", "pattern"]), call))


@tools.add("full", "reads")
def memory_vision_search(question: Question, call: ToolCall) -> Images:
    """Search the memories tagged `vision`, and the images of past sessions by the words around them."""
    hits = memory_recall(Search(query=question.query, limit=question.limit, tags=["vision"]), call)
    search, history = call.services[HistorySearch], call.services[HistoryService]
    found = images.find(search, history, call.scope, call.project, question.query, question.limit)
    return Images(**dict(hits), images=found)


@tools.add("full", "reads")
def memory_file_history(asked: OfFile, call: ToolCall) -> FileHistory:
    """Before you change a file: its summary, the memories that name it, and when sessions touched it."""
    memories, calls = call.services[CodeHistory].of_file(
        call.scope, asked.project or call.project, asked.path
    )
    return FileHistory(memories=slim(memories, call), calls=calls)


@tools.add("full", "reads")
def memory_commits(topic: Topic, call: ToolCall) -> Commits:
    """Search the memories tagged `commit`, and the git commits that captured sessions made."""
    memories, made = call.services[CodeHistory].commits(
        call.scope, topic.project or call.project, topic.query
    )
    return Commits(memories=slim(memories, call), commits=made)


@tools.add("full", "reads")
def memory_commit_lookup(asked: OfCommit, call: ToolCall) -> Commits:
    """Find the session that made a commit, and the memories that name it or were saved on it."""
    memories, made = call.services[CodeHistory].of_commit(
        call.scope, asked.project or call.project, asked.sha
    )
    return Commits(memories=slim(memories, call), commits=made)
