"""A day's digest of the latest lessons, patterns and bugs. It takes no model."""

from collections import Counter
from functools import partial
from itertools import islice, takewhile

from agent_recall.features.memories.derivations import Derivations, quoted
from agent_recall.features.memories.models import REFLECTION, Memory, SavedMemory
from agent_recall.features.memories.rows import PERSONAL
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.store import Change, MemoryStore
from agent_recall.features.projects.service import ProjectService
from agent_recall.features.upkeep.models import Reflecting
from agent_recall.kernel.clock import DAY, Clock
from agent_recall.kernel.ids import derived_id
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import ConditionFailed, until_settled

_TYPES = ("lesson", "pattern", "bug")
_SCANNED, _LINES, _KEPT_SECONDS = 10_000, 30, 30 * DAY


class Reflector:
    def __init__(
        self,
        store: MemoryStore,
        memories: MemoryService,
        derivations: Derivations,
        projects: ProjectService,
        clock: Clock,
    ) -> None:
        self._store = store
        self._memories = memories
        self._derivations = derivations
        self._projects = projects
        self._clock = clock

    def reflect(self, scope: Scope, request: Reflecting) -> SavedMemory:
        """There is one for a project and a day in UTC. A second call brings it up to date."""
        scope.require("write")
        name = request.project or (
            scope.workspace.name if scope.workspace and scope.workspace.folder else None
        )
        project = self._projects.ensure(scope, name) if name else None
        reach = project.ids if project else self._projects.for_agents(scope, PERSONAL)
        home = project.id if project else None
        memory, is_old = until_settled(partial(self._write, scope.user_id, home, reach, request.days))
        return SavedMemory(memory=self._memories.present(scope, [memory])[0], deduped=is_old)

    def _write(self, owner: str, home: str | None, reach: list[str] | None, days: int) -> tuple[Memory, bool]:
        now, since = self._clock.stamp(), self._clock.stamp(-days * DAY)
        newest = islice(self._store.newest(owner, ["memory"], reach), _SCANNED)
        listed = (m for m in takewhile(lambda m: m.created_at >= since, newest) if m.type in _TYPES)
        # A line could not carry the mark of what came from a tool.
        found = [m for m in listed if m.origin != "summary" and m.said_by != "tool" and m.holds(now)]
        sources = self._store.latest(owner, (memory.chain_id for memory in found[:_LINES]))
        counts = Counter[str](memory.type for memory in found)
        tally = ", ".join(f"{counts[kind]} {kind}{'s' * (counts[kind] != 1)}" for kind in _TYPES)
        heading = f"Reflection on the {days} day{'s' * (days > 1)} to {now[:10]}: {tally}."
        content = "\n".join([heading, *(f"- {memory.type}: {quoted(memory)}" for memory in sources)])
        chain_id = derived_id("reflection", home, now[:10])
        head = self._store.head(owner, chain_id)
        if head.memory and (head.memory.content == content or head.memory.version > 1):
            return head.memory, True
        reflection = Memory(
            id=chain_id,
            chain_id=chain_id,
            content=content,
            origin="summary",
            type="pattern",
            tags=[REFLECTION],
            project_id=home,
            expires_at=self._clock.stamp(_KEPT_SECONDS),
            created_at=now,
            updated_at=now,
        )
        self._derivations.note(owner, reflection, sources)
        self._store.commit(owner, [Change(head, reflection)])
        if not self._derivations.note(owner, reflection, sources):
            raise ConditionFailed
        return reflection, head.memory is not None
