"""What the commands for skills have in common."""

from typing import Annotated, Any

import typer

from agent_recall.device.cli.output import counted, note

Which = Annotated[str, typer.Argument(metavar="SKILL", help="Its name, or its id.")]
Version = Annotated[int | None, typer.Option("--version", min=1, help="Another than the latest.")]


def line(skill: dict[str, Any]) -> str:
    facts = [skill["name"], f"version {skill['version']}", counted(skill["fileCount"], "file")]
    facts += [f"by {skill['author']['name']}", skill["id"]] if skill["author"] else []
    facts += [skill["visibility"]] * (skill["visibility"] != "private") + ["archived"] * skill["isArchived"]
    return " · ".join(facts + [counted(skill["useCount"], "use")] * bool(skill["useCount"]))


def added(reply: dict[str, Any]) -> str:
    return f"{'Unchanged:' if reply['unchanged'] else 'Added'} {line(reply['skill'])}"


def tell_namesakes(namesakes: list[dict[str, Any]]) -> None:
    for other in namesakes:
        whose = f"{other['author']['name']} has" if other["author"] else "You have"
        note(f"{whose} another skill named {other['name']}. To mean that one, give its id: {other['id']}")
