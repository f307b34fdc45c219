"""Tells what a person typed from what their client put into the same message."""

from collections.abc import Sequence

from agent_recall.kernel.capture_rules import without_injected
from agent_recall.kernel.speech import NOT_SPEECH, element, without_elements

_WRAPPED = ("system-reminder", "system_reminder", "ide_opened_file", "ide_selection", "attached_files")
_SUMMARIES = (
    "This session is being continued from a previous conversation",
    "Another language model started to solve this problem",
    "The conversation history before this point was compacted",
)
_INTERRUPTED = "[Request interrupted by user"


def is_summary(texts: Sequence[str]) -> bool:
    """Of a conversation that was compacted."""
    return any(text.startswith(_SUMMARIES) for text in texts)


def typed(texts: Sequence[str], *, follows_tool: bool) -> str:
    """Text beside a tool's result is the tool's too, such as a skill, unless the user has cut in."""
    said: list[str] = []
    is_theirs = not follows_tool
    for text in texts:
        if text.startswith(_INTERRUPTED):
            is_theirs = True
        elif text.startswith("<local-command-stdout>"):  # The command before it was not for the model.
            said, is_theirs = said[: -1 if not is_theirs else None], not follows_tool
        elif not is_theirs or text.startswith(_SUMMARIES):
            continue
        elif text.startswith("<command-"):  # What it expands to comes next.
            said.append(" ".join(filter(None, (element(text, f"command-{n}") for n in ("name", "args")))))
            is_theirs = False
        elif (words := without_elements(without_injected(text), *_WRAPPED)) and not words.startswith(
            NOT_SPEECH
        ):
            said.append(element(words, "user_query") or words)
    return "\n".join(said)
