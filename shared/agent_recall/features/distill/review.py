"""The inbox: what waits for a person's word."""

from agent_recall.features.distill import withdrawing
from agent_recall.features.distill.agenda import Agenda
from agent_recall.features.distill.models import Case, Ruling
from agent_recall.features.distill.reconciling import Reconciler
from agent_recall.features.distill.work import Work
from agent_recall.features.memories.erasing import Eraser
from agent_recall.features.memories.models import Memory
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.store import MemoryStore
from agent_recall.kernel.errors import Conflict
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import Table, until_settled

_READ = 1000


class ReviewService:
    def __init__(
        self,
        table: Table,
        store: MemoryStore,
        memories: MemoryService,
        reconciler: Reconciler,
        agenda: Agenda,
        eraser: Eraser,
    ) -> None:
        self._table = table
        self._store = store
        self._memories = memories
        self._reconciler = reconciler
        self._agenda = agenda
        self._eraser = eraser

    def cases(self, scope: Scope) -> list[Case]:
        """The latest first. An agent may neither read nor settle them."""
        scope.require("all")
        chains = (item.data["chain"] for item in self._table.query(f"INBOX#{scope.user_id}", limit=_READ))
        waiting = self._memories.present(scope, self._store.latest(scope.user_id, chains))
        rivals = self._store.latest(scope.user_id, {m.conflicts_with for m in waiting if m.conflicts_with})
        by_chain, cases = {rival.chain_id: rival for rival in self._memories.present(scope, rivals)}, {}
        for memory in sorted(waiting, key=lambda memory: memory.said_at, reverse=True):
            if memory.review == "pending":
                is_tools = memory.said_by == "tool"
                cases[memory.chain_id, ""] = Case(
                    reason="tool_output" if is_tools else "agent_instruction", memory=memory
                )
            elif (rival := by_chain.get(memory.conflicts_with or "")) and (
                rival.chain_id,
                memory.chain_id,
            ) not in cases:
                cases[memory.chain_id, rival.chain_id] = Case(
                    reason="contradiction", memory=memory, rival=rival
                )
        return list(cases.values())

    def rule(self, scope: Scope, memory_id: str, ruling: Ruling) -> Memory | None:
        """Return the memory as it now is, unless it was rejected."""
        scope.require("all")
        owner, memory = scope.user_id, self._memories.latest(scope, memory_id)
        if memory.id != memory_id and ruling.action == "approve":
            raise Conflict(
                f"This memory has changed. Read its latest version, {memory.id}, and approve that."
            )
        if ruling.action in ("approve", "reject") and memory.review is None:
            raise Conflict("This memory does not wait for approval.")
        if ruling.action == "reject":
            self._eraser.memory(scope, memory.id)
            return None
        if ruling.action == "approve":
            check = self._agenda.adding(owner, Work(kind="check", name=memory.chain_id))
            self._store.amend(
                owner,
                memory.chain_id,
                lambda now: {"review": "approved"} if now.id == memory_id else {},
                *check,
            )
        elif ruling.action == "restore":
            withdrawing.restore(self._store, owner, memory.chain_id)
        elif ruling.action == "confirm":
            self._store.amend(owner, memory.chain_id, _confirmed)
        else:
            self._settle(owner, memory, keeps_both=ruling.action == "keep-both")
        return self._memories.latest(scope, memory.id)

    def _settle(self, owner: str, memory: Memory, *, keeps_both: bool) -> None:
        if (rival := memory.conflicts_with) is None:
            raise Conflict("Nothing contradicts this memory.")

        def supersede() -> None:
            old, new = self._store.head(owner, rival), self._store.head(owner, memory.chain_id)
            if old.memory and new.memory:
                self._reconciler.supersede(owner, old, new)

        if not keeps_both:
            return until_settled(supersede)
        pair = (memory.chain_id, rival)
        for chain_id in pair:
            self._store.amend(
                owner, chain_id, lambda one: {"conflicts_with": None} if one.conflicts_with in pair else {}
            )
        return None


def _confirmed(memory: Memory) -> dict[str, object]:
    """The next check takes its files as they are."""
    return {"files": dict.fromkeys(memory.files, ""), "stale_files": [], "unmerged": False}
