"""Asks Claude Code or Codex one question: with no tools, hooks or MCP, and leaving no session."""

import shutil
import tempfile
from pathlib import Path

from agent_recall.device.headless import claude_code, codex
from agent_recall.device.headless.asking import Answer, Question, Run, Unanswered
from agent_recall.device.routing.profiles import Profile

_AGENTS = {"claude-code": ("claude", claude_code.ask), "codex": ("codex", codex.ask)}


def ask(client: str, question: Question, profile: Profile | None = None) -> Answer:
    """With a profile, that profile's service is asked, whatever the client is set to."""
    if client not in _AGENTS:
        raise Unanswered("setup", f"This device cannot ask {client}. Choose from: {', '.join(_AGENTS)}.")
    name, asker = _AGENTS[client]
    if (program := shutil.which(name)) is None:
        raise Unanswered("setup", f"`{name}` is not on the PATH here. Install it, or add it to the runner's.")
    with tempfile.TemporaryDirectory(prefix="agent-recall-", ignore_cleanup_errors=True) as folder:
        return asker(Run(client, program, Path(folder), question, profile), question, profile)
