"""What the commands have in common."""

import os
import sys
import time
from typing import Annotated

import typer

from agent_recall.device.client import Client
from agent_recall.device.home import DeviceError
from agent_recall.device.transport import caller_headers
from agent_recall.device.workspace import Place, locate

AsJson = Annotated[bool, typer.Option("--json", help="Print the server's reply as JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Agree without being asked.")]
ProjectOption = Annotated[
    str | None, typer.Option("--project", "-p", help="Another project than this folder's.")
]
Period = Annotated[str, typer.Option(help="today, 7d, 30d or all.")]
Day = Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="One day.")]


def here() -> tuple[Client, Place]:
    place = locate(os.getcwd())
    return Client(timeout=600, headers=caller_headers("cli", place.workspace)), place


def when(period: str, day: str | None, *, zoned: bool = False) -> dict[str, str | None]:
    """A period as the server takes it, with this computer's time zone: by name where past days matter."""
    asked = {"period": period, "day": day}
    if not zoned and period == "all" and day is None:
        return asked | {"timeZone": time.strftime("%z")}
    import warnings

    import tzlocal

    with warnings.catch_warnings(action="error"):  # It warns when the name that it found has another offset.
        try:
            return asked | {"timeZone": tzlocal.get_localzone().key or time.strftime("%z")}
        except (LookupError, ValueError, UserWarning):
            return asked | {"timeZone": time.strftime("%z")}


def on_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def agreed(question: str, *, yes: bool) -> bool:
    if not yes and not on_terminal():
        raise DeviceError(f"{question} There is no terminal to ask on: pass --yes to agree.")
    return yes or typer.confirm(question, default=True)
