"""Claude Code tells its status line how much quota is left. This notes that, and runs the user's own line.

It runs several times a second, so it uses the standard library only.
"""

from __future__ import annotations

import json
import os
import sys
import time

from agent_recall.device import home

OPTION = "--status-line"
QUOTA = ("state", "quota.json")
#: Holds the user's own `statusLine`, while ours is in its place.
THEIRS = ("connections", "status-line.json")
_MINUTES = {"five_hour": 300, "seven_day": 7 * 24 * 60}


def run() -> None:
    given = sys.stdin.buffer.read()
    try:  # noqa: SIM105
        _note(json.loads(given)["rate_limits"])
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, OSError):
        pass  # It is absent without a subscription, and the user's line must show whatever happens.
    theirs = home.read_or_empty(*THEIRS).get("statusLine")
    if isinstance(theirs, dict) and theirs.get("command"):
        import subprocess

        shell = "/bin/bash" if os.path.exists("/bin/bash") else None
        subprocess.run(theirs["command"], input=given, shell=True, executable=shell, check=False)


def _note(limits: dict[str, dict[str, float]]) -> None:
    windows = [
        {
            "minutes": minutes,
            "usedPercent": min(max(0.0, float(window["used_percentage"])), 100),
            "resetsAt": _stamp(window["resets_at"]) if window.get("resets_at") else None,
        }
        for name, minutes in _MINUTES.items()
        if (window := limits.get(name))
    ]
    known = home.read_or_empty(*QUOTA)
    if windows and (known.get("windows") != windows or known.get("at", "") < _stamp(time.time() - 60)):
        home.write({"at": _stamp(time.time()), "windows": windows}, *QUOTA, durable=False)


def _stamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
