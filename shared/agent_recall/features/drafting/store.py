"""Drafts are kept with whoever's session they came from, so that they are forgotten and erased with it."""

from collections.abc import Callable, Iterable, Sequence

from agent_recall.features.drafting.models import Draft
from agent_recall.ports.table import Delete, Item, Key, Put, Table, Write


def _key(owner: str, draft_id: str) -> Key:
    return Key(f"DRAFTS#{owner}", draft_id)


class DraftStore:
    def __init__(self, table: Table) -> None:
        self._table = table

    def all(self, owner: str) -> list[Draft]:
        return [Draft.model_validate(item.data) for item in self._table.query(_key(owner, "").pk)]

    def find(self, owners: Iterable[str], draft_id: str) -> tuple[str, Draft] | None:
        keys = {_key(owner, draft_id): owner for owner in owners}
        found = self._table.get_many(keys).items()
        return next(((keys[key], Draft.model_validate(item.data)) for key, item in found), None)

    def commit(self, owner: str, new: Sequence[Draft], gone: Sequence[Draft] = (), *more: Write) -> None:
        self._table.transact(
            *(Put(Item(_key(owner, draft.id), draft.model_dump(by_alias=False))) for draft in new),
            *(Delete(_key(owner, draft.id)) for draft in gone),
            *more,
        )

    def strike(self, owner: str, is_gone: Callable[[Draft], bool], *, is_trial: bool = False) -> int:
        keys = [_key(owner, draft.id) for draft in self.all(owner) if is_gone(draft)]
        if keys and not is_trial:
            self._table.batch(delete=keys)
        return len(keys)
