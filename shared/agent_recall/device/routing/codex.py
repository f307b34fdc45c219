"""Codex takes its service from `config.toml`. We add one provider, and never write `auth.json`."""

import json
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from agent_recall.device.clients.codex import Codex
from agent_recall.device.clients.toml_file import TomlText
from agent_recall.device.home import DeviceError
from agent_recall.device.routing.profiles import Profile
from agent_recall.device.routing.proxy import Proxy
from agent_recall.device.routing.target import Changes, Document, Shell, Switchable, mapping

#: One id for every profile and for the proxy, since Codex lists past sessions by their provider's id.
_OURS = "agent-recall"
_PROVIDER, _MODEL, _TABLE = ("model_provider",), ("model",), ("model_providers", _OURS)
_CHATGPT = "https://chatgpt.com/backend-api/codex"


def provider_id(settings: Document) -> str:
    return str(settings.get(_PROVIDER) or "openai")


def service(base_url: str) -> dict[str, Any]:
    return {"name": "Agent Recall", "base_url": base_url, "wire_api": "responses"}


def _uses_chatgpt() -> bool:
    with suppress(OSError, ValueError, AttributeError):
        auth = json.loads((Codex().folder / "auth.json").read_bytes())
        mode = auth.get("auth_mode") or ("apikey" if auth.get("OPENAI_API_KEY") else auth.get("tokens"))
        return bool(mode) and str(mode).lower() != "apikey"
    with suppress(OSError, subprocess.TimeoutExpired):  # It may be in the system's keyring.
        if program := shutil.which(Codex.program):
            asked = subprocess.run(
                [program, "login", "status"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=20,
                check=False,
            )
            return b"using ChatGPT" in asked.stdout + asked.stderr
    return False


class CodexTarget(Switchable):
    name, title = Codex.name, Codex.title

    @property
    def file(self) -> Path:
        return Codex().folder / "config.toml"

    def parse(self, text: str) -> Document:
        return TomlText(text)

    def is_installed(self) -> bool:
        return Codex().is_installed()

    def with_profile(self, profile: Profile, settings: Document, shell: Shell) -> Changes:
        changes: Changes = {_MODEL: profile.model} if profile.model else {}
        if profile.base_url:
            key = {"experimental_bearer_token": profile.key} if profile.key else {}
            return changes | {_PROVIDER: _OURS, _TABLE: service(profile.base_url) | key}
        if provider_id(settings) == "openai" and not settings.get(["openai_base_url"]):
            return changes
        return {_PROVIDER: None, ("openai_base_url",): None, _MODEL: None, **changes}

    def through(self, proxy: Proxy, settings: Document, shell: Shell) -> Changes:
        if (chosen := provider_id(settings)) == "openai":  # The built-in one takes no headers.
            table = service(settings.get(["openai_base_url"])) | {"requires_openai_auth": True}
        else:
            table = mapping(settings, "model_providers", chosen)
        if not table or "aws" in table:
            raise DeviceError(f"The proxy cannot stand in for the provider {chosen}. Use hooks instead.")
        base_url = table.get("base_url")
        if not base_url and table.get("requires_openai_auth") and _uses_chatgpt():
            base_url = _CHATGPT
        changed = {
            "base_url": proxy.address(str(base_url)) if base_url else f"{proxy.url}/openai/v1",
            "supports_websockets": False,
            "http_headers": {
                **mapping(settings, "model_providers", chosen, "http_headers"),
                **proxy.headers(self.name),
            },
        }
        return {_PROVIDER: _OURS, _TABLE: table | changed}

    def release(self, settings: Document, route: tuple[str, ...], was: Any) -> bool:
        """The table is ours. So is a model that was picked meanwhile, which is one of our service."""
        if route not in (_MODEL, _TABLE):
            return True
        settings.swap_back(route, was)
        return False
