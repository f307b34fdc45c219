"""Forgets many memories at once, by their ids or by a filter."""

from itertools import islice

from agent_recall.features.access.audit import AuditLog
from agent_recall.features.forgetting.service import Forgetter
from agent_recall.features.memories.models import ListRequest, Memory
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.store import MemoryStore
from agent_recall.features.upkeep.models import BatchForget, BatchForgotten, sample_of
from agent_recall.kernel.errors import Invalid
from agent_recall.kernel.scope import Scope

_COUNTED = 10_000


class Governance:
    def __init__(
        self, store: MemoryStore, memories: MemoryService, forgetter: Forgetter, audit: AuditLog
    ) -> None:
        self._store = store
        self._memories = memories
        self._forgetter = forgetter
        self._audit = audit

    def forget(self, scope: Scope, request: BatchForget, here: str | None = None) -> BatchForgotten:
        """A filter with no project keeps to the personal memories and those `here`, in the agent's folder."""
        scope.require("read" if request.dry_run else "write")
        found = self._matching(scope, request, here)
        matched, is_all = found[:_COUNTED], len(found) <= _COUNTED
        if request.dry_run or not matched:
            return BatchForgotten(
                matched=len(matched), deleted=0, is_complete=is_all, sample=sample_of(matched)
            )
        receipt, deleted = self._forgetter.memories(scope, matched, is_logged=True)
        self._audit.record(
            scope, "memory.batch_forget", receiptId=receipt.id, deleted=deleted, reason=request.reason
        )
        is_complete = is_all and deleted == len(matched)
        return BatchForgotten(matched=len(matched), deleted=deleted, is_complete=is_complete, receipt=receipt)

    def _matching(self, scope: Scope, request: BatchForget, here: str | None) -> list[Memory]:
        if request.ids:
            named = filter(None, (self._memories.own(scope, name) for name in set(request.ids)))
            return list({memory.chain_id: memory for memory in named}.values())
        if request.filter is None or not request.filter.narrows:
            raise Invalid("Give ids, or at least one filter: nothing deletes all memories by default.")
        if request.filter.owner == "others":
            return []
        folder = {} if request.filter.project else {"project": here, "include_personal": True}
        wanted = ListRequest.model_validate(dict(request.filter) | folder | {"owner": "me"})
        listed = {
            memory.chain_id: memory.id
            for memory in islice(self._memories.matching(scope, wanted), _COUNTED + 1)
        }
        # A list may lag behind an edit that took a memory out of the filter.
        return [
            memory
            for memory in self._store.latest(scope.user_id, listed)
            if listed[memory.chain_id] == memory.id
        ]
