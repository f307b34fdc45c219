"""Memories and observations, by the agent session that they came from."""

from itertools import islice

from agent_recall.features.memories import rows
from agent_recall.features.memories.models import Memory, Session, SessionTimeline
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.store import MemoryStore
from agent_recall.features.projects.service import ProjectService
from agent_recall.kernel.errors import NotFound
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import Item, Table


class SessionService:
    def __init__(
        self,
        table: Table,
        store: MemoryStore,
        memories: MemoryService,
        projects: ProjectService,
    ) -> None:
        self._table = table
        self._store = store
        self._memories = memories
        self._projects = projects

    def latest(self, scope: Scope, text: str = "", limit: int = 200) -> list[Session]:
        """The latest whose id or project holds the text."""
        headers = self._table.query(f"SESSIONS#{scope.user_id}", index="gsi1", descending=True)
        names = {old: project.name for project in self._projects.search(scope) for old in project.ids}
        reach = self._projects.in_reach(scope, rows.PERSONAL)
        sessions = (_session(header, names) for header in headers if _is_within(header, reach))
        needle = text.casefold()
        found = (
            s for s in sessions if any(needle in part.casefold() for part in (s.session_id, *s.projects))
        )
        return list(islice(found, limit))

    def timeline(self, scope: Scope, session_id: str, offset: int = 0, limit: int = 500) -> SessionTimeline:
        header = self._header(scope, session_id)
        projects = self._projects.by_ids(scope, header.data["projects"])
        members = islice(
            self._store.of_session(scope.user_id, session_id, newest_first=False, skip=offset), limit
        )
        return SessionTimeline(
            session=_session(header, {old: project.name for old, project in projects.items()}),
            memories=self._memories.present(scope, members),
        )

    def opening(self, scope: Scope, session_id: str) -> Memory | None:
        """Its first prompt, or else the first thing that is stored of it."""
        pointers = self._table.query(rows.session_key(scope.user_id, session_id).pk, prefix="MEM#", limit=3)
        first = self._store.latest(scope.user_id, (item.data["chain"] for item in pointers))
        return min(first, key=lambda memory: memory.said_by != "user", default=None)

    def members(self, scope: Scope, session_id: str, client: str | None = None) -> list[Memory]:
        """With a client, without what another client stored under the same id."""
        found = self._store.of_session(scope.user_id, session_id, newest_first=False)
        return [memory for memory in found if client is None or memory.client in (client, None)]

    def _header(self, scope: Scope, session_id: str) -> Item:
        header = self._table.get(rows.session_key(scope.user_id, session_id))
        if header is None or not all(self._projects.admits(scope, name) for name in _homes(header)):
            raise NotFound("You have no session with this id.")
        return header


def _homes(header: Item) -> list[str]:
    return list(header.data["projects"] or [rows.PERSONAL])


def _is_within(header: Item, reach: list[str] | None) -> bool:
    return reach is None or set(_homes(header)) <= set(reach)


def _session(header: Item, names: dict[str, str]) -> Session:
    data = header.data
    return Session(
        session_id=data["id"],
        memory_count=data["count"],
        first_at=data["times"][0],
        last_at=data["times"][1],
        projects=list(
            dict.fromkeys(names[project_id] for project_id in data["projects"] if project_id in names)
        ),
    )
