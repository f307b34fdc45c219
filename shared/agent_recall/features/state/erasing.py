"""What forgetting does to state."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from agent_recall.features.state.actions import ACTIONS
from agent_recall.features.state.store import partition
from agent_recall.kernel.purging import Needle, edited
from agent_recall.ports.table import Delete, Item, Key, Put, Table, until_settled


def purge(table: Table, owner: str, needle: Needle, *, is_trial: bool) -> int:
    """Blank the text in values, and remove what has it in its name. Return how many entries hold it."""

    def holds(item: Item) -> bool:
        return needle.is_in_json([item.data.get(name) for name in ("namespace", "key", "value")])

    def blank(key: Key) -> None:
        if (item := table.get(key)) and needle.is_in_json([item.data["namespace"], item.data["key"]]):
            table.transact(Delete(key))
        elif item:
            data = {**item.data, "value": edited(item.data["value"], needle.blanked)}
            table.transact(Put.over(item, replace(item, data=data)))

    keys = [item.key for item in table.query(partition(owner)) if holds(item)]
    for key in () if is_trial else keys:
        until_settled(partial(blank, key))
    return len(keys)


def drop_project(table: Table, owner: str, project_ids: Sequence[str]) -> None:
    """Its actions and, if it is isolated, its shelf."""

    def is_its(item: Item) -> bool:
        value, is_action = item.data.get("value"), item.data.get("namespace") == ACTIONS
        home = value.get("projectId") if is_action and isinstance(value, dict) else None
        return item.key.sk.partition("#")[0] in project_ids or home in project_ids

    table.batch(delete=[item.key for item in table.query(partition(owner)) if is_its(item)])
