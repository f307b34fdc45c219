"""Choosing folders, and what can be done with one. Both the command and the console's jobs come here."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from agent_recall.device import folders, home, traces
from agent_recall.device.client import ApiError, Client, Unreachable
from agent_recall.device.hook import CLIENTS
from agent_recall.device.locks import Lock
from agent_recall.device.transport import caller_headers
from agent_recall.device.workspace import Place, described
from agent_recall.kernel.purging import Needle

Folder = dict[str, Any]


@contextmanager
def _editing() -> Iterator[dict[str, Folder]]:
    with Lock(home.path("state", "folders.lock")):
        mode, chosen = folders.read()
        yield chosen
        folders.write(mode, chosen)


def _place(name: str, folder: Folder) -> Place:
    workspace = described(folder["name"], home.device_id(), folder["path"], None) | {"folder": name}
    return Place(workspace["name"], workspace)


def _ask(name: str, folder: Folder, route: str, method: str = "POST", **body: object) -> Any:
    place = _place(name, folder)
    client = Client(timeout=600, headers=caller_headers("cli", place.workspace))
    return client.request(method, route, {"project": place.project, **body})


def _real(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


def _existing(path: str, chosen: dict[str, Folder], but: str | None) -> str:
    if not os.path.isdir(real := _real(path)):
        raise home.DeviceError(f"{path} is not a folder.")
    if any(folder["path"] == real and name != but for name, folder in chosen.items()):
        raise home.DeviceError(f"{real} is chosen already.")
    return real


def find(which: str) -> tuple[str, Folder]:
    """By its id, a path within it, or its name."""
    chosen = folders.read()[1]
    named = [pair for pair in chosen.items() if which in (pair[0], pair[1]["name"])]
    if len(named) > 1:
        raise home.DeviceError(f"Several chosen folders are called {which}. Give the path of one.")
    is_path = os.path.exists(_real(which)) or any(
        folder["path"] == _real(which) for folder in chosen.values()
    )
    if found := next(iter(named), None) or (folders.containing(_real(which)) if is_path else None):
        return found
    raise home.DeviceError(f"{which} is in no chosen folder. See them with: agent-recall folder list")


def listed() -> dict[str, Any]:
    mode, chosen = folders.read()
    rows = [
        {
            "id": name,
            "name": folder["name"],
            "path": folder["path"],
            "since": folder["since"],
            "state": "stopped"
            if folder.get("stopped")
            else "paused"
            if _place(name, folder).is_paused()
            else "on",
            "missing": not os.path.isdir(folder["path"]),
            "agents": {
                client: folder.get("agents", {}).get(client) != "off"
                for client in (*CLIENTS, *folder.get("agents", {}))
            },
        }
        for name, folder in chosen.items()
    ]
    return {"mode": mode, "folders": rows}


def set_mode(mode: str) -> None:
    if mode not in folders.MODES:
        raise home.DeviceError(f"Choose from: {', '.join(folders.MODES)}.")
    with Lock(home.path("state", "folders.lock")):
        folders.write(mode, folders.read()[1])


def add(path: str) -> str:
    """Return its project's name. A folder that was stopped goes on, with what it had."""
    with _editing() as chosen:
        stopped = (
            name for name, folder in chosen.items() if folder.get("stopped") and folder["path"] == _real(path)
        )
        name = next(stopped, os.urandom(12).hex())
        real = _existing(path, chosen, but=name)
        fresh = {"name": os.path.basename(real) or "root", "path": real}
        folder = chosen[name] = {**fresh, **chosen.get(name, {}), "since": folders.now(), "stopped": False}
    with suppress(ApiError, Unreachable):  # Its first event makes the project too.
        return str(_ask(name, folder, "/api/projects", "PATCH")["project"]["name"])
    return str(folder["name"])


def set_paused(which: str, *, paused: bool) -> None:
    """The device's own switch works with the server away. The server's keeps the pause out of transcripts."""
    name, folder = find(which)
    place = _place(name, folder)
    if folder.get("stopped"):
        raise home.DeviceError(
            f"{folder['name']} is stopped. To go on: agent-recall folder add {folder['path']}"
        )
    if paused and not place.is_paused():
        place.set_paused("device")
    try:
        _ask(name, folder, "/api/projects", "PATCH", paused=paused)
    except (ApiError, Unreachable) as error:
        if paused:
            return
        if not place.is_paused_here_only():
            raise home.DeviceError(f"Nothing was resumed, since the server was not told. {error}") from None
        with _editing() as chosen:  # The server cannot tell what was said meanwhile.
            chosen[name]["since"] = folders.now()
    place.set_paused("server" if paused else None)


def relink(which: str, path: str) -> None:
    name = find(which)[0]
    with _editing() as chosen:
        chosen[name]["path"] = _existing(path, chosen, but=name)


def stop(which: str) -> None:
    name = find(which)[0]
    with _editing() as chosen:
        chosen[name]["stopped"] = True


def switch(which: str, client: str, *, on: bool) -> None:
    from agent_recall.device.sources import SOURCES
    from agent_recall.kernel.transcripts import client_of

    name, known = find(which)[0], sorted({*CLIENTS, *map(client_of, SOURCES)} - {"portable"})
    if client not in known:
        raise home.DeviceError(f"There is no agent {client}. Choose from: {', '.join(known)}.")
    with _editing() as chosen:
        agents = chosen[name].setdefault("agents", {})
        if on == (agents.get(client) == "off"):
            agents[client] = folders.now() if on else "off"


def delete(which: str) -> Any:
    """Return the receipt. It is stopped first, and stays so if the server cannot finish."""
    name, folder = find(which)
    stop(name)
    traces.drop_events(lambda event: event.get("workspace", {}).get("folder") == name)
    _ask(name, folder, "/api/projects", "PATCH")
    outcome = {"next": ""}
    while outcome["next"] is not None:
        outcome = _ask(name, folder, "/api/forget", cursor=outcome["next"])
    traces.drop_notes(Needle(folder["path"], is_pattern=False))
    _place(name, folder).set_paused(None)
    with _editing() as chosen:
        del chosen[name]
    if folders.read()[0] == "all":  # Or its transcripts would now be imported as any folder's.
        from agent_recall.device.history import choices

        choices.change("excluded", add=choices.spellings([folder["path"]]))
    return outcome["receipt"]
