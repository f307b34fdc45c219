"""Folders that the user has chosen. Each is a project of its own, isolated from all others.

They are kept on the device, so that nothing of another folder ever leaves it. The hook imports this.
"""

from __future__ import annotations

import os
import time

from agent_recall.device import home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    #: `name`, `path`, `since`, and perhaps `stopped` and `agents`, which holds "off" or when one was put on
    #: again.
    Folder = dict[str, Any]

FILE = "folders.json"
#: What is captured: every folder, or the chosen ones alone.
MODES = ("all", "chosen")


def read() -> tuple[str, dict[str, Folder]]:
    """The mode, and the folders by id. A file that cannot be read stops all capture."""
    saved = home.read(FILE)
    mode, chosen = saved.get("mode", "all"), saved.get("folders", {})
    is_whole = isinstance(chosen, dict) and all(
        isinstance(entry, dict)
        and all(isinstance(entry.get(name), str) for name in ("name", "path", "since"))
        for entry in chosen.values()
    )
    if mode not in MODES or not is_whole:
        raise home.DeviceError(
            f"{home.path(FILE)} is not as `agent-recall folder` wrote it. Mend it, or delete it."
        )
    return mode, chosen


def write(mode: str, chosen: dict[str, Folder]) -> None:
    home.write({"format": 1, "mode": mode, "folders": chosen}, FILE)


def now() -> str:
    seconds, microseconds = divmod(time.time_ns() // 1000, 1_000_000)
    return time.strftime(f"%Y-%m-%dT%H:%M:%S.{microseconds:06}Z", time.gmtime(seconds))


def containing(path: str) -> tuple[str, Folder] | None:
    """The innermost."""
    inside = os.path.join(path, "")
    around = (pair for pair in read()[1].items() if inside.startswith(os.path.join(pair[1]["path"], "")))
    return max(around, key=lambda pair: len(pair[1]["path"]), default=None)


def admit(name: str | None, client: str, started_at: str | None = None) -> bool:
    """Whether an agent is captured in a folder; with a time, a session that it began then."""
    mode, chosen = read()
    if (folder := chosen.get(name or "")) is None:
        return mode == "all"
    agent = folder.get("agents", {}).get(client, "")
    if folder.get("stopped") or agent == "off":
        return False
    return started_at is None or bool(started_at >= max(folder["since"], agent))
