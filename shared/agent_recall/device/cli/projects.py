"""Commands for projects and sessions."""

from typing import Annotated

import typer

from agent_recall.device.cli.forgetting import forget_session
from agent_recall.device.cli.output import counted, note, report, say
from agent_recall.device.cli.shared import AsJson, ProjectOption, here
from agent_recall.device.client import ApiError, Unreachable
from agent_recall.device.home import DeviceError

app = typer.Typer()
project = typer.Typer(help="List, rename and merge projects.", no_args_is_help=True)
session = typer.Typer(help="List and forget captured sessions.", no_args_is_help=True)


def _tell_server(paused: bool) -> str:
    client, place = here()
    reply = client.request("PATCH", "/api/projects", {"project": place.project, "paused": paused})
    return str(reply["project"]["name"])


@app.command()
def pause() -> None:
    """Stop capture and injection for this project."""
    place = here()[1]
    # The device's own switch comes first: it works with the server away, and keeps events from leaving.
    if not place.is_paused():
        place.set_paused("device")
    try:
        name = _tell_server(True)
        place.set_paused("server")
    except (ApiError, Unreachable) as error:
        name = place.project
        note(f"Only on this device, since the server was not told. {error}")
    say(f"Paused {name}: nothing is captured or injected until `agent-recall resume`.")


@app.command()
def resume() -> None:
    """Start capture and injection again for this project."""
    place = here()[1]
    try:
        name = _tell_server(False)
    except (ApiError, Unreachable) as error:
        if not place.is_paused_here_only():
            raise DeviceError(f"Nothing was resumed, since the server was not told. {error}") from None
        name = place.project
    place.set_paused(None)
    say(f"Resumed {name}.")


@project.command("list")
def list_projects(as_json: AsJson = False) -> None:
    """List your projects, with the remotes and folders that they are known by."""
    reply = here()[0].request("GET", "/api/projects")
    lines = []
    for entry in reply["projects"]:
        state = " (paused)" if entry["pausedAt"] and not entry["resumedAt"] else ""
        state += "".join(f" #{tag}" for tag in entry.get("tags", []))
        lines += [f"{entry['name']}{state} · {entry['id']}", *(f"  {alias}" for alias in entry["aliases"])]
    report(reply, "\n".join(lines) or "No projects yet.", as_json=as_json)


@project.command()
def rename(name: str, which: ProjectOption = None, as_json: AsJson = False) -> None:
    """Give this folder's project another name."""
    client, place = here()
    reply = client.request("PATCH", "/api/projects", {"project": which or place.project, "name": name})
    report(reply, f"The project is now called {reply['project']['name']}.", as_json=as_json)


@project.command()
def tag(
    tags: Annotated[list[str] | None, typer.Argument(help="With none, its tags are removed.")] = None,
    which: ProjectOption = None,
    as_json: AsJson = False,
) -> None:
    """Set the tags of this folder's project, by which sessions can be filtered."""
    client, place = here()
    reply = client.request("PATCH", "/api/projects", {"project": which or place.project, "tags": tags or []})
    report(
        reply,
        f"{reply['project']['name']}: {', '.join(reply['project']['tags']) or 'no tags'}",
        as_json=as_json,
    )


@project.command()
def merge(
    into: Annotated[str, typer.Argument(help="The name or id of the project that stays.")],
    which: ProjectOption = None,
    as_json: AsJson = False,
) -> None:
    """Make this folder's project part of another."""
    client, place = here()
    reply = client.request("POST", "/api/projects/merge", {"project": which or place.project, "into": into})
    report(reply, f"Merged into {reply['project']['name']}.", as_json=as_json)


@session.command("list")
def list_sessions(
    text: Annotated[str, typer.Argument(help="Part of an id or a project's name.")] = "",
    as_json: AsJson = False,
) -> None:
    """List the latest sessions."""
    reply = here()[0].request("GET", "/api/sessions", q=text)
    lines = (
        f"{entry['sessionId']} · {', '.join(entry['projects']) or 'no project'} · "
        f"{counted(entry['memoryCount'], 'record')} · {entry['lastAt'][:16].replace('T', ' ')} UTC"
        for entry in reply["sessions"]
    )
    report(reply, "\n".join(lines) or "No sessions.", as_json=as_json)


session.command("forget")(forget_session)
