"""A request and its answer, as the events that hooks would have sent."""

import json
from collections.abc import Iterator
from contextlib import suppress

from agent_recall.features.proxy.conversation import Conversation
from agent_recall.features.proxy.dialects import Answer, texts_of
from agent_recall.kernel.capture_rules import is_ignored_tool, without_injected
from agent_recall.kernel.redaction import redact
from agent_recall.kernel.speech import without_elements

_MESSAGE_CHARACTERS, _TOOL_CHARACTERS = 100_000, 2000
#: Redaction sees this much more than is kept, so that a cut never leaves half a secret unrecognised.
_MARGIN = 4000
_KEY_ARGUMENTS = ("file_path", "filePath", "path", "command", "cmd", "pattern", "query", "url")


def clean(text: str, limit: int) -> str:
    valid = text[: limit + _MARGIN].encode(errors="replace").decode()
    return redact(without_injected(valid)).strip()[:limit]


def happenings(conversation: Conversation, answer: Answer) -> Iterator[tuple[str, str, str | None, str]]:
    """In order, of each: its hook, its content, its tool, and what tells it from others in the turn.

    A turn may end again, after a picture or a notice, and some providers number each answer's calls from 0.
    """
    step = conversation.step
    for call, tool, arguments, result in conversation.new_results():
        subject = clean(f"{tool}: {_subject(arguments)}", _TOOL_CHARACTERS // 4)
        # Codex calls our tools from a script.
        if not is_ignored_tool(tool) and "mcp__agent_recall" not in subject:
            output = without_elements("\n".join(texts_of(result)), "system-reminder")
            yield (
                "PostToolUse",
                f"{subject}\n{clean(output, _TOOL_CHARACTERS)}",
                clean(tool, 80) or "tool",
                f"{step} {call}",
            )
    if turn := conversation.new_turn:
        yield "UserPromptSubmit", clean(turn.prompt, _MESSAGE_CHARACTERS), None, ""
    if not answer.goes_on:
        yield "Stop", clean(answer.text, _MESSAGE_CHARACTERS), None, str(step)


def _subject(arguments: object) -> str:
    with suppress(ValueError, RecursionError):
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    if isinstance(arguments, dict):
        arguments = next(filter(None, map(arguments.get, _KEY_ARGUMENTS)), arguments)
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
