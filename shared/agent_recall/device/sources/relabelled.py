"""CodeWiz, TClaude and TCodex: OpenCode, Claude Code and Codex in other folders."""

import re
from collections.abc import Iterable
from contextlib import suppress

from agent_recall.device.sources import claude_code, codex, opencode
from agent_recall.device.sources.base import Place, Transcript, stem
from agent_recall.device.sources.foreign import decoded, objects, relabelled
from agent_recall.device.sources.machine import File, Machine

_DATABASE = r"opencode[\w-]*\.db"


def _tcodex_titles(machine: Machine) -> dict[str, object]:
    with suppress(OSError):
        entries = map(decoded, machine.read(f"{machine.home}/.tcodex/session_index.jsonl").splitlines())
        return {str(entry.get("id")): entry.get("thread_name") for entry in entries}
    return {}


def _tcodex_transcripts(machine: Machine, file: File) -> Iterable[Transcript]:
    thread = re.search(r"\d\d-\d\d-\d\d-([0-9a-f-]{36})", stem(file.path))
    return [Transcript(file, {"title": thread and machine.once(_tcodex_titles).get(thread[1])})]


CODEWIZ = relabelled(
    opencode.SOURCE,
    "codewiz",
    "CodeWiz",
    places=lambda machine: [
        Place(f"{machine.folder('XDG_DATA_HOME', '.local/share')}/codewiz", _DATABASE, 1)
    ],
    recognises=lambda path, _: bool(re.search(rf"/codewiz/{_DATABASE}$", path)),
    transcripts=opencode.in_database,
    resume=("codewiz", "--session"),
)
TCLAUDE = relabelled(
    claude_code.SOURCE,
    "tclaude",
    "TClaude",
    places=lambda machine: [Place(f"{machine.home}/.tclaude/projects", claude_code.SESSIONS)],
    recognises=lambda path, records: "/.tclaude/" in path and claude_code.recognises(path, objects(records)),
    resume=("tclaude", "--resume"),
)
TCODEX = relabelled(
    codex.SOURCE,
    "tcodex",
    "TCodex",
    places=lambda machine: codex.places_in(f"{machine.home}/.tcodex"),
    recognises=lambda path, records: "/.tcodex/" in path and codex.recognises(path, objects(records)),
    transcripts=_tcodex_transcripts,
    resume=("tcodex", "resume"),
)
