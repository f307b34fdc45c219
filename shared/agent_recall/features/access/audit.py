"""Who read, changed and shared what. It holds ids, and never an asset's words.

There is a log for each user, one for each team, and the system's. Reads are kept apart from changes, which
they would otherwise bury.
"""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from heapq import merge
from itertools import islice
from typing import Any, Literal

from agent_recall.features.access.models import Author
from agent_recall.kernel.clock import DAY, Clock, to_seconds
from agent_recall.kernel.ids import new_id
from agent_recall.kernel.schema import Schema
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import Item, Key, Put, Table, Write

SYSTEM = "SYSTEM"
Kind = Literal["reads", "changes"]
_KEPT_SECONDS: dict[Kind, float] = {"reads": 90 * DAY, "changes": 365 * DAY}
_ASSETS_AN_ENTRY = 200


class AuditEntry(Schema):
    id: str
    action: str
    actor_id: str
    #: None once they have been removed.
    actor: Author | None = None
    client: str | None = None
    detail: dict[str, Any]
    created_at: str


def partitions(log: str) -> list[str]:
    return [f"AUDIT#{log}#{kind}" for kind in _KEPT_SECONDS]


def _item(log: str, kind: Kind, entry: AuditEntry) -> Item:
    return Item(
        Key(f"AUDIT#{log}#{kind}", f"{entry.created_at}#{entry.id}"),
        entry.model_dump(by_alias=False, exclude_none=True),
        expires=to_seconds(entry.created_at) + _KEPT_SECONDS[kind],
    )


class AuditLog:
    def __init__(self, table: Table, clock: Clock) -> None:
        self._table = table
        self._clock = clock
        self._unwritten: deque[tuple[str, str, str | None, str, Sequence[str]]] = deque()
        self._flushing = threading.Lock()

    def writes(self, scope: Scope, action: str, /, *logs: str | None, **detail: object) -> list[Write]:
        """To commit with the change itself. It goes to the caller's own log too."""
        entry = AuditEntry(
            id=new_id(),
            action=action,
            actor_id=scope.user_id,
            client=scope.client,
            detail={name: value for name, value in detail.items() if value not in (None, [])},
            created_at=self._clock.stamp(),
        )
        return [Put(_item(log, "changes", entry)) for log in {scope.user_id, *logs} if log]

    def record(self, scope: Scope, action: str, /, *logs: str | None, **detail: object) -> None:
        self._table.transact(*self.writes(scope, action, *logs, **detail))

    def note_read(self, scope: Scope, log: str, asset_ids: Sequence[str]) -> None:
        """Written with the next `flush`, so that no recall waits for it."""
        self._unwritten.append((log, scope.user_id, scope.client, self._clock.stamp(), asset_ids))

    def flush(self) -> None:
        with self._flushing:
            read: defaultdict[tuple[str, str, str | None], dict[str, str]] = defaultdict(dict)
            taken = list(self._unwritten.copy())
            for log, actor, client, at, asset_ids in taken:
                read[log, actor, client] |= dict.fromkeys(asset_ids, at)
            items = [
                _item(
                    log,
                    "reads",
                    AuditEntry(
                        id=new_id(),
                        action="asset.read",
                        actor_id=actor,
                        client=client,
                        detail={"assetIds": list(times)[start : start + _ASSETS_AN_ENTRY]},
                        created_at=max(times.values()),
                    ),
                )
                for (log, actor, client), times in read.items()
                for start in range(0, len(times), _ASSETS_AN_ENTRY)
            ]
            if items:
                self._table.batch(put=items)
            for _ in taken:  # Only now, so that a failed write is tried again.
                self._unwritten.popleft()

    def revise_reasons(self, log: str, edit: Callable[[str], str], *, is_trial: bool) -> int:
        """The reason that someone gave for a deletion is the only text in a log. Return how many changed."""
        changed = [
            replace(item, data={**item.data, "detail": item.data["detail"] | {"reason": edit(reason)}})
            for item in self._table.query(f"AUDIT#{log}#changes")
            if (reason := item.data["detail"].get("reason")) and edit(reason) != reason
        ]
        self._table.batch(put=[] if is_trial else changed)
        return len(changed)

    def latest(
        self, log: str, kinds: Iterable[Kind], limit: int, cursor: str
    ) -> tuple[list[AuditEntry], str | None]:
        """Newest first, with the next page's cursor."""
        self.flush()
        lists = (
            self._table.query(f"AUDIT#{log}#{kind}", upto=cursor or None, descending=True, limit=limit + 1)
            for kind in kinds
        )
        items = list(islice(merge(*lists, key=lambda item: item.key.sk, reverse=True), limit + 1))
        entries = [AuditEntry.model_validate(item.data) for item in items[:limit]]
        return entries, items[limit].key.sk if items[limit:] else None
