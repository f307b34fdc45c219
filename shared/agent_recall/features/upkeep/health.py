"""Tells a user what is wrong with their own memory, and mends what needs no person."""

from itertools import islice

from agent_recall.features.access.audit import AuditLog
from agent_recall.features.distill.service import DistillService
from agent_recall.features.indexing.models import Ref
from agent_recall.features.indexing.service import Indexer
from agent_recall.features.memories.retention import Retention
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.store import MemoryStore
from agent_recall.features.rerank.service import RerankService
from agent_recall.features.upkeep.models import Diagnosis, Healed, Problem
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.scope import Scope
from agent_recall.ports.embedder import Embedder

_REINDEXED = 10_000
_HEAL = "Call memory_heal, or run: agent-recall upkeep heal"


class Health:
    def __init__(
        self,
        memories: tuple[MemoryStore, MemoryService, Retention],
        search: tuple[Indexer, Embedder, RerankService],
        distilling: DistillService,
        audit: AuditLog,
        clock: Clock,
    ) -> None:
        self._store, self._memories, self._retention = memories
        self._indexer, self._embedder, self._rerank = search
        self._distilling = distilling
        self._audit = audit
        self._clock = clock

    def diagnose(self, scope: Scope) -> Diagnosis:
        stats, progress, embedder = (
            self._memories.stats(scope),
            self._distilling.progress(scope),
            self._embedder.state,
        )
        rerank = self._rerank.settings(Scope(scope.user_id))
        lacks_key = (
            rerank.rerank_enabled and rerank.rerank_kind == "api" and not rerank.rerank_api_key_preview
        )
        checks = [
            (
                stats.pending_index,
                "PENDING_INDEX",
                f"Changes that wait for the index: {stats.pending_index}.",
                f"Wait a moment. If it stays: {_HEAL}",
            ),
            (
                stats.expired,
                "EXPIRED_MEMORIES",
                f"Expired memories that are still stored: {stats.expired}.",
                _HEAL,
            ),
            (
                embedder.status == "off",
                "EMBEDDING_NOT_CONFIGURED",
                "Search is by keyword alone.",
                "The server's owner chooses a model with AGENT_RECALL_EMBEDDER.",
            ),
            (
                embedder.status == "failed",
                "EMBEDDING_FAILED",
                f"Search is by keyword alone. {embedder.detail}",
                "The server's owner can run: agent-recall doctor",
            ),
            (
                lacks_key,
                "RERANK_NO_KEY",
                "Searches go to a rerank API with no key.",
                "If it needs one, run: agent-recall model rerank api",
            ),
            (
                progress.hold,
                "DISTILLING_WAITS",
                f"Distilling waits. {progress.hold and progress.hold.message}",
                "Run: agent-recall distill",
            ),
            (
                progress.failed,
                "DISTILLING_FAILED",
                f"Pieces that could not be distilled: {progress.failed}.",
                "Run: agent-recall distill retry",
            ),
        ]
        problems = [
            Problem(code=code, message=message, fix=fix) for holds, code, message, fix in checks if holds
        ]
        return Diagnosis(ok=not problems, problems=problems, stats=stats)

    def heal(self, scope: Scope, *, is_trial: bool) -> Healed:
        """Index the caller's newest memories again, then forget what is due."""
        scope.require("read" if is_trial else "write")
        newest = islice(self._store.newest(scope.user_id, ["memory"], None), _REINDEXED)
        refs = [Ref(scope.user_id, memory.kind, memory.chain_id) for memory in newest]
        if not is_trial:
            self._indexer.renew(scope, refs, self._clock.stamp())
            self._audit.record(scope, "admin.heal", reindexed=len(refs))
        return Healed(reindexed=len(refs), auto_forget=self._retention.forget(scope, is_trial=is_trial))
