"""What the commands have in common."""

import json
import os
import re
import sys
import time
from typing import Annotated, Any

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

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def here() -> tuple[Client, Place]:
    place = locate(os.getcwd())
    return Client(timeout=600, headers=caller_headers("cli", place.workspace)), place


def printable(text: str) -> str:
    """Stored text must not be able to steer the terminal."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def say(text: str) -> None:
    print(printable(text), flush=True)


def when(period: str, day: str | None, *, zoned: bool = False) -> dict[str, str | None]:
    """A period as the server takes it, with this computer's time zone where that matters."""
    asked = {"period": period, "day": day}
    if not zoned and period == "all" and day is None:
        return asked
    import warnings

    import tzlocal

    with warnings.catch_warnings(action="error"):  # It warns when the name that it found has another offset.
        try:
            return asked | {"timeZone": tzlocal.get_localzone().key or time.strftime("%z")}
        except (LookupError, ValueError, UserWarning):
            return asked | {"timeZone": time.strftime("%z")}


def note(text: str) -> None:
    print(_CONTROL.sub("\ufffd", text), file=sys.stderr, flush=True)


def report(reply: Any, text: str, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(reply, indent=2, ensure_ascii=False))
    elif text:
        say(text)


def on_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def agreed(question: str, *, yes: bool) -> bool:
    if not yes and not on_terminal():
        raise DeviceError(f"{question} There is no terminal to ask on: pass --yes to agree.")
    return yes or typer.confirm(question, default=True)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"
