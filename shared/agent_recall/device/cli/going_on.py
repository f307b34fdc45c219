"""Commands that carry a session on: here, on a host, or through another device's runner."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agent_recall.device.cli.output import note, report
from agent_recall.device.cli.shared import AsJson, here, on_terminal
from agent_recall.device.client import ApiError, Client, Unreachable
from agent_recall.device.home import DeviceError

if TYPE_CHECKING:
    from agent_recall.device.runner.work import Work

app = typer.Typer()
history = typer.Typer()

SessionId = Annotated[
    str, typer.Argument(metavar="ID", help="Its first characters will do, or the agent's own id.")
]
Folder = Annotated[
    str | None, typer.Option(help="Where to carry on. Default: its own folder, or else this one.")
]
Host = Annotated[
    str | None, typer.Option(help="A host from `history host add`. Default: where it came from.")
]
Device = Annotated[str | None, typer.Option(help="Have that device's runner do it.")]
Compress = Annotated[bool, typer.Option("--compress", help="Of a long session, keep only the end whole.")]
OnlyPrint = Annotated[bool, typer.Option("--print", help="Print the command, and do not run it.")]
_TARGETS = "claude-code, codex, opencode or pi."


def _work(client: Client, **arguments: object) -> "Work":
    """The user is at this terminal and has asked, so the runner's allowance does not apply."""
    from agent_recall.device.runner.work import Work

    if arguments.get("folder") and not arguments.get("host"):
        arguments["folder"] = os.path.abspath(os.path.expanduser(str(arguments["folder"])))
    return Work({**arguments, "here": os.getcwd()}, client, permit=lambda _: None, tell=note)


def _do(kind: str, device: str | None, **arguments: object) -> Mapping[str, Any]:
    from agent_recall.device.history import jobs
    from agent_recall.device.runner.asking import run_on

    client = Client(timeout=600)
    if device:
        return run_on(client, device, kind, arguments)
    return (jobs.HANDLERS | {"resume": jobs.prepare_resume})[kind](_work(client, **arguments))


def _enter(opening: Mapping[str, Any], *, only_print: bool, as_json: bool) -> None:
    """Hand this terminal to the agent."""
    if only_print or as_json or not on_terminal():
        report(opening, opening["command"], as_json=as_json)
        return
    command = opening["argv"]
    if (program := shutil.which(command[0])) is None:
        raise DeviceError(f"{command[0]} is not on PATH. Once it is, run: {opening['command']}")
    os.chdir(opening["startIn"] or ".")
    if sys.platform == "win32":
        raise typer.Exit(subprocess.call([program, *command[1:]]))
    os.execv(program, command)


@history.command()
def resume(
    name: SessionId,
    folder: Folder = None,
    host: Host = None,
    device: Device = None,
    only_print: OnlyPrint = False,
    as_json: AsJson = False,
) -> None:
    """Open a session in its own agent. It is restored first if the agent has lost it."""
    opening = _do("resume", device, session=name, folder=folder, host=host)
    if not device:
        return _enter(opening, only_print=only_print, as_json=as_json)
    text = (
        "Opened a terminal there."
        if opening["opened"]
        else f"It has no terminal to open. Run there: {opening['command']}"
    )
    return report(opening, text, as_json=as_json)


@history.command()
def restore(
    name: SessionId, folder: Folder = None, host: Host = None, device: Device = None, as_json: AsJson = False
) -> None:
    """Put the server's copy of a session where its agent finds it."""
    _tell_restored(_do("restore", device, session=name, folder=folder, host=host), as_json=as_json)


def _tell_restored(outcome: Mapping[str, Any], *, as_json: bool) -> None:
    lead = "Restored." if outcome["restored"] else "The agent has all of it already."
    backup = f" The copy that it replaced is at {outcome['backup']}." if outcome["backup"] else ""
    report(outcome, f"{lead}{backup} Resume it with:\n{outcome['command']}", as_json=as_json)


@history.command()
def resolve(
    name: SessionId,
    keep: Annotated[
        str, typer.Option(help="local replaces the server's copy. remote replaces this device's.")
    ],
    host: Host = None,
    as_json: AsJson = False,
) -> None:
    """Settle a session that has changed both here and on the server."""
    from agent_recall.device.history.comparing import session_of

    if keep.lower() not in ("local", "remote"):
        raise DeviceError("Choose --keep local or --keep remote.")
    if (conflict := session_of(Client(), name)["conflict"]) and host is None:
        host = conflict["host"] or ""
    if keep.lower() == "remote":
        return _tell_restored(_do("restore", None, session=name, host=host, replace=True), as_json=as_json)
    outcome = _do("import", None, session=name, host=host, replace=True)
    if not outcome["outcomes"]["stored"] and not outcome["outcomes"]["unchanged"]:
        raise DeviceError(
            f"It was not sent: {', '.join(name for name, count in outcome['outcomes'].items() if count)}."
        )
    Client(timeout=600).request("POST", "/api/history/catch-up")
    backup = f" The one that it replaced is at {outcome['backup']}." if outcome["backup"] else ""
    return report(outcome, f"The server now has this device's copy.{backup}", as_json=as_json)


@history.command()
def migrate(
    name: SessionId,
    to: Annotated[str, typer.Option(help=_TARGETS)],
    compress: Compress = False,
    folder: Folder = None,
    host: Host = None,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Write a session as a new one of another agent. The original stays as it is."""
    outcome = _do("migrate", device, session=name, to=to, compress=compress, folder=folder, host=host)
    report(
        outcome, f"Written as {outcome['nativeId']}. Resume it with:\n{outcome['command']}", as_json=as_json
    )


@app.command("continue")
def continue_in(
    client_name: Annotated[str, typer.Option("--in", metavar="CLIENT", help=_TARGETS)],
    compress: Compress = False,
    only_print: OnlyPrint = False,
    as_json: AsJson = False,
) -> None:
    """Hand this folder's latest session to another agent, and open it there."""
    from agent_recall.device.history import jobs, migrating
    from agent_recall.device.sources.machine import Machine
    from agent_recall.kernel.transcripts import client_of

    (client, place), target = here(), migrating.target_named(client_name)
    with Machine() as machine:
        original = migrating.latest_here(machine, os.getcwd(), target)
        with suppress(ApiError, Unreachable):  # Another device may have had a later one.
            for session in client.request("GET", "/api/history/sessions", project=place.project)["sessions"]:
                if client_of(session["source"]) != client_of(target.name) and session["promptCount"]:
                    if original is None or (session["lastAt"] > original.last_at):
                        original = migrating.from_server(client, session)
                    break
        if original is None:
            raise DeviceError(f"No agent other than {target.title} has a session in {place.project}.")
        note(f"Handing “{original.title}” from {original.source} to {target.title}.")
        opening = jobs.migrate_original(
            _work(client, folder=".", compress=compress), machine, original, target.name
        )
    _enter(opening, only_print=only_print, as_json=as_json)
