"""This device's own folder and settings. The hook imports this, so it uses the standard library only."""

from __future__ import annotations

import json
import os

from agent_recall.kernel.files import write_atomically
from agent_recall.kernel.wire import AGENT_TOKEN, DEFAULT_HOME, DEFAULT_PORT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SETTINGS = "device.json"


class DeviceError(Exception):
    """Something on this computer is in the way. The message says what, and how to mend it."""


def home() -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get("AGENT_RECALL_HOME") or DEFAULT_HOME))


def path(*parts: str) -> str:
    return os.path.join(home(), *parts)


def read(*parts: str) -> dict[str, Any]:
    """One of our own JSON files. A missing one is empty."""
    try:
        with open(path(*parts), "rb") as file:
            data = json.loads(file.read())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise DeviceError(f"{path(*parts)} cannot be read ({error}). Mend it, or delete it.") from None
    if not isinstance(data, dict):
        raise DeviceError(f"{path(*parts)} should hold a JSON object. Mend it, or delete it.")
    return data


def read_or_empty(*parts: str) -> dict[str, Any]:
    try:
        return read(*parts)
    except DeviceError:
        return {}


def write(data: dict[str, Any], *parts: str, durable: bool = True) -> None:
    os.makedirs(home(), mode=0o700, exist_ok=True)
    write_atomically(path(*parts), json.dumps(data, indent=2).encode() + b"\n", durable=durable)


def update_settings(**changes: object) -> None:
    write({"format": 1, **read_or_empty(SETTINGS), **changes}, SETTINGS)


def server(settings: dict[str, Any], *, for_agent: bool = False) -> tuple[str, str]:
    """The server's address and the token for it. Agents get the token that reaches memory only."""
    url = os.environ.get("AGENT_RECALL_URL") or settings.get("url") or f"http://127.0.0.1:{DEFAULT_PORT}"
    saved = (for_agent and settings.get("agentToken")) or settings.get("token") or ""
    return str(url).strip().rstrip("/"), str(os.environ.get("AGENT_RECALL_TOKEN") or saved).strip()


def team_agent() -> str:
    """Tells which team agent this process runs as, in place of the device's user. Else it is empty."""
    token = os.environ.get("AGENT_RECALL_TOKEN", "").strip()
    return token.removeprefix(AGENT_TOKEN)[:8].encode().hex() if token.startswith(AGENT_TOKEN) else ""


def device_id() -> str:
    """The host's name when first asked. It is kept, since a laptop's name changes with its network."""
    if not (known := read_or_empty("identity.json").get("device")):
        import socket

        known = socket.gethostname()[:100] or "device"
        try:  # noqa: SIM105 (contextlib is an import that the hook can do without)
            write({"device": known}, "identity.json", durable=False)
        except OSError:
            pass
    return str(known)


def device_key() -> str:
    """Tells this device from another of the same name."""
    if not read("key.json").get("key"):
        from agent_recall.device.locks import Lock

        with Lock(path("state", "key.lock")):
            if not read("key.json").get("key"):
                write({"key": os.urandom(16).hex()}, "key.json")
    return str(read("key.json")["key"])


def is_disabled() -> bool:
    return os.environ.get("AGENT_RECALL_DISABLED", "").strip().lower() in ("1", "true", "yes", "on")
