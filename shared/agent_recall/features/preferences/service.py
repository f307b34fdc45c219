from agent_recall.features.preferences.models import Preferences
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import Item, Key, Put, Table, until_settled


def _key(scope: Scope) -> Key:
    return Key(f"USER#{scope.user_id}", "PREFERENCES")


class PreferenceService:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, scope: Scope) -> Preferences:
        item = self._table.get(_key(scope))
        return Preferences.model_validate(item.data if item else {})

    def change(self, scope: Scope, change: Preferences) -> Preferences:
        """The fields that were not given stay."""
        scope.require("all")

        def attempt() -> Preferences:
            seen = self._table.get(_key(scope))
            data = {**(seen.data if seen else {}), **change.model_dump(exclude_unset=True)}
            self._table.transact(Put.over(seen, Item(_key(scope), data)))
            return Preferences.model_validate(data)

        return until_settled(attempt)
