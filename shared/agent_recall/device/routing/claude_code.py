"""Claude Code takes its service from `env` in `settings.json`, where an empty value unsets the shell's."""

import os
from pathlib import Path
from typing import Any

from agent_recall.device.clients.claude_code import ClaudeCode
from agent_recall.device.clients.json_file import JsonText
from agent_recall.device.home import DeviceError
from agent_recall.device.routing.profiles import Profile
from agent_recall.device.routing.proxy import OUR_HEADERS, Proxy
from agent_recall.device.routing.target import Changes, Document, Shell, Switchable, mapping, variables
from agent_recall.kernel.wire import TOKEN_HEADER

URL, HEADERS = "ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS"
_BEARER, _KEY, _MODEL = "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "ANTHROPIC_MODEL"
_TIERS = tuple(f"ANTHROPIC_DEFAULT_{tier}_MODEL" for tier in ("HAIKU", "SONNET", "OPUS"))
_MODELS = (_MODEL, *_TIERS, "ANTHROPIC_SMALL_FAST_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL")
_CLOUDS = tuple(f"CLAUDE_CODE_USE_{cloud}" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY"))
_OF_A_SERVICE = (URL, HEADERS, _BEARER, _KEY, *_MODELS, *_CLOUDS)
_OFFICIAL = "https://api.anthropic.com"


def effective(settings: Document, shell: Shell) -> dict[str, str]:
    given = {**shell, **mapping(settings, "env")}
    return {name: str(value) for name, value in given.items() if value not in ("", None)}


def _cloud(env: Shell) -> str | None:
    return next((name for name in _CLOUDS if env.get(name, "0").lower() not in ("0", "false")), None)


def _is_official(env: Shell) -> bool:
    return env.get(URL, _OFFICIAL).rstrip("/") == _OFFICIAL and not _cloud(env)


def _theirs(headers: str) -> list[str]:
    return [line for line in headers.splitlines() if not line.strip().lower().startswith(OUR_HEADERS)]


class ClaudeCodeTarget(Switchable):
    name, title = ClaudeCode.name, ClaudeCode.title

    @property
    def file(self) -> Path:
        return ClaudeCode().folder / "settings.json"

    def parse(self, text: str) -> Document:
        return JsonText(text)

    def is_installed(self) -> bool:
        return ClaudeCode().is_installed()

    def shell(self, *, has_written: bool) -> dict[str, str]:
        found = variables(*_OF_A_SERVICE)
        # A command that Claude Code runs has the variables that we wrote, as if they were the user's.
        if TOKEN_HEADER in found.get(HEADERS, "") or (has_written and os.environ.get("CLAUDECODE")):
            return {}
        return {name: "set" if name in (_BEARER, _KEY) else value for name, value in found.items()}

    def with_profile(self, profile: Profile, settings: Document, shell: Shell) -> Changes:
        env = effective(settings, shell)
        # What was meant for one service, above all its key, must not go to another.
        leaves = bool(profile.base_url) or not _is_official(env)
        wanted = {name: "" for name in _OF_A_SERVICE if leaves and name in env}
        if profile.base_url:
            # With no key of ours, Claude Code would send the service the user's sign-in.
            key = {_KEY if profile.is_api_key else _BEARER: profile.key or "none"}
            wanted |= {URL: profile.base_url, _BEARER: "", _KEY: "", **key}
        if profile.model:
            wanted |= dict.fromkeys((_MODEL, *_TIERS) if profile.base_url else (_MODEL,), profile.model)
        changes: Changes = {("env", name): value for name, value in wanted.items()}
        return changes | ({("apiKeyHelper",): ""} if leaves and settings.get(["apiKeyHelper"]) else {})

    def through(self, proxy: Proxy, settings: Document, shell: Shell) -> Changes:
        env = effective(settings, shell)
        if cloud := _cloud(env):
            raise DeviceError(f"{cloud} is set, and the proxy does not speak that API. Use hooks instead.")
        ours = [f"{name}: {value}" for name, value in proxy.headers(self.name).items()]
        return {
            ("env", URL): f"{proxy.url}/anthropic" if _is_official(env) else proxy.address(env[URL]),
            ("env", HEADERS): "\n".join([*_theirs(env.get(HEADERS, "")), *ours]),
        }

    def release(self, settings: Document, route: tuple[str, ...], was: Any) -> bool:
        """Our token must not stay among headers that now go to the provider."""
        if route == ("env", HEADERS) and isinstance(headers := settings.get(route), str):
            settings.swap(route, "\n".join(_theirs(headers)))
        return True
