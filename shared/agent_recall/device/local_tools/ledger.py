"""This device's record of the notes that it has taken from a project's MEMORY.md files.

It is how a note whose memory was forgotten is told from a new one. It holds hashes and ids, and no text.
"""

from pathlib import Path

from agent_recall.device import home
from agent_recall.device.local_tools.caller import Memory
from agent_recall.device.local_tools.markdown import one_line
from agent_recall.device.workspace import Place
from agent_recall.kernel.ids import digest


def fingerprint(text: str) -> str:
    return digest(one_line(text))[:16]


class Ledger:
    def __init__(self, account: str, place: Place, file: Path) -> None:
        # Under each thing that the project is known by, so that a clone or a moved folder finds it.
        facts = place.workspace or {"project": place.project}
        kinds = ["folder"] if "folder" in facts else ["project", "remote", "path"]
        self._names = [f"{digest(account, kind, facts[kind])[:32]}.json" for kind in kinds if kind in facts]
        #: For a note: its memory's chain, and the fingerprints of the memory and the note as they were.
        self._notes: dict[str, list[str]] = {}
        self._files: dict[str, dict[str, bool]] = {}
        for name in self._names:
            saved = home.read("state", "memory-md", name)
            self._notes |= saved.get("notes", {})
            self._files |= saved.get("files", {})
        #: Every note that was taken from this file, and whether it was there the last time.
        self.seen = self._files.setdefault(digest(str(file))[:16], {})

    def chain(self, note: str) -> str | None:
        return self._notes[note][0] if note in self._notes else None

    def gave(self, note: str, memory: Memory) -> bool:
        """Whether the memory still says what the note made it say."""
        return self._notes.get(note, [])[:2] == [memory["chainId"], fingerprint(memory["content"])]

    def said(self, note: str, content: str) -> bool:
        """Whether the note stood under the same headings when it was taken."""
        return self._notes.get(note, [])[2:] == [fingerprint(content)]

    def record(self, note: str, content: str, memory: Memory) -> None:
        self._notes[note] = [memory["chainId"], fingerprint(memory["content"]), fingerprint(content)]

    def save(self) -> None:
        for name in self._names:
            home.write({"format": 1, "notes": self._notes, "files": self._files}, "state", "memory-md", name)
