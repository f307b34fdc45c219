"""The record of recalls. It is gathered in memory and written in batches, so that no recall waits for it."""

import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from agent_recall.features.access.audit import AuditLog
from agent_recall.features.memories.models import Memory
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.shared import Chain, chain_of
from agent_recall.features.recall.models import RecallLog
from agent_recall.features.recall.search import Reach
from agent_recall.kernel.clock import DAY, Clock, to_seconds
from agent_recall.kernel.ids import new_id
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import Item, Key, Table

if TYPE_CHECKING:  # The hooks load this module, and never rerank.
    from agent_recall.features.rerank.models import Reranked

_KEPT_SECONDS = 30 * DAY


def log_item(owner: str, entry: RecallLog) -> Item:
    key = Key(f"RECALLS#{owner}", f"{entry.created_at}#{entry.id}")
    return Item(key, entry.model_dump(by_alias=False), expires=to_seconds(entry.created_at) + _KEPT_SECONDS)


class RecallLogger:
    def __init__(self, table: Table, memories: MemoryService, audit: AuditLog, clock: Clock) -> None:
        self._audit = audit
        self._table = table
        self._memories = memories
        self._clock = clock
        self._unwritten: deque[tuple[str, RecallLog, Sequence[Chain]]] = deque(maxlen=50_000)
        self._flushing = threading.Lock()

    def record(
        self,
        reach: Reach,
        query: str,
        purpose: str,
        strategy: str,
        results: Sequence[tuple[Memory, Mapping[str, object]]],
        started: float,
        reranked: "Reranked | None" = None,
    ) -> None:
        scope = reach.scope
        entry = RecallLog(
            id=new_id(),
            query=query[:1000],
            purpose=purpose,
            strategy=strategy,
            project_id=reach.project_ids[0] if reach.project_ids else None,
            session_id=scope.session_id,
            client=scope.client,
            result_count=len(results),
            results=[{"id": memory.id, **facts} for memory, facts in results],
            latency_ms=round((time.perf_counter() - started) * 1000, 2),
            created_at=self._clock.stamp(),
        )
        if reranked:
            entry.rerank_model, entry.rerank_applied = reranked.model, reranked.scores is not None
            entry.rerank_error = reranked.notice and reranked.notice[:1000]
        self._unwritten.append(
            (scope.user_id, entry, [chain_of(memory, scope.user_id) for memory, _ in results])
        )

    def latest(self, scope: Scope, limit: int) -> Iterator[RecallLog]:
        self.flush()
        items = self._table.query(f"RECALLS#{scope.user_id}", descending=True, limit=limit)
        return (RecallLog.model_validate(item.data) for item in items)

    def revise(self, scope: Scope, since: str, edit: Callable[[RecallLog], RecallLog | None]) -> int:
        """Replace or remove each entry from that time on. Return how many that changed."""
        self.flush()
        put, delete = [], []
        items = self._table.query(f"RECALLS#{scope.user_id}", descending=True)
        for item in takewhile(lambda item: item.key.sk >= since, items):
            entry = RecallLog.model_validate(item.data)
            if (edited := edit(entry)) is None:
                delete.append(item.key)
            elif edited != entry:
                put.append(log_item(scope.user_id, edited))
        self._table.batch(put, delete)
        return len(put) + len(delete)

    def flush(self) -> None:
        with self._flushing:
            items = []
            uses: defaultdict[str, Counter[str]] = defaultdict(Counter)
            last_at = {}
            for _ in range(len(self._unwritten)):
                caller, entry, chains = self._unwritten.popleft()
                items.append(log_item(caller, entry))
                for owner, chain_id in chains:
                    uses[owner][chain_id] += 1
                    last_at[owner] = entry.created_at
            self._table.batch(put=items)
            for owner, counts in uses.items():
                self._memories.count_uses(owner, counts, last_at[owner])
        self._audit.flush()
