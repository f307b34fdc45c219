"""`connect --proxy` and `disconnect --proxy`."""

from collections.abc import Callable
from dataclasses import replace

from agent_recall.device.cli.output import note, say
from agent_recall.device.cli.shared import agreed
from agent_recall.device.client import ApiError
from agent_recall.device.home import DeviceError
from agent_recall.device.routing.pasting import PASTED
from agent_recall.device.routing.proxy import Proxy, refusal
from agent_recall.device.routing.switch import Switch
from agent_recall.device.routing.targets import TARGETS, our_name

_KNOWN = (*TARGETS, *PASTED)


def _named(names: list[str]) -> list[str]:
    if unknown := [name for name in names if our_name(name) not in _KNOWN]:
        raise DeviceError(
            f"Cannot set up {', '.join(unknown)} for the proxy. Choose from: {', '.join(_KNOWN)}."
        )
    return list(dict.fromkeys(map(our_name, names)))


def _consent(title: str, proxy: Proxy) -> str:
    return (
        f"Send {title}'s requests through {proxy.url}? It then depends on the Agent Recall server: while "
        "that is down, it gets no answers. The server sees every request, with its key or sign-in, adds "
        "memory to it, and captures each turn."
    )


def _each(names: list[str], act: Callable[[str], None]) -> list[str]:
    """Return the problems. One client's hold up no other."""
    problems = []
    for name in names:
        try:
            act(name)
        except (DeviceError, ApiError) as error:
            problems.append(f"{name}: {error}")
    return problems


def connect(names: list[str], base_url: str | None, model: str | None, *, yes: bool) -> None:
    chosen = _named(names) or [name for name, target in TARGETS.items() if target.is_installed()]
    if not chosen:
        raise DeviceError(f"No agent was found. Name one: {', '.join(_KNOWN)}.")
    if (base_url or model) and not set(chosen) <= set(PASTED):
        raise DeviceError(
            f"--base-url and --model are for {', '.join(PASTED)}. The others keep the service that they use."
        )
    if reason := next(filter(None, map(refusal, chosen)), None):
        raise DeviceError(reason)
    proxy = Proxy.of_this_device()

    def act(name: str) -> None:
        if name in TARGETS:
            _write(Switch(TARGETS[name]), proxy, yes=yes)
        elif agreed(_consent(PASTED[name].title, proxy), yes=yes, default=False):
            own = replace(proxy, stored={}, wanted={})
            settings = PASTED[name].settings(own, base_url, model or "YOUR_MODEL")
            own.store()
            say(settings)
            note("Nothing was written. Paste this, which holds your agents' token; to undo it, take it out.")

    if problems := _each(chosen, act):
        raise DeviceError("\n".join(problems))


def _write(switch: Switch, proxy: Proxy, *, yes: bool) -> None:
    target = switch.target
    question = f"{_consent(target.title, proxy)}{target.caveat} This changes {switch.file}."
    if agreed(question, yes=yes, default=False):
        done = f"From its next session {target.title} goes through the proxy, and depends on the server."
        say(" ".join([done + target.caveat, *switch.connect(proxy)]))
        say(f"To undo that, also with the server down: agent-recall disconnect --proxy {target.name}")


def is_connected(name: str) -> bool:
    return name in TARGETS and Switch(TARGETS[name]).proxy is not None


def is_for_proxy_only(name: str) -> bool:
    from agent_recall.device.clients import CLIENTS

    return our_name(name) in _KNOWN and our_name(name) not in CLIENTS


def disconnect(names: list[str], *, yes: bool, is_all_of_it: bool = False) -> list[str]:
    """Return the problems. As a part of plain `disconnect`, it is given other clients too."""
    asked = _named([name for name in names if not is_all_of_it or our_name(name) in _KNOWN])

    def act(name: str) -> None:
        if name in PASTED:
            say(f"We wrote nothing for {PASTED[name].title}. Take out the settings that you pasted.")
        elif (switch := Switch(TARGETS[name])).proxy is None:
            if not is_all_of_it or (names and is_for_proxy_only(name)):
                say(f"{switch.target.title} does not go through the proxy.")
        elif agreed(f"Take {switch.target.title} off the proxy?", yes=yes):
            say(" ".join([f"Took {switch.target.title} off the proxy.", *switch.disconnect()]))

    return _each(asked if names else list(TARGETS), act)


def leave(why_not: Callable[[str], object] = refusal) -> None:
    """After a choice that the proxy cannot keep, since a client would go on sending it every turn."""

    def act(name: str) -> None:
        if (switch := Switch(TARGETS[name])).proxy and why_not(name):
            say(" ".join([f"Took {switch.target.title} off the proxy.", *switch.disconnect()]))

    for problem in _each(list(TARGETS), act):
        note(f"It may still go through the proxy. {problem}")
