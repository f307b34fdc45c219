"""Signals, which agents leave for each other, and sentinels, which fire when something has happened."""

from typing import Any

from agent_recall.features.state.models import Entry
from agent_recall.features.state.store import Shelf
from agent_recall.kernel.errors import Conflict, NotFound

SIGNALS, SENTINELS = "signals", "sentinels"
#: A sentinel keeps its latest fires.
_FIRES = 20


def send(shelf: Shelf, name: str, data: Any, to: str | None) -> Entry:
    sender = {"to": to, "from": shelf.scope.client}
    signal = {"data": data, "at": shelf.clock.stamp(), **{key: who for key, who in sender.items() if who}}
    entry = shelf.append(SIGNALS, name, signal)
    notice(shelf, f"signal:{name}")
    return entry


def addressed(entry: Entry, to: str | None) -> Entry:
    """With what is for this reader or for anyone. With no reader, all."""
    if not isinstance(entry.value, list):
        return entry
    return entry.model_copy(update={"value": [signal for signal in entry.value if _is_for(signal, to)]})


def consume(shelf: Shelf, name: str, to: str | None) -> Entry | None:
    """Each signal is given to one reader only. One with no name leaves what is addressed to others."""
    taken: list[Entry] = []

    def rest(entry: Entry | None) -> list[Any]:
        if entry is None or not isinstance(entry.value, list):
            raise Conflict("This holds no signals.")
        taken.append(addressed(entry, to or ""))
        return [signal for signal in entry.value if not _is_for(signal, to or "")]

    if shelf.find(SIGNALS, name) is None:
        return None
    shelf.edit(SIGNALS, name, rest)
    return taken[-1]


def watch(shelf: Shelf, name: str, condition: str) -> Entry:
    """The same condition again changes nothing, and another starts afresh."""

    def watching(old: Entry | None) -> Any:
        return old.value if old and _field(old.value, "condition") == condition else fresh

    kind, _, subject = condition.partition(":")
    action = shelf.find("actions", subject[:128]) if kind == "action" and subject.isascii() else None
    fresh: dict[str, object] = {"condition": condition, "fires": []}
    if action and _field(action.value, "status") == "done":
        fresh["fires"] = [{"note": condition, "at": action.updated_at}]
    return shelf.edit(SENTINELS, name, watching)


def fire(shelf: Shelf, name: str, note: str | None) -> Entry:
    def fired(old: Entry | None) -> dict[str, Any]:
        if old is None or not isinstance(old.value, dict):
            raise NotFound("There is no sentinel of this name. Create it first.")
        return old.value | {"fires": [*fires(old), {"note": note, "at": shelf.clock.stamp()}][-_FIRES:]}

    return shelf.edit(SENTINELS, name, fired)


def notice(shelf: Shelf, event: str) -> None:
    for sentinel in list(shelf.all(SENTINELS)):
        if _field(sentinel.value, "condition") == event:
            fire(shelf, sentinel.key, event)


def watched(shelf: Shelf) -> dict[str, str]:
    """By each sentinel that waits for an action, that action's id."""
    waiting = (
        (entry.key, str(_field(entry.value, "condition")))
        for entry in shelf.all(SENTINELS)
        if not fires(entry)
    )
    return {name: event.removeprefix("action:") for name, event in waiting if event.startswith("action:")}


def fires(sentinel: Entry) -> list[Any]:
    return found if isinstance(found := _field(sentinel.value, "fires"), list) else []


def _is_for(signal: Any, to: str | None) -> bool:
    return to is None or _field(signal, "to") in (None, to)


def _field(value: Any, name: str) -> Any:
    """Over REST, a value of any shape can be put in any namespace."""
    return value.get(name) if isinstance(value, dict) else None
