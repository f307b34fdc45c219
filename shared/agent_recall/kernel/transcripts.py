"""What device and server must agree on about sessions."""

import re
from functools import lru_cache

from agent_recall.kernel.ids import derived_id

FORMAT = "agent-recall/session/v1"
#: A longer text loses its middle.
LONGEST_TEXT = 1_000_000
#: In a native record, this and a SHA-256 stand where an attachment's base64 was.
FILE_MARK = "agent-recall-file:"
FILE_REFERENCE = re.compile(rf"{FILE_MARK}([0-9a-f]{{64}})")

#: The agents that a session can be migrated to.
RECEIVERS = ("claude-code", "codex", "opencode", "pi")

#: Sources that are faces of one program, which can resume each other's sessions.
_CLIENTS = {"claude-desktop": "claude-code", "codex-cli": "codex", "codex-desktop": "codex"}
#: A sub-agent's id is so short in these that it is unique only under its parent.
_SHORT_IDS = ("claude-code", "tclaude")


def client_of(source: str) -> str:
    return _CLIENTS.get(source, source)


@lru_cache(maxsize=1000)
def session_id(source: str, native_id: str, parent: str | None = None) -> str:
    """Our id of a session, from its client's. `parent` is the client's id of a sub-agent's parent."""
    client = client_of(source)
    return derived_id("session", client, native_id, parent if client in _SHORT_IDS else None)


def without_middle(text: str, limit: int) -> str:
    """Within the limit, with a note of what is missing. Beginnings and ends say the most."""
    if len(text) <= limit:
        return text
    half = (limit - 50) // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters cut …]\n{text[-half:]}"


def headline(text: str, limit: int = 100) -> str:
    line = " ".join(text[: 10 * limit].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"
