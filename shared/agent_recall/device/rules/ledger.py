"""What is chosen on this device, and each file's hash when it was last the same as the server's.

It holds for one user of one server, so that signing in elsewhere sends nothing unasked.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

from agent_recall.device import home
from agent_recall.device.history.choices import is_own
from agent_recall.device.locks import Lock

_FILE = "rules.json"


@dataclass(slots=True)
class Choice:
    item: str
    #: These three are empty for a client's global files.
    folder: str = ""
    project: str = ""
    #: What the folder was when it was chosen. It differs from `project` where the user gave that by hand.
    identity: str = ""
    #: One that is off keeps its hashes, so that it can go on where it stopped.
    is_on: bool = False
    #: By name.
    synced: dict[str, str] = field(default_factory=dict)


def _server(url: str) -> str:
    return "local" if is_own(url) else url


def _accounts(url: str) -> dict[str, list[Choice]]:
    try:
        saved = home.read(_FILE).get(_server(url), {})
        return {user: [Choice(**choice) for choice in choices] for user, choices in saved.items()}
    except (TypeError, AttributeError):
        raise home.DeviceError(f"{home.path(_FILE)} is damaged. Mend it, or delete it.") from None


def is_any_on(url: str) -> bool:
    return any(choice.is_on for choices in _accounts(url).values() for choice in choices)


def read(url: str, user: str) -> list[Choice]:
    return _accounts(url).get(user, [])


@contextmanager
def editing(url: str, user: str) -> Iterator[list[Choice]]:
    """One process at a time. What was done before an error is saved too."""
    with Lock(home.path("state", "rules.lock")):
        server, choices = _server(url), read(url, user)
        before = list(map(asdict, choices))
        try:
            yield choices
        finally:
            if (after := list(map(asdict, choices))) != before:
                saved = home.read(_FILE)
                home.write({"format": 1, **saved, server: {**saved.get(server, {}), user: after}}, _FILE)


def turn_off(url: str, where: Callable[[Choice], bool]) -> int:
    """For whoever chose it, which the server need not be up to tell. Return how many were on."""
    count = 0
    for user in _accounts(url):
        with editing(url, user) as choices:
            for choice in (choice for choice in choices if choice.is_on and where(choice)):
                choice.is_on, count = False, count + 1
    return count
