"""Commands for rules and memory files."""

import os
import shlex
import sys
from base64 import b64decode
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agent_recall.device.cli.output import counted, local_time, note, report, say
from agent_recall.device.cli.shared import AsJson, Yes, agreed
from agent_recall.device.client import Client
from agent_recall.device.home import DeviceError

if TYPE_CHECKING:
    from agent_recall.device.rules.pairs import Pair
    from agent_recall.device.rules.syncing import Syncer

rules = typer.Typer(help="Sync rules and memory files between devices.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="As `rules list` shows it.")]
Folder = Annotated[str, typer.Option("--folder", "-C", help="The project's folder.")]
Project = Annotated[
    str | None, typer.Option("--project", "-p", help="As `rules stored` shows it. Default: this folder's.")
]
_STATES = {
    "to-send": "changed here",
    "to-receive": "changed on the server",
    "deleted": "deleted here, and kept on the server",
    "removed": "removed from the server, and kept here",
}
_NEXT = {
    "conflict": ("To compare", "diff {}"),
    "deleted": ("To get it back", "resolve {} --keep server"),
    "removed": ("To send it again", "resolve {} --keep local"),
}


def _start(folder: str = ".") -> tuple["Syncer", str]:
    from agent_recall.device.rules import places, syncing

    return syncing.Syncer(Client()), places.top_of(folder)


def _line(pair: "Pair", here: str) -> str:
    elsewhere = ["-C", pair.choice.folder] if pair.choice.folder not in ("", here) else []
    parts = [
        f"{os.path.join(*elsewhere[1:], pair.name)}: {_STATES.get(pair.state, pair.state)}.",
        pair.detail,
    ]
    if pair.state in _NEXT:
        lead, command = _NEXT[pair.state]
        parts.append(f"{lead}: agent-recall rules {command.format(shlex.join([pair.name, *elsewhere]))}")
    return " ".join(filter(None, parts)).encode(errors="replace").decode()


def _finish(pairs: list["Pair"], here: str, *, as_json: bool) -> None:
    from agent_recall.device.rules import overview
    from agent_recall.device.rules.pairs import STUCK

    lines = [_line(pair, here) for pair in pairs if pair.state != "synced"]
    lines.append(f"{counted(sum(p.state in ('synced', 'sent', 'received') for p in pairs), 'file')} in sync.")
    report({"files": list(map(overview.of_file, pairs))}, "\n".join(lines), as_json=as_json)
    if any(pair.state in STUCK for pair in pairs):
        raise typer.Exit(1)


@rules.command("list")
def list_items(folder: Folder = ".", as_json: AsJson = False) -> None:
    """Show what can be synced, what is on, and what differs. It changes nothing."""
    from agent_recall.device.rules import overview

    syncer, here = _start(folder)
    pairs, stored, rows, lines, last = syncer.status(), syncer.listing()["files"], [], [], None
    for choice in syncer.offered([here, *(choice.folder for choice in syncer.chosen() if choice.folder)]):
        row, own = overview.of_item(choice, stored), overview.files_of(choice, pairs)
        rows.append(row | {"files": list(map(overview.of_file, own))})
        if last != (last := choice.folder):
            lines.append(f"{choice.folder} ({choice.identity})" if choice.folder else "For all projects")
        facts = [f"{row['here']} here"] * bool(row["here"]) + [f"{row['stored']} stored"] * bool(
            row["stored"]
        )
        facts += [f"as {choice.project}"] * (choice.project != choice.identity)
        lines.append(f"  {'on ' if choice.is_on else 'off'}  {choice.item:<26}{' · '.join(facts)}".rstrip())
        told = [row["hindrance"], *(_line(pair, here) for pair in own if pair.state != "synced")]
        lines += [f"       {line}" for line in told if line]
    report({"items": rows}, "\n".join(lines), as_json=as_json)


@rules.command()
def on(
    items: Annotated[list[str], typer.Argument(metavar="ITEM...", help="As `rules list` shows them.")],
    folder: Folder = ".",
    project: Annotated[
        str | None, typer.Option("--as", help="The project's name on the server. Default: its git remote.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Sync these on this device, starting now."""
    from agent_recall.device.rules import places

    syncer, here = _start(folder)
    if not os.path.isdir(os.path.expanduser(folder)):
        raise DeviceError(f"{folder} is not a folder.")
    chosen = syncer.turn_on(list(map(places.item_named, items)), here, project)
    for choice in chosen:
        project = f", for the project {choice.project}" if choice.project else ""
        note(" ".join([f"{choice.item} is on{project}.", *places.cautions(choice)]))
    meant = {(choice.folder, choice.item) for choice in chosen}
    _finish(syncer.sync(lambda choice: (choice.folder, choice.item) in meant), here, as_json=as_json)


@rules.command()
def off(
    items: Annotated[list[str] | None, typer.Argument(metavar="ITEM...")] = None,
    folder: Folder = ".",
    everything: Annotated[bool, typer.Option("--all", help="Every item, of every project.")] = False,
) -> None:
    """Stop syncing these on this device. Nothing is deleted, here or on the server."""
    from agent_recall.device.rules import ledger, places

    if not items and not everything:
        raise DeviceError("Name the items, or pass --all.")
    meant, folders = (
        set(map(places.item_named, items or [])),
        ("", places.top_of(folder), os.path.abspath(folder)),
    )
    found = ledger.turn_off(Client().url, lambda c: everything or (c.item in meant and c.folder in folders))
    say(f"{counted(found, 'item')} turned off. Nothing was deleted." if found else "None of that was on.")


@rules.command()
def sync(as_json: AsJson = False) -> None:
    """Carry changes both ways now. It exits with 1 if a file is in conflict or was stopped."""
    from agent_recall.device.rules import places

    syncer, here = _start()
    if not syncer.chosen():
        note("Nothing is chosen on this device. See what can be: agent-recall rules list")
    for choice in syncer.chosen():
        if hindrance := places.hindrance(choice):
            note(f"{os.path.join(choice.folder, choice.item)} rests. {hindrance}")
    _finish(syncer.sync(), here, as_json=as_json)


@rules.command()
def diff(
    name: Annotated[str | None, typer.Argument(help="Default: all.")] = None, folder: Folder = "."
) -> None:
    """Show how this device's files differ from the server's."""
    from agent_recall.device.rules.syncing import named

    syncer, here = _start(folder)
    pairs = [named(syncer.status(), here, name)] if name else syncer.status()
    for pair in (differing := [pair for pair in pairs if pair.state != "synced"]):
        if pair.state != "conflict":
            say(_line(pair, here))
        if pair.ours is not None:
            say(pair.diff().removesuffix("\n"))
    if any(pair.state == "conflict" for pair in pairs):
        note("To settle a conflict: agent-recall rules resolve NAME --keep local|server, or --merged FILE")
    if not differing:
        say("Nothing differs.")


@rules.command()
def resolve(
    name: Name,
    keep: Annotated[str | None, typer.Option(metavar="local|server")] = None,
    merged: Annotated[Path | None, typer.Option(help="A file with the text that both are to have.")] = None,
    folder: Folder = ".",
) -> None:
    """Settle a conflict. The text that loses is kept, as a stored version or a backup."""
    if (keep is None) == (merged is None):
        raise DeviceError("Pass --keep local, --keep server, or --merged FILE.")
    syncer, here = _start(folder)
    say(_line(syncer.resolve(here, name, merged.read_bytes() if merged else str(keep).lower()), here))


def _version_line(version: dict[str, Any]) -> str:
    facts = [f"version {version['version']}", local_time(version["createdAt"]), version["device"]]
    return " · ".join(filter(None, [*facts, counted(version["size"], "byte")]))


@rules.command()
def stored(as_json: AsJson = False) -> None:
    """List the files that the server has."""
    files = Client().request("GET", "/api/rules")["files"]
    lines = [" · ".join(filter(None, [file["name"], file["project"], _version_line(file)])) for file in files]
    report({"files": files}, "\n".join(lines) or "The server has no files.", as_json=as_json)


def _routes(name: str, project: str | None, *, or_folder: bool = False) -> list[str]:
    from agent_recall.device.rules import places

    syncer, here = _start()
    own = {choice.project for choice in syncer.offered([here]) if places.covers(choice.item, name)}
    projects = {project} if project else own or {"", *(choice.project for choice in syncer.offered([here]))}
    inside = f"{name.rstrip('/')}/"
    routes = [
        f"/api/rules/{file['id']}"
        for file in syncer.listing()["files"]
        if file["project"] in projects
        and (file["name"] == name or (or_folder and file["name"].startswith(inside)))
    ]
    if not routes:
        raise DeviceError(f"The server has no {name} for this project. See: agent-recall rules stored")
    return routes


@rules.command()
def show(name: Name, version: int | None = None, project: Project = None) -> None:
    """Print the server's text. Into a file or a pipe, it goes byte for byte."""
    from agent_recall.kernel.skill_folder import text_of

    content = b64decode(Client().request("GET", _routes(name, project)[0], version=version)["content"])
    if sys.stdout.isatty():
        say(text_of(content))
    else:
        sys.stdout.buffer.write(content)


@rules.command()
def versions(name: Name, project: Project = None, as_json: AsJson = False) -> None:
    """List the versions that the server keeps of a file."""
    kept = Client().request("GET", _routes(name, project)[0])["versions"]
    report({"versions": kept}, "\n".join(map(_version_line, kept)), as_json=as_json)


@rules.command()
def restore(name: Name, version: int, project: Project = None) -> None:
    """Make an earlier version the latest."""
    Client().request("POST", f"{_routes(name, project)[0]}/restore", {"version": version})
    say("Restored on the server. Devices receive it at their next sync.")


@rules.command()
def remove(name: Name, project: Project = None, yes: Yes = False) -> None:
    """Remove the server's copy of a file or folder, with all versions. Devices keep theirs."""
    routes = _routes(name, project, or_folder=True)
    if agreed(f"Remove {counted(len(routes), 'file')} from the server?", yes=yes, default=False):
        for route in routes:
            Client().request("DELETE", route)
        say("Removed. Devices keep their files, and do not send them again unasked.")
