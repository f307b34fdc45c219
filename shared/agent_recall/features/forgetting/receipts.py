"""Receipts, and checking one against the store."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from agent_recall.features.access.audit import AuditLog
from agent_recall.features.forgetting.models import Verification
from agent_recall.features.history.store import HistoryStore
from agent_recall.features.indexing.service import Indexer
from agent_recall.features.memories.erasing import Receipt
from agent_recall.features.memories.models import Memory
from agent_recall.features.memories.store import MemoryStore
from agent_recall.kernel.clock import DAY, HOUR, Clock
from agent_recall.kernel.errors import NotFound
from agent_recall.kernel.ids import new_id
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import Item, Key, Table

#: A receipt is checked by so many of the things that it names.
_CHECKED = 200


@dataclass(slots=True)
class Tally:
    """A receipt while it is being written."""

    receipt: Receipt
    chains: list[str] = field(default_factory=list)
    transcripts: list[str] = field(default_factory=list)
    is_trial: bool = False
    #: Whoever asked for it writes the line of the audit log.
    is_logged: bool = False
    #: What was removed of what each team could read.
    of_teams: dict[str, list[str]] = field(default_factory=dict)

    def note(self, removed: Iterable[Memory]) -> None:
        for memory in removed:
            self.chains.append(memory.chain_id)
            if memory.team_log:
                self.of_teams.setdefault(memory.team_log, []).append(memory.chain_id)


class Receipts:
    def __init__(
        self,
        table: Table,
        store: MemoryStore,
        history: HistoryStore,
        indexer: Indexer,
        audit: AuditLog,
        clock: Clock,
    ) -> None:
        self._audit = audit
        self._table = table
        self._store = store
        self._history = history
        self._indexer = indexer
        self._clock = clock

    def begin(self, kind: Any, *, is_trial: bool = False) -> Tally:
        now = self._clock.stamp()
        name = f"{re.sub(r'[^0-9]', '', now)}-{new_id()[:8]}"
        return Tally(Receipt(id=name, kind=kind, at=now), is_trial=is_trial)

    def resume(self, scope: Scope, name: str, *, is_trial: bool = False) -> Tally:
        item = (
            self._table.get(_key(scope, name, is_trial)) if re.fullmatch(r"[0-9a-f-]{1,40}", name) else None
        )
        if item is None:
            raise NotFound("You have no receipt with this id. They are kept for a year.")
        return Tally(
            Receipt.model_validate(item.data), item.data["chains"], item.data["transcripts"], is_trial
        )

    def save(self, scope: Scope, tally: Tally) -> Receipt:
        named = {"chains": tally.chains[:_CHECKED], "transcripts": tally.transcripts[:_CHECKED]}
        until = self._clock.seconds() + (HOUR if tally.is_trial else 365 * DAY)
        data = tally.receipt.model_dump(by_alias=False) | named
        self._table.batch(put=[Item(_key(scope, tally.receipt.id, tally.is_trial), data, expires=until)])
        if not tally.is_trial:
            self._record(scope, tally)
        return tally.receipt

    def latest(self, scope: Scope, limit: int) -> list[Receipt]:
        items = self._table.query(f"RECEIPTS#{scope.user_id}", descending=True, limit=limit)
        return [Receipt.model_validate(item.data) for item in items]

    def verify(self, scope: Scope, name: str) -> Verification:
        owner, tally = scope.user_id, self.resume(scope, name)
        stored = sum(self._store.remains(owner, chain_id) for chain_id in tally.chains)
        stored += len(self._history.headers(owner, tally.transcripts))
        named = {*tally.chains, *tally.transcripts}
        waiting = (
            ref
            for kind in ("memory", "observation", "history")
            for ref in self._indexer.waiting(scope, kind, 5000)
        )
        # A purge changes more than it names.
        pending = sum(tally.receipt.kind == "purge" or ref.id.partition("~")[0] in named for ref in waiting)
        is_gone = tally.receipt.is_complete and not stored and not pending
        return Verification(receipt=tally.receipt, stored=stored, pending_index=pending, verified=is_gone)

    def _record(self, scope: Scope, tally: Tally) -> None:
        receipt = tally.receipt
        for team_id, chains in tally.of_teams.items():
            self._audit.record(scope, "asset.delete", team_id, assetIds=chains[:_CHECKED], teamId=team_id)
        if receipt.is_complete and not tally.is_logged:
            action = "memory.purge" if receipt.kind == "purge" else f"{receipt.kind}.delete"
            self._audit.record(scope, action, receiptId=receipt.id, assetIds=tally.chains[:10])


def _key(scope: Scope, name: str, is_trial: bool) -> Key:
    return Key(f"{'TRIALS' if is_trial else 'RECEIPTS'}#{scope.user_id}", name)
