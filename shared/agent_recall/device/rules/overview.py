"""Items with the state of their files, as JSON for the commands and the console."""

import os
from typing import Any

from agent_recall.device.rules import places
from agent_recall.device.rules.ledger import Choice
from agent_recall.device.rules.pairs import Pair


def of_file(pair: Pair) -> dict[str, Any]:
    return {"name": pair.name, "folder": pair.choice.folder, "state": pair.state, "detail": pair.detail}


def files_of(choice: Choice, pairs: list[Pair]) -> list[Pair]:
    return [pair for pair in pairs if (pair.choice.folder, pair.choice.item) == (choice.folder, choice.item)]


def of_item(choice: Choice, stored: list[dict[str, Any]]) -> dict[str, Any]:
    """`here` and `stored` count its files on this device and on the server."""
    path, tilde = str(places.root_of(choice)), os.path.join(os.path.expanduser("~"), "")
    return {
        "item": choice.item,
        "folder": choice.folder,
        "project": choice.project,
        "path": os.path.join("~", path.removeprefix(tilde)) if path.startswith(tilde) else path,
        "on": choice.is_on,
        "hindrance": places.hindrance(choice) if choice.is_on else None,
        "here": len(places.names_in(choice)),
        "stored": sum(
            f["project"] == choice.project and places.covers(choice.item, f["name"]) for f in stored
        ),
    }
