"""Claude Desktop's Code tab and Cowork: Claude Code's transcripts, each with a description beside it."""

import re
from collections.abc import Iterable
from dataclasses import replace

from agent_recall.device.sources import claude_code
from agent_recall.device.sources.base import Place, Transcript, side_file, stem
from agent_recall.device.sources.machine import File, Machine
from agent_recall.device.sources.parser import Record

_CODE, _COWORK = "claude-code-sessions", "local-agent-mode-sessions"
_STORE_BUILD = "Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude"


def _roots(machine: Machine) -> list[str]:
    store = [f"{machine.folder('LOCALAPPDATA', 'AppData/Local')}/{_STORE_BUILD}"]
    return [f"{machine.appdata}/Claude", *(store if machine.platform == "win32" else [])]


def _places(machine: Machine) -> list[Place]:
    cowork = rf"[^/]+/[^/]+/local_[^/]+/\.claude/projects/{claude_code.SESSIONS}"
    code = claude_code.places(machine) if machine.once(_descriptions) else []
    return [*code, *(Place(f"{root}/{_COWORK}", cowork, 10) for root in _roots(machine))]


def _descriptions(machine: Machine) -> dict[str, Record]:
    """By Claude Code's id of the session."""
    places = (
        Place(f"{root}/{mode}", r".*/local_[^/]+\.json", 3)
        for root in _roots(machine)
        for mode in (_CODE, _COWORK)
    )
    found = (side_file(machine, file.path) for place in places for file in place.files(machine))
    return {str(described.get("cliSessionId")): described for described in found}


def _transcripts(machine: Machine, file: File) -> Iterable[Transcript]:
    described = machine.once(_descriptions).get(stem(file.path))
    if described is None:
        return [Transcript(file)] if f"/{_COWORK}/" in file.path else []
    title, folders = str(described.get("title") or ""), described.get("userSelectedFolders")
    facts = {
        "title": None if re.fullmatch(r"Session \d+", title) else title,
        # Cowork's own working folder is inside its virtual machine.
        "cwd": folders[0] if isinstance(folders, list) and folders else None,
    }
    return [Transcript(file, facts)]


SOURCE = replace(
    claude_code.SOURCE,
    name="claude-desktop",
    title="Claude Desktop",
    places=_places,
    recognises=lambda path, records: f"/{_COWORK}/" in path and "/.claude/projects/" in path,
    transcripts=_transcripts,
    write=None,
)
