"""When the server last heard from each agent on each device."""

from typing import Literal, NamedTuple

from agent_recall.kernel.ids import digest
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import Item, Key, Table


class Sender(NamedTuple):
    device: str | None
    client: str | None
    #: The time of its latest `event`, and of its latest `transcript`.
    times: dict[str, str]


def mark(
    scope: Scope, what: Literal["event", "transcript"], device: str | None, client: str | None, at: str
) -> Item:
    key = Key(f"CAPTURED#{scope.user_id}", digest(what, device, client))
    return Item(key, {"what": what, "device": device, "client": client, "at": at})


def senders(table: Table, scope: Scope) -> list[Sender]:
    """The latest first."""
    found: dict[tuple[str | None, str | None], Sender] = {}
    for item in table.query(f"CAPTURED#{scope.user_id}"):
        who = (item.data["device"], item.data["client"])
        found.setdefault(who, Sender(*who, {})).times[item.data["what"]] = item.data["at"]
    return sorted(found.values(), key=lambda sender: max(sender.times.values()), reverse=True)
