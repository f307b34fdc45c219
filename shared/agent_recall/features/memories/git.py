"""Memories follow git.

The server reads no disk: a device tells it what it finds, and it draws conclusions.
"""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from agent_recall.features.memories.models import Memory
from agent_recall.features.memories.store import MemoryStore
from agent_recall.features.projects.service import ProjectService
from agent_recall.kernel.ids import digest
from agent_recall.kernel.schema import Id, Schema
from agent_recall.kernel.scope import FileHash, FilePath, Scope
from agent_recall.ports.table import Table

#: What is left of a score when a memory's files have changed.
STALE_WEIGHT = 0.5
_MOST_TRACKED = 2000


class Tracked(Schema):
    chain_id: str
    files: dict[str, str]
    stale_files: list[str]
    branch: str | None = None
    commit: str | None = None
    unmerged: bool


class TrackedList(Schema):
    memories: list[Tracked]


class Finding(Schema):
    """What a device has found of one memory."""

    chain_id: Id
    #: Each file's hash as it is now. Null if the file is gone.
    files: Annotated[dict[FilePath, FileHash | None], Field(max_length=16)] = Field(default_factory=dict)
    merged: bool = False


Findings = Annotated[list[Finding], Field(max_length=200)]


class Report(Schema):
    checked: Findings


def facts(scope: Scope, project_id: str | None) -> dict[str, Any]:
    """For a memory that is being written. A personal one belongs to no repository."""
    return scope.checkout.model_dump(by_alias=False) if scope.checkout and project_id else {}


def weight(memory: Memory) -> float:
    return STALE_WEIGHT if memory.stale_files else 1


class GitService:
    def __init__(self, table: Table, store: MemoryStore, projects: ProjectService) -> None:
        self._table = table
        self._store = store
        self._projects = projects

    def tracked(self, scope: Scope, project: str) -> list[Tracked]:
        """The memories of a project that name files, or come from an unmerged branch."""
        found, partition = self._projects.find(scope, project), f"TRACKED#{scope.user_id}"
        return [
            Tracked.model_validate(item.data)
            for name in (found.ids if found else ())
            for item in self._table.query(partition, prefix=digest(name), limit=_MOST_TRACKED)
        ]

    def take(self, scope: Scope, findings: Sequence[Finding]) -> None:
        scope.require("write")
        for finding in findings:
            self._store.amend(scope.user_id, finding.chain_id, partial(_concluded, finding))


def _concluded(finding: Finding, memory: Memory) -> dict[str, object]:
    now = {path: finding.files.get(path, known) for path, known in memory.files.items()}
    files = {path: fresh for path, known in memory.files.items() if (fresh := known or now[path]) is not None}
    stale = [
        path
        for path, known in files.items()
        if (now[path] != known if path in finding.files else path in memory.stale_files)
    ]
    fields = {"files": files, "stale_files": stale, "unmerged": memory.unmerged and not finding.merged}
    is_news = any(getattr(memory, name) != value for name, value in fields.items())
    return fields | {"updated_at": memory.updated_at} if is_news else {}
