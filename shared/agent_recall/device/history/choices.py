"""What this device imports, and to which server. The hook reads this, so it imports little."""

from __future__ import annotations

import os
from urllib.parse import urlsplit

from agent_recall.device import home

FILE = "history.json"
#: Not at all; on `history import`; or also as sessions grow.
MODES = ("off", "manual", "auto")


def listed(name: str) -> list[str]:
    """`enabled` and `disabled` sources, `excluded` folders, or `hosts`."""
    entries = home.read(FILE).get(name, [])
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise home.DeviceError(f"`{name}` in {home.path(FILE)} should be a list of names. Mend it.")
    return entries


def change(name: str, add: list[str] | None = None, remove: list[str] | None = None) -> None:
    entries = [entry for entry in dict.fromkeys([*listed(name), *(add or [])]) if entry not in (remove or [])]
    home.write({"format": 1, **home.read(FILE), name: entries}, FILE)


def switch(sources: list[str], *, on: bool) -> None:
    change("enabled" if on else "disabled", add=sources)
    change("disabled" if on else "enabled", remove=sources)


def spellings(folders: list[str]) -> list[str]:
    """A client may have recorded a folder with its links resolved, or not."""
    return [
        spell(os.path.expanduser(folder))
        for folder in folders
        for spell in (os.path.abspath, os.path.realpath)
    ]


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")


def is_own(url: str) -> bool:
    """Whether the server runs on this data folder."""
    settings = home.read_or_empty(home.SETTINGS)
    return bool(settings.get("local")) and url == settings.get("url")


def chosen_mode(url: str) -> str | None:
    """A choice holds for one server, so that signing in to another never sends it anything."""
    modes = home.read(FILE).get("upload")
    found = modes.get("local" if is_own(url) else url) if isinstance(modes, dict) else None
    return found if found in MODES else None


def mode(url: str) -> str:
    return chosen_mode(url) or ("manual" if is_loopback(url) else "off")


def set_mode(url: str, chosen: str) -> None:
    if chosen not in MODES:
        raise home.DeviceError(f"Choose from: {', '.join(MODES)}.")
    saved = home.read(FILE)
    modes = saved["upload"] if isinstance(saved.get("upload"), dict) else {}
    home.write({"format": 1, **saved, "upload": {**modes, "local" if is_own(url) else url: chosen}}, FILE)


def require_upload(url: str) -> None:
    if mode(url) == "off":
        raise home.DeviceError(
            f"Sending transcripts to {url} is off. "
            "Turn it on with: agent-recall history upload manual (or auto)"
        )
