"""What a request tells of its client, its session, its folder and its purpose."""

import html
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from typing import Literal, NamedTuple

from agent_recall.features.proxy.conversation import Conversation
from agent_recall.features.proxy.dialects import Json, inner, word
from agent_recall.kernel.remotes import normalise_remote

Headers = Mapping[str, str]
#: A `branch` of a conversation, such as its compaction, shares that conversation's cache. So it gets again
#: what earlier turns were given, but nothing new. An `aside` gets nothing. Neither is captured.
Purpose = Literal["turn", "branch", "aside"]

_SESSION_HEADERS = (
    *("x-claude-code-session-id", "session-id", "x-opencode-session-id", "x-deepseek-harness-session-id"),
    *("x-conversation-id", "x-session-id", "session_id", "x-chat-id", "x-thread-id"),
)
_AGENTS = {"claude-cli": "claude-code", "codex": "codex", "opencode": "opencode", "codebuddy": "codebuddy"}
_FOLDER = re.compile(r"orking directory(?: is)?: ((?:/|[A-Za-z]:\\)[^\n]{0,4000})")
_CODEX_FOLDER = re.compile(r"<cwd>([^<\n]{1,4000})</cwd>")
_TITLE = r"\b(?:generat|writ|creat|suggest|provid|giv)\w*\b[^.\n]{0,80}\btitle\b"
_ASIDE_PROMPT = re.compile(rf"(?i){_TITLE}[^.\n]{{0,80}}\b(?:conversation|chat|session|thread)\b")
#: Past their first sentence, instructions may well speak of other titles, such as a pull request's.
_ASIDE_SYSTEM = re.compile(
    rf"{_ASIDE_PROMPT.pattern}|\A\s*[^.\n]*{_TITLE}|title generator"
    r"|summari[sz]\w+ (?:assistant|conversations)"
)
_LONGEST_ANSWER = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_OPENING_CHARACTERS = 400


class Folder(NamedTuple):
    path: str
    remote: str | None = None


def client_of(headers: Headers) -> str:
    agent = headers.get("user-agent", "").lower()
    by_name = (name for start, name in _AGENTS.items() if agent.startswith(start))
    return "claude-code" if "x-claude-code-session-id" in headers else next(by_name, "proxy")


def session_of(headers: Headers, conversation: Conversation) -> str:
    """Empty if it names none."""
    fields = conversation.fields
    named = (
        *(headers.get(name, "") for name in _SESSION_HEADERS),
        word(_parsed(word(inner(fields, "metadata"), "user_id")), "session_id"),
        word(inner(fields, "client_metadata"), "session_id"),
        word(fields, "conversation") or word(inner(fields, "conversation"), "id"),
    )
    return next(filter(None, named), "")


def folder_of(headers: Headers, conversation: Conversation) -> Folder | None:
    """From the client's own words only: a tool's output may name any folder."""
    settings = (text for text in conversation.texts_of_user() if text.startswith("<environment_context>"))
    named = chain(
        (html.unescape(found[1]) for found in map(_CODEX_FOLDER.search, settings) if found),
        (found[1] for found in map(_FOLDER.search, conversation.instructions()) if found),
    )
    path = next(named, "").strip()
    for root, facts in inner(_codex_facts(headers), "workspaces").items():
        if isinstance(facts, dict) and path.startswith(root):
            return Folder(root, normalise_remote(word(inner(facts, "associated_remote_urls"), "origin")))
    return Folder(path) if path else None


def purpose_of(headers: Headers, conversation: Conversation) -> Purpose:
    if _is_aside(conversation):
        return "aside"
    if "x-claude-code-session-id" in headers:
        return _in_claude_code(headers, conversation)
    is_subagent = headers.get("thread-id", headers.get("session-id")) != headers.get("session-id")
    is_upkeep = _codex_facts(headers).get("request_kind", "turn") != "turn" or any(
        message.role == "compaction_trigger" for message in conversation.messages
    )
    return "branch" if is_subagent or is_upkeep or "x-openai-subagent" in headers else "turn"


def _is_aside(conversation: Conversation) -> bool:
    if 1 in map(conversation.fields.get, _LONGEST_ANSWER):  # A test of the key or the quota.
        return True
    if conversation.has_tools:
        return False
    return any(
        _ASIDE_SYSTEM.search(text, 0, _OPENING_CHARACTERS) for text in conversation.instructions()
    ) or any(_ASIDE_PROMPT.search(turn.prompt, 0, _OPENING_CHARACTERS) for turn in conversation.turns[-1:])


def _in_claude_code(headers: Headers, conversation: Conversation) -> Purpose:
    """It marks the end of a real turn for the cache, and of a branch only what the two have in common."""
    messages = conversation.messages
    marked = max((at for at, message in enumerate(messages) if message.has_cache_marker), default=None)
    if (
        marked is None
        and not conversation.has_tools
        and headers.get("user-agent", "").startswith("claude-cli")
    ):
        return "aside"
    is_branch = marked is not None and any(message.role == "user" for message in messages[marked + 1 :])
    return "branch" if is_branch or "x-claude-code-agent-id" in headers else "turn"


def _codex_facts(headers: Headers) -> Json:
    return _parsed(headers.get("x-codex-turn-metadata", ""))


def _parsed(text: str) -> Json:
    with suppress(ValueError, RecursionError):
        if text.startswith("{"):
            return dict(json.loads(text))
    return {}
