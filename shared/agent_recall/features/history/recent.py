"""A user's latest searches."""

from collections.abc import Callable
from contextlib import suppress

from agent_recall.features.history.models import RecentSearch
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.errors import Unavailable
from agent_recall.kernel.redaction import redact
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import ConditionFailed, Delete, Item, Key, Put, Table, until_settled

_RECENT = 20


class Recent:
    def __init__(self, table: Table, clock: Clock) -> None:
        self._table = table
        self._clock = clock

    def remember(self, scope: Scope, query: str) -> None:
        """A search is not worth failing for its place in the list."""
        key, entry = _recent_key(scope), {"query": redact(query)[:500], "at": self._clock.stamp()}
        if scope.may("write"):
            with suppress(ConditionFailed, Unavailable):
                seen = self._table.get(key)
                others = [
                    old for old in (seen.data["searches"] if seen else []) if old["query"] != entry["query"]
                ]
                self._table.transact(Put.over(seen, Item(key, {"searches": [entry, *others][:_RECENT]})))

    def all(self, scope: Scope) -> list[RecentSearch]:
        item = self._table.get(_recent_key(scope))
        return [RecentSearch(**entry) for entry in (item.data["searches"] if item else [])]

    def remove(self, scope: Scope, is_unwanted: Callable[[str], bool]) -> None:
        def attempt() -> None:
            if seen := self._table.get(_recent_key(scope)):
                kept = [entry for entry in seen.data["searches"] if not is_unwanted(entry["query"])]
                self._table.transact(Put.over(seen, Item(seen.key, {"searches": kept})))

        until_settled(attempt)

    def clear(self, scope: Scope) -> None:
        scope.require("write")
        self._table.transact(Delete(_recent_key(scope)))


def _recent_key(scope: Scope) -> Key:
    return Key(f"USER#{scope.user_id}", "SEARCHES")
