"""The agents whose sessions can be imported."""

from agent_recall.device.home import DeviceError
from agent_recall.device.sources import claude_code, claude_desktop, codex, opencode, pi
from agent_recall.device.sources.base import Source
from agent_recall.device.sources.optional import OPTIONAL

#: A file goes to the first source that has it, so a relabelled build comes before the program that it is of.
SOURCES: dict[str, Source] = {
    source.name: source
    for source in (
        *OPTIONAL,
        claude_desktop.SOURCE,
        claude_code.SOURCE,
        codex.SOURCE,
        codex.DESKTOP,
        opencode.SOURCE,
        pi.SOURCE,
    )
}
_OTHER_NAMES = {
    "claude": "claude-code",
    "codex": "codex-cli",
    "gemini": "gemini-cli",
    "cursor": "cursor-agent",
}


def named(name: str) -> Source:
    name = "-".join(name.lower().split())
    if (source := SOURCES.get(_OTHER_NAMES.get(name, name))) is None:
        raise DeviceError(f"There is no source called {name}. Choose from: {', '.join(sorted(SOURCES))}.")
    return source
