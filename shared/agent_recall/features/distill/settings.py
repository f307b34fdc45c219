from agent_recall.features.distill.models import Settings
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import Item, Key, Put, Table, until_settled


def _key(owner: str) -> Key:
    return Key(f"USER#{owner}", "DISTILLING")


class SettingStore:
    def __init__(self, table: Table) -> None:
        self._table = table

    def get(self, owner: str) -> Settings:
        item = self._table.get(_key(owner))
        return Settings.model_validate(item.data if item else {})

    def change(self, scope: Scope, change: Settings) -> None:
        """The fields that were not given stay."""
        scope.require("all")

        def attempt() -> None:
            seen = self._table.get(_key(scope.user_id))
            data = {**(seen.data if seen else {}), **change.model_dump(exclude_unset=True)}
            self._table.transact(Put.over(seen, Item(_key(scope.user_id), data)))

        until_settled(attempt)
