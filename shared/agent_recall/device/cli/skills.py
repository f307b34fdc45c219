"""Commands for the skill library."""

from base64 import b64encode
from pathlib import Path
from typing import Annotated, Any

import typer

from agent_recall.device.cli.output import counted, report, say
from agent_recall.device.cli.shared import AsJson, Yes, agreed, route
from agent_recall.device.client import Client

skills = typer.Typer(help="Keep skills in your library.", no_args_is_help=True)

Which = Annotated[str, typer.Argument(metavar="SKILL", help="Its name, or its id.")]


def _line(skill: dict[str, Any]) -> str:
    return f"{skill['name']} · version {skill['version']} · {counted(skill['fileCount'], 'file')}"


@skills.command()
def add(
    folder: Annotated[Path, typer.Argument(help="It holds a SKILL.md.")], as_json: AsJson = False
) -> None:
    """Add a skill, or a new version of one. Nothing is installed or run."""
    from agent_recall.device.skill_files import read_skill

    name, found = read_skill(folder)
    files = [file._asdict() | {"content": b64encode(file.content).decode()} for file in found]
    reply = Client(timeout=600).request("POST", "/api/skills", {"files": files, "folderName": name})
    report(
        reply, f"{'Unchanged:' if reply['unchanged'] else 'Added'} {_line(reply['skill'])}", as_json=as_json
    )


@skills.command("list")
def list_skills(as_json: AsJson = False) -> None:
    """List your skills."""
    reply = Client().request("GET", "/api/skills")
    lines = (f"{_line(skill)}\n    {skill['description']}" for skill in reply["skills"])
    report(
        reply, "\n".join(lines) or "No skills. Add one with: agent-recall skills add FOLDER", as_json=as_json
    )


@skills.command()
def show(which: Which, as_json: AsJson = False) -> None:
    """Print a skill's SKILL.md."""
    reply = Client().request("GET", route("skills", which))
    report(reply, reply["markdown"].rstrip(), as_json=as_json)


@skills.command()
def remove(which: Which, yes: Yes = False) -> None:
    """Remove a skill from the library, with every version. Its folder stays."""
    client = Client()
    skill = client.request("GET", route("skills", which))["skill"]
    question = f"Remove {skill['name']} and its {counted(skill['version'], 'version')}?"
    if agreed(question, yes=yes, default=False):
        client.request("DELETE", route("skills", skill["id"]))
        say("Removed.")
