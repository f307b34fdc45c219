"""The agents that `connect` can set up."""

from collections.abc import Iterator
from contextlib import suppress

from agent_recall.device.client import ApiError, Unreachable
from agent_recall.device.clients.base import PROFILE, AgentClient
from agent_recall.device.clients.claude_code import ClaudeCode
from agent_recall.device.clients.codex import Codex
from agent_recall.device.clients.cursor import Cursor
from agent_recall.device.clients.grok import Grok
from agent_recall.device.clients.kimi import Kimi
from agent_recall.device.clients.scripted import OpenCode, Pi
from agent_recall.device.home import DeviceError
from agent_recall.device.tool_list import catalogue

CLIENTS: dict[str, AgentClient] = {
    client.name: client for client in (ClaudeCode(), Codex(), OpenCode(), Pi(), Cursor(), Kimi(), Grok())
}


def fetch_tools(profile: str = PROFILE) -> None:
    """The list is kept, since an agent may be started while the server is away."""
    with suppress(ApiError, Unreachable):
        catalogue(profile)


def repair_gateways() -> Iterator[str]:
    """For a start-up, which nothing here may stop. It gives what the user should know."""
    for client in CLIENTS.values():
        try:
            if client.repair_gateway():
                yield f"Repaired {client.title}'s connection to the gateway."
        except (DeviceError, OSError) as error:
            yield f"{client.title}'s connection to the gateway was not checked. {error}"


def named(names: list[str]) -> list[AgentClient]:
    """By our name for each, or by its program's."""
    known = CLIENTS | {client.program: client for client in CLIENTS.values()}
    if unknown := [name for name in names if name.lower() not in known]:
        raise DeviceError(f"Cannot set up {', '.join(unknown)}. Choose from: {', '.join(CLIENTS)}.")
    return list(dict.fromkeys(known[name.lower()] for name in names))
