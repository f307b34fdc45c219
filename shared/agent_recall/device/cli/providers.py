"""Commands for the services that Claude Code and Codex use."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from agent_recall.device.cli.account import ask_secret
from agent_recall.device.cli.output import report, say
from agent_recall.device.cli.shared import AsJson, Yes, agreed

if TYPE_CHECKING:
    from agent_recall.device.routing.profiles import Profile
    from agent_recall.device.routing.target import Switchable

provider = typer.Typer(help="Switch Claude Code and Codex between services.", no_args_is_help=True)

Agent = Annotated[str, typer.Argument(metavar="CLIENT", help="claude-code or codex.")]
Name = Annotated[str, typer.Argument(help="The profile's name. `official` is the agent's own sign-in.")]


def _found(client: str, name: str) -> tuple["Switchable", "Profile"]:
    from agent_recall.device.routing import profiles, targets

    target = targets.switchable(client)
    return target, profiles.find(target.name, name)


def _line(profile: dict[str, Any]) -> str:
    key = profile["keyPreview"] and f"key {profile['keyPreview']}"
    facts = [profile["name"], profile["baseUrl"] or "its own sign-in", profile["model"], key]
    return " · ".join(filter(None, facts))


@provider.command()
def add(
    client: Agent,
    name: Annotated[str, typer.Argument(help="A name for the profile.")],
    base_url: Annotated[str, typer.Option(help="A compatible service. Default: the official one.")] = "",
    model: Annotated[str, typer.Option(help="As the service calls it.")] = "",
    no_key: Annotated[bool, typer.Option("--no-key", help="The service takes no key.")] = False,
    x_api_key: Annotated[
        bool, typer.Option("--x-api-key", help="Claude Code sends the key in that header, not as a bearer.")
    ] = False,
    replace: Annotated[bool, typer.Option("--replace", help="In place of one of this name.")] = False,
    as_json: AsJson = False,
) -> None:
    """Keep a profile, with a key that is asked for or read from stdin. No agent is changed."""
    from agent_recall.device.routing import managing, profiles, targets

    target = targets.switchable(client)
    key = ask_secret("API key") if base_url and not no_key else ""
    profile = profiles.drafted(target.name, name, base_url, model, key, is_api_key=x_api_key)
    lines = [
        f"Added {_line(profile.shown())}",
        *managing.add(target, profile, replace=replace),
        f"Try it: agent-recall provider test {target.name} {profile.name}",
    ]
    report({"profile": profile.shown()}, "\n".join(lines), as_json=as_json)


@provider.command("list")
def list_profiles(as_json: AsJson = False) -> None:
    """List this device's profiles, and which are in use."""
    from agent_recall.device.routing.managing import overview

    clients, lines = overview(), []
    for client in clients:
        lines.append(client["title"] + f", through {client['proxy']}" * bool(client["proxy"]))
        lines += (f"  {_line(p)}" + " (in use)" * (p["name"] == client["inUse"]) for p in client["profiles"])
    report({"clients": clients}, "\n".join(lines), as_json=as_json)


@provider.command("test")
def try_profile(client: Agent, name: Name, as_json: AsJson = False) -> None:
    """Have the agent ask the profile's service for one word. No agent is changed."""
    from agent_recall.device.routing.managing import trial

    reply = trial(_found(client, name)[1])
    report(reply, f"It answered in {reply['latencyMs']} ms: {reply['reply']}", as_json=as_json)


@provider.command()
def use(client: Agent, name: Name, yes: Yes = False) -> None:
    """Write a profile into the agent's settings."""
    from agent_recall.device.routing.switch import Switch

    target, profile = _found(client, name)
    switch, where = Switch(target), profile.base_url or "its official service"
    question = (
        f"Point {target.title} at {where}? This writes {'the key to ' * bool(profile.key)}{switch.file}."
    )
    if agreed(question, yes=yes):
        say(" ".join([f"{target.title} uses {profile.name} from its next session.", *switch.use(profile)]))
        say(f"To put its settings back: agent-recall provider undo {target.name}")


@provider.command()
def undo(client: Agent) -> None:
    """Put the agent's settings back as they were before any profile. This needs no server."""
    from agent_recall.device.routing.switch import Switch
    from agent_recall.device.routing.targets import switchable

    if (switch := Switch(switchable(client))).profile is None:
        return say(f"{switch.target.title} uses no profile.")
    return say(" ".join([f"{switch.target.title} has its own settings back.", *switch.undo_profile()]))


@provider.command()
def remove(client: Agent, name: Name) -> None:
    """Delete a profile and its key."""
    from agent_recall.device.routing import managing

    managing.remove(*_found(client, name))
    say("Removed.")
