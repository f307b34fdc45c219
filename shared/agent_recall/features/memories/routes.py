from typing import Annotated

from fastapi import APIRouter, Query, Response

from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.memories.erasing import Eraser
from agent_recall.features.memories.git import GitService, Report, TrackedList
from agent_recall.features.memories.models import (
    Export,
    ImportRequest,
    ImportResult,
    ListRequest,
    MemoryChange,
    MemoryDraft,
    MemoryList,
    OneMemory,
    SavedMemory,
    SessionList,
    SessionTimeline,
    StatsReply,
    VersionList,
)
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.sessions import SessionService
from agent_recall.features.memories.transfer import TransferService
from agent_recall.features.projects.models import ProjectNames
from agent_recall.features.projects.routes import Projects
from agent_recall.kernel.schema import Cursor, Name
from agent_recall.kernel.wire import RECEIPT_HEADER

router = APIRouter(tags=["memories"])
Memories = Annotated[MemoryService, provide(MemoryService)]
Sessions = Annotated[SessionService, provide(SessionService)]
Transfer = Annotated[TransferService, provide(TransferService)]
Git = Annotated[GitService, provide(GitService)]
Erasing = Annotated[Eraser, provide(Eraser)]


@router.post("/api/memories", status_code=201)
def save_memory(
    draft: MemoryDraft, scope: CallerScope, memories: Memories, response: Response
) -> SavedMemory:
    """Save a memory. A duplicate answers 200 with the existing one."""
    saved = memories.save(scope, draft)
    if saved.deduped:
        response.status_code = 200
    return saved


@router.get("/api/memories")
def list_memories(
    request: Annotated[ListRequest, Query()], scope: CallerScope, memories: Memories
) -> MemoryList:
    """Newest first. Observations are left out unless `origin=hook` or a `sessionId` asks for them."""
    return MemoryList(memories=memories.page(scope, request))


@router.get("/api/memories/stats")
def memory_stats(scope: CallerScope, memories: Memories) -> StatsReply:
    return StatsReply(stats=memories.stats(scope))


@router.get("/api/memories/projects")
def memory_projects(scope: CallerScope, projects: Projects, q: str = "") -> ProjectNames:
    """The names alone. `/api/projects` has the rest."""
    return ProjectNames(projects=[project.name for project in projects.search(scope, q)])


@router.get("/api/memories/export")
def export_memories(scope: CallerScope, transfer: Transfer, cursor: Cursor | None = None) -> Export:
    """All at once; or in pages, with an empty `cursor` first and then each reply's `next`."""
    return transfer.export(scope, cursor)


@router.post("/api/memories/import")
def import_memories(request: ImportRequest, scope: CallerScope, transfer: Transfer) -> ImportResult:
    """Takes an export as it is. If a row is invalid, nothing is imported."""
    return transfer.take_in(scope, request)


@router.get("/api/memories/tracked")
def tracked_memories(project: Name, scope: CallerScope, git: Git) -> TrackedList:
    """What a device is to check against its work tree."""
    return TrackedList(memories=git.tracked(scope, project))


@router.post("/api/memories/tracked", status_code=204)
def report_tracked(report: Report, scope: CallerScope, git: Git) -> None:
    git.take(scope, report.checked)


@router.get("/api/memories/{memory_id}")
def get_memory(memory_id: str, scope: CallerScope, memories: Memories) -> OneMemory:
    return OneMemory(memory=memories.get(scope, memory_id))


@router.patch("/api/memories/{memory_id}")
def update_memory(memory_id: str, change: MemoryChange, scope: CallerScope, memories: Memories) -> OneMemory:
    """Make a new version, with a new id. An outdated id answers 409."""
    return OneMemory(memory=memories.update(scope, memory_id, change))


@router.delete("/api/memories/{memory_id}", status_code=204)
def forget_memory(memory_id: str, scope: CallerScope, eraser: Erasing, response: Response) -> None:
    """Remove all versions, and what was derived from them. A header names the receipt."""
    response.headers[RECEIPT_HEADER] = eraser.memory(scope, memory_id).id


@router.get("/api/memories/{memory_id}/versions")
def list_versions(memory_id: str, scope: CallerScope, memories: Memories) -> VersionList:
    return VersionList(versions=memories.versions(scope, memory_id))


@router.get("/api/sessions")
def list_sessions(scope: CallerScope, sessions: Sessions, q: str = "") -> SessionList:
    return SessionList(sessions=sessions.latest(scope, q))


@router.get("/api/sessions/{session_id:path}")
def get_session(session_id: str, scope: CallerScope, sessions: Sessions) -> SessionTimeline:
    return sessions.timeline(scope, session_id)


@router.delete("/api/sessions/{session_id:path}", status_code=204)
def forget_session(session_id: str, scope: CallerScope, eraser: Erasing, response: Response) -> None:
    """Remove a session's observations, transcript and summary, and what was saved or distilled in it."""
    response.headers[RECEIPT_HEADER] = eraser.session(scope, session_id).id


@router.delete("/api/projects/{project:path}", status_code=204, tags=["projects"])
def remove_project(project: str, scope: CallerScope, memories: Memories) -> None:
    """Remove a project that has no memories."""
    memories.remove_project(scope, project)
