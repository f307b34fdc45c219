"""Commands for chosen folders."""

import shlex
from contextlib import suppress
from typing import Annotated

import typer

from agent_recall.device import folders, managing
from agent_recall.device.cli.forgetting import told
from agent_recall.device.cli.output import counted, note, report, say
from agent_recall.device.cli.shared import AsJson, Yes, agreed
from agent_recall.device.client import ApiError, Client, Unreachable
from agent_recall.device.home import DeviceError

folder = typer.Typer(help="Capture chosen folders, each isolated from the rest.", no_args_is_help=True)

Which = Annotated[str, typer.Argument(metavar="FOLDER", help="Its path or name.")]
_MODES = {"all": "Every folder is captured.", "chosen": "Only chosen folders are captured."}


def _leave_proxy() -> None:
    from agent_recall.device.cli import proxy_clients

    proxy_clients.leave()


@folder.command()
def mode(chosen: Annotated[str | None, typer.Argument(metavar="all|chosen")] = None) -> None:
    """Show or set whether every folder is captured, or the chosen ones alone."""
    if chosen:
        managing.set_mode(chosen.lower())
        _leave_proxy()
    say(_MODES[folders.read()[0]])


@folder.command()
def add(path: Annotated[str, typer.Argument()] = ".") -> None:
    """Capture a folder from now on, as a project that shares nothing with any other."""
    say(f"Capturing from now on, as the isolated project {managing.add(path)}.")
    if folders.read()[0] == "all":
        note("Other folders are captured too. To stop that: agent-recall folder mode chosen")


@folder.command("list")
def list_folders(as_json: AsJson = False) -> None:
    """List the chosen folders, with what was captured and what was distilled in each."""
    listed, counts = managing.listed(), {}
    with suppress(ApiError, Unreachable):
        counts = {row["folder"]: row for row in Client().request("GET", "/api/distill/folders")["projects"]}
    lines = [_MODES[listed["mode"]]]
    for row in listed["folders"]:
        row.update(counts.get(row["id"], {}))
        facts = [row.get("project", row["name"]), row["path"], row["state"]]
        facts += [f"{client} off" for client, is_on in row["agents"].items() if not is_on]
        if "captured" in row:
            facts += [
                f"{counted(row['captured'], 'event')} captured",
                f"{counted(row['distilled'], 'memory', 'memories')} distilled",
            ]
        lines.append(" · ".join(facts))
        if row["missing"]:
            relink = f"agent-recall folder relink {shlex.quote(row['path'])} NEW_PATH"
            lines.append(f"  It is not there. If it has moved: {relink}")
    report(listed, "\n".join(lines), as_json=as_json)


@folder.command()
def pause(which: Which = ".") -> None:
    """Stop capture and injection there for a while."""
    managing.set_paused(which, paused=True)
    _leave_proxy()
    say("Paused.")


@folder.command()
def resume(which: Which = ".") -> None:
    """Start them again."""
    managing.set_paused(which, paused=False)
    say("Resumed.")


@folder.command()
def relink(which: Which, path: Annotated[str, typer.Argument(help="Where it is now.")] = ".") -> None:
    """Follow a folder that has moved. It keeps its memories."""
    managing.relink(which, path)
    say("Relinked.")


@folder.command()
def agent(client: str, state: Annotated[str, typer.Argument(metavar="on|off")], which: Which = ".") -> None:
    """Switch capture and injection for one agent there."""
    if state.lower() not in ("on", "off"):
        raise DeviceError("Say on or off.")
    managing.switch(which, client, on=state.lower() == "on")
    _leave_proxy()
    say(f"{client} is {state.lower()} there.")


@folder.command()
def stop(which: Which = ".") -> None:
    """Stop capturing a folder, and keep what it has."""
    managing.stop(which)
    _leave_proxy()
    say("Stopped. Its memories are kept, and `agent-recall folder add` goes on with them.")


@folder.command()
def delete(which: Which = ".", yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete all that was captured and distilled there, for good. The folder's own files stay."""
    name, found = managing.find(which)
    if agreed(f"Delete all memories, sessions and transcripts of {found['path']}?", yes=yes, default=False):
        receipt = managing.delete(name)
        report({"receipt": receipt}, f"Deleted.\n{told(receipt)}", as_json=as_json)
        if folders.read()[0] == "all":
            note(
                "New turns there are captured as any folder's are. Its transcripts are excluded from import."
            )
