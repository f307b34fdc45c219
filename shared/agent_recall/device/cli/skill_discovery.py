"""The command for public skills."""

from typing import Annotated, Any

import typer

from agent_recall.device.cli.output import counted, note, report
from agent_recall.device.cli.shared import AsJson
from agent_recall.device.client import Client
from agent_recall.device.home import DeviceError

app = typer.Typer()


@app.command()
def discover(
    words: Annotated[list[str] | None, typer.Argument(help="What to search for.")] = None,
    need: Annotated[str | None, typer.Option(help="Describe it, and your model searches.")] = None,
    preview: Annotated[str | None, typer.Option(metavar="REF", help="Print this one's SKILL.md.")] = None,
    page: Annotated[int, typer.Option(min=1, help="Of the ranking.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Look on skills.sh: at the most installed skills, or for some."""
    if sum(map(bool, (words, need, preview))) > 1:
        raise DeviceError("Give one of these only: words, --need or --preview. Put a need in quotes.")
    client = Client(timeout=600)
    if preview:
        reply = client.request("GET", "/api/public-skills/preview", ref=preview)
        report(reply, f"Files: {', '.join(reply['files'])}\n\n{reply['markdown'].rstrip()}", as_json=as_json)
        if reply["problem"]:
            note(f"It cannot be added. {reply['problem']}")
        elif reply["isTaken"]:
            note("You have a skill of this name from elsewhere. Adding this one needs --replace.")
        return
    if need:
        reply = client.request("POST", "/api/public-skills/match", {"need": need})
        note(f"Searched for: {', '.join(reply['searches'])}")
    else:
        reply = client.request("GET", "/api/public-skills", q=" ".join(words or ()), page=page - 1)
    report(reply, "\n".join(map(_line, reply["skills"])) or "Nothing was found.", as_json=as_json)
    if reply["skills"] and not as_json:
        note(
            f"There are more: --page {page + 1}\n" * reply["hasMore"]
            + "Add one with: agent-recall skills add REF"
        )


def _line(skill: dict[str, Any]) -> str:
    return f"{skill['ref']} · {counted(skill['installs'], 'install')}" + f"\n    {skill['reason']}" * bool(
        skill["reason"]
    )
