"""The command that takes in a whole repository."""

import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agent_recall.device.cli.distilling import estimated
from agent_recall.device.cli.knowledge import built, progress
from agent_recall.device.cli.output import counted, note, report
from agent_recall.device.cli.shared import AsJson, Yes, agreed, on_terminal
from agent_recall.device.client import Client

if TYPE_CHECKING:
    from agent_recall.device.building import Tell

app = typer.Typer()


@app.command("cold-start")
def cold_start(
    source: Annotated[str, typer.Argument(metavar="[FOLDER|URL]", help="A repository.")] = ".",
    ref: Annotated[str | None, typer.Option(help="For a URL: a branch, a tag or a commit.")] = None,
    drafts: Annotated[int, typer.Option(min=0, max=30, help="Draft skills from so many sessions.")] = 5,
    no_model: Annotated[bool, typer.Option("--no-model", help="Ask no model.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Make a repository's code graph and wiki, and memories and drafts of skills from its past sessions."""
    from agent_recall.device.code.checkouts import opened
    from agent_recall.device.cold_start import take_in

    with progress() as tell, opened(source, ref) as files:
        client = files.client(Client(timeout=3600))
        taken = take_in(client, files, tell, topics=not no_model)
    lesson = {"project": taken["project"], "drafts": drafts, "useModel": not no_model}
    lesson["useModel"] = _may_ask(client.request("POST", "/api/cold-start/estimate", lesson), yes=yes)
    plan = client.request("POST", "/api/cold-start", lesson)
    with progress() as tell:
        taken["notes"] += _wait(client, tell)
    memories = client.request("POST", "/api/cold-start/estimate", lesson | {"useModel": False})["memories"]
    waiting = [
        d
        for d in client.request("GET", "/api/skill-drafts")["drafts"]
        if d["transcript"] in plan["draftedFrom"]
    ]
    lines = [
        *taken["notes"],
        *(built(taken[part]) for part in ("code", "wiki") if taken[part]),
        f"Read {counted(plan['sessions'], 'session')}. Distilled memories of {plan['project']}: {memories}",
        *(
            f"Draft to review: agent-recall skills drafts {draft['id'][:8]}  # {draft['name']}"
            for draft in waiting
        ),
    ]
    learnt = {"sessions": plan["sessions"], "memories": memories, "drafts": waiting}
    report(taken | learnt, "\n".join(lines), as_json=as_json)
    if not (taken["code"] or taken["wiki"] or plan["sessions"]):
        raise typer.Exit(1)


def _may_ask(plan: dict[str, Any], *, yes: bool) -> bool:
    """Whether a model is to read the sessions."""
    calls = len(plan["draftedFrom"])
    if not (calls or (plan["model"] and plan["sessions"])):
        return False
    facts = [estimated(plan)] * bool(plan["sessions"]) + [f"Drafting skills: {counted(calls, 'call')}."]
    if not (yes or on_terminal()):
        note(" ".join([*facts, "The rules alone read them now. For your model, run it again with --yes."]))
        return False
    return agreed(" ".join([*facts, "Use your model?"]), yes=yes)


def _wait(client: Client, tell: "Tell") -> list[str]:
    """Until all is read, or the model has to wait. Return what is worth telling of that."""
    pause = 0.05
    while (status := client.request("GET", "/api/distill"))["waiting"] and not status["hold"]:
        tell("Reading what was said. This goes on if you press Ctrl-C", 0, 0)
        time.sleep(pause := min(pause * 1.5, 2))
    if status["hold"]:
        return [f"The rest waits: {status['hold']['message']}"]
    return ["Some of the reading failed. See: agent-recall distill"] * bool(status["failed"])
