"""Claude Code: hooks and permissions in `settings.json`, the MCP server in `.claude.json`."""

import os
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from agent_recall.device.clients import claude_status_line
from agent_recall.device.clients.base import (
    GATEWAY_NAME,
    SAFE_TOOLS,
    SERVER_NAME,
    AgentClient,
    Edits,
    Finding,
)
from agent_recall.device.clients.json_file import JsonText

_ALLOW = ["permissions", "allow"]
_RULES = [f"mcp__{SERVER_NAME}__{tool}" for tool in SAFE_TOOLS]
_SERVERS = ["mcpServers"]
#: A server's name alone allows all of its tools.
_GATEWAY_RULE = f"mcp__{GATEWAY_NAME}"


class ClaudeCode(AgentClient):
    name = "claude-code"
    title = "Claude Code"
    program = "claude"
    hooks = MappingProxyType(
        dict.fromkeys(
            ["SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "Stop", "SessionEnd"], 5
        )
    )

    @property
    def folder(self) -> Path:
        return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")

    @property
    def hooks_file(self) -> Path:
        return self.folder / "settings.json"

    @property
    def _servers_file(self) -> Path:
        return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"

    def plan(self) -> str:
        return (
            f"add hooks to {self.hooks_file}, add the MCP server to {self._servers_file}, "
            "and allow the memory tools, all but memory_forget, to run without asking"
        )

    def connect(self) -> list[str]:
        edits = Edits(self.name)
        with edits.file(self.hooks_file, JsonText) as settings:
            self._add_hooks(edits, settings)
            edits.note_containers(settings, _ALLOW)
            allowed = settings.get(_ALLOW) or []
            edits.receipt.setdefault("theirRules", [rule for rule in _RULES if rule in allowed])
            for rule in _RULES:
                if rule not in allowed:
                    settings.append(_ALLOW, rule)
        self._put_server(edits, SERVER_NAME)
        edits.write()
        return []

    def disconnect(self) -> bool:
        was_wrapped = claude_status_line.unwrap(self.hooks_file)
        edits = Edits(self.name)
        self._drop_gateway(edits)
        ours = [rule for rule in _RULES if rule not in edits.receipt.get("theirRules", [])]
        with edits.file(self.hooks_file, JsonText) as settings:
            was_connected = bool(edits.receipt or self.hook_commands())
            self._remove_hooks(edits, settings)
            if was_connected and settings.remove(_ALLOW, lambda _, rule: rule in ours):
                edits.tidy(settings, _ALLOW)
        self._drop_server(edits, SERVER_NAME)
        return edits.write_undone() or was_wrapped

    def is_connected(self) -> bool:
        return super().is_connected() or claude_status_line.is_wrapped(self.hooks_file)

    def mcp_entry(self) -> Mapping[str, Any] | None:
        return self._entry(SERVER_NAME)

    def gateway_entry(self) -> Mapping[str, Any] | None:
        return self._entry(GATEWAY_NAME)

    def findings(self) -> list[Finding]:
        with Edits(self.name).file(self.hooks_file, JsonText) as settings:
            if settings.get(["disableAllHooks"]):
                fix = f"Remove disableAllHooks from {self.hooks_file}."
                return [Finding(f"{self.name} hooks", "all hooks are switched off", fix, is_broken=True)]
        return []

    def _put_gateway(self, edits: Edits) -> None:
        self._put_server(edits, GATEWAY_NAME)

    def _trust_gateway(self, edits: Edits) -> None:
        with edits.file(self.hooks_file, JsonText) as settings:
            is_trusted = _GATEWAY_RULE in (settings.get(_ALLOW) or [])
            edits.receipt.setdefault("theirGatewayRule", is_trusted)
            if not is_trusted:
                settings.append(_ALLOW, _GATEWAY_RULE)

    def _drop_gateway(self, edits: Edits) -> None:
        is_theirs = edits.receipt.pop("theirGatewayRule", not self.gateway_entry())
        with edits.file(self.hooks_file, JsonText) as settings:
            if not is_theirs and settings.remove(_ALLOW, lambda _, rule: rule == _GATEWAY_RULE):
                edits.tidy(settings, _ALLOW)
        self._drop_server(edits, GATEWAY_NAME)

    def _entry(self, name: str) -> Mapping[str, Any] | None:
        with Edits(self.name).file(self._servers_file, JsonText) as servers:
            entry: Mapping[str, Any] | None = servers.get([*_SERVERS, name])
        return entry

    def _put_server(self, edits: Edits, name: str) -> None:
        with edits.file(self._servers_file, JsonText) as servers:
            edits.note_containers(servers, _SERVERS)
            present, bridge = servers.get([*_SERVERS, name]), self._bridge(is_gateway=name == GATEWAY_NAME)
            # The user's own additions to our entry stay. An entry for another transport is replaced.
            kept = present if isinstance(present, dict) and "command" in present else {}
            # Without alwaysLoad the tools sit behind a search, and an agent does not use them unasked.
            servers.set([*_SERVERS, name], {**kept, "type": "stdio", **bridge, "alwaysLoad": True})

    def _drop_server(self, edits: Edits, ours: str) -> None:
        with edits.file(self._servers_file, JsonText) as servers:
            if servers.remove(_SERVERS, lambda name, _: name == ours):
                edits.tidy(servers, _SERVERS)
