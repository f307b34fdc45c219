"""Turns what a client hands a hook into our events."""

from __future__ import annotations

import json
import os
import re
from hashlib import sha256

from agent_recall.device.folders import now
from agent_recall.kernel.capture_rules import is_ignored_tool, without_injected
from agent_recall.kernel.secrets import Redactor, is_blank

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from agent_recall.device.git import WorkTree
    from agent_recall.device.workspace import Place

_MESSAGE_CHARACTERS = 100_000
_TOOL_CHARACTERS = 2000
#: Redaction sees this much more than is kept, so that a cut never leaves half a secret unrecognised.
_MARGIN = 4000
_KEY_ARGUMENTS = ("command", "cmd", "pattern", "query", "url", "description", "patchText")
_FILE_ARGUMENTS = ("file_path", "notebook_path", "filePath", "target_file")
_PATCHED = ("*** Update File: ", "*** Add File: ", "*** Delete File: ")

redact = Redactor(lambda pattern: re.compile(pattern, re.ASCII))


def clean(text: str, limit: int) -> str:
    """Valid Unicode, without secrets or our own injections, and within the limit."""
    text = redact(without_injected(text[: limit + _MARGIN].encode("utf-8", "replace").decode())).strip()
    return text if len(text) <= limit else text[: limit - 1] + "…"


def field(payload: dict[str, Any], name: str) -> str:
    value = payload.get(name)
    return value if isinstance(value, str) else ""


def to_event(
    client: str, payload: dict[str, Any], place: Place, tree: WorkTree | None = None
) -> dict[str, Any] | None:
    """None for what is not worth keeping."""
    hook, tool = field(payload, "hook_event_name"), field(payload, "tool_name")
    content = _content(hook, tool, payload, place)
    if is_blank(content):
        return None
    session = clean(field(payload, "session_id"), 128)
    turn = clean(field(payload, "prompt_id") or field(payload, "turn_id"), 128)
    # The same payload gives the same id, so a hook that is installed twice still captures once.
    identity = json.dumps(
        [client, session, hook, turn, field(payload, "tool_use_id"), content, place.project]
    )
    # Of a tool's call only the first line is ours, and it names the files that the call is about.
    checkout = tree and tree.describe(content.partition("\n")[0] if tool else content)
    event = {
        "v": 1,
        "eventId": f"evh_{sha256(identity.encode()).hexdigest()[:32]}",
        "hook": hook,
        "content": content,
        "sessionId": session,
        "turnId": turn,
        "toolName": clean(tool, 80),
        "project": place.project,
        "workspace": place.workspace,
        "client": client,
        "spooledAt": now(),
        "checkout": checkout,
    }
    return {name: value for name, value in event.items() if value}


def _content(hook: str, tool: str, payload: dict[str, Any], place: Place) -> str:
    if hook == "UserPromptSubmit":
        prompt = field(payload, "prompt")
        is_typed = not prompt.lstrip().startswith("<task-notification>")
        return clean(prompt, _MESSAGE_CHARACTERS) if is_typed else ""
    if hook == "Stop":
        # From the payload, since the transcript may not hold the answer yet.
        return clean(field(payload, "last_assistant_message"), _MESSAGE_CHARACTERS)
    if hook == "SessionEnd":
        return "The session ended."
    if hook in ("PostToolUse", "PostToolUseFailure") and tool and not is_ignored_tool(tool):
        call = clean(f"{tool}: {_subject(payload.get('tool_input'), place)}", _TOOL_CHARACTERS // 4)
        result = _flat(payload.get("tool_response", payload.get("error")))
        return f"{call}\n{clean(result, _TOOL_CHARACTERS)}".strip()
    return ""


def _subject(arguments: object, place: Place) -> str:
    """The files that a call names, or else its main argument."""
    if not isinstance(arguments, dict):
        arguments = {"command": arguments}
    main = next((_flat(arguments[name]) for name in _KEY_ARGUMENTS if arguments.get(name)), "")
    # A search has a `path` too, but is about its pattern.
    names = _FILE_ARGUMENTS if main else (*_FILE_ARGUMENTS, "path")
    files = [field(arguments, name) for name in names if field(arguments, name)]
    if main.startswith("*** Begin Patch"):
        files += [line.partition(": ")[2] for line in main.splitlines() if line.startswith(_PATCHED)]
    root = os.path.join(place.workspace["path"], "") if place.workspace else ""
    return ", ".join(path.removeprefix(root) for path in files) or main or _flat(arguments)


def _flat(value: object, depth: int = 0) -> str:
    """The text in a result. Names stay beside their values, by which redaction knows a password."""
    if isinstance(value, dict) and depth < 8:
        parts = ((name, _flat(inner, depth + 1)) for name, inner in list(value.items())[:100])
        is_plain = ("stdout", "stderr", "text", "output", "content")
        return "\n".join(text if name in is_plain else f"{name}: {text}" for name, text in parts if text)
    if isinstance(value, list) and depth < 8:
        return "\n".join(filter(None, (_flat(inner, depth + 1) for inner in value[:100])))
    is_scalar = isinstance(value, str | int | float) and not isinstance(value, bool)
    return str(value)[: _TOOL_CHARACTERS + _MARGIN] if is_scalar else ""
