"""Which folders are ours. It is kept in our data folder, so that a copy holds the skill's files alone."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from agent_recall.device import home
from agent_recall.device.locks import Lock
from agent_recall.device.skills.copies import fingerprint

_FILE = "installed-skills.json"
State = Literal["absent", "ours", "edited", "foreign"]


@dataclass(slots=True)
class Copy:
    skill: str
    version: int
    author: str | None
    fingerprint: str
    #: Those that it was installed for. Several may share its folder.
    targets: list[str]


def locked() -> Lock:
    return Lock(home.path("state", "skills.lock"))


def read() -> dict[Path, Copy]:
    """By the resolved skills folder, and the name in it."""
    try:
        return {Path(place): Copy(**copy) for place, copy in home.read(_FILE).get("copies", {}).items()}
    except (TypeError, AttributeError):
        raise home.DeviceError(f"{home.path(_FILE)} is damaged. Mend it, or delete it.") from None


def put(place: Path, copy: Copy | None) -> None:
    copies = {str(path): asdict(one) for path, one in (read() | {place: copy}).items() if one}
    home.write({"format": 1, "copies": copies}, _FILE)


def state_of(place: Path, copy: Copy | None) -> State:
    if not os.path.lexists(place):
        return "absent"
    if copy is None or place.is_symlink() or not place.is_dir():
        return "foreign"
    try:
        return "ours" if fingerprint(place) == copy.fingerprint else "edited"
    except PermissionError:
        return "edited"
