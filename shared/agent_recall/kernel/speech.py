"""How clients mark the text that they put into a user's message."""

#: A text that starts like this was typed by nobody.
CLAUDE_CODE_NOTICES = (
    *("<local-command-", "<bash-input>", "<bash-stdout>", "<bash-stderr>", "<task-notification>"),
    *("<user-prompt-submit-hook>", "Caveat:", "Stop hook feedback:", "[Request interrupted by user"),
)
CODEX_NOTICES = (
    *("# AGENTS.md instructions", "<environment_context>", "<user_instructions>", "<INSTRUCTIONS>"),
    *("<turn_aborted>", "<skill>", "<subagent_notification>", "<recommended_plugins>"),
    *("<user_shell_command>", "<image", "</image>"),
)
NOT_SPEECH = (*CLAUDE_CODE_NOTICES, *CODEX_NOTICES)


def without_elements(text: str, *tags: str) -> str:
    """Cut out what a client wraps in tags of its own."""
    for tag in tags if "<" in text else ():
        first, *rest = text.split(f"<{tag}>")
        parts = (part.partition(f"</{tag}>") for part in rest)
        text = first + "".join(after if closed else f"<{tag}>{inside}" for inside, closed, after in parts)
    return text.strip()


def element(text: str, tag: str) -> str | None:
    _, opened, rest = text.partition(f"<{tag}>")
    return rest.partition(f"</{tag}>")[0].strip() if opened else None
