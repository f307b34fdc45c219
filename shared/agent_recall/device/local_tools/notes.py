"""What the user's own part of a MEMORY.md says, as memories would say it."""

from dataclasses import dataclass

from agent_recall.device.local_tools import markdown
from agent_recall.device.local_tools.ledger import fingerprint
from agent_recall.kernel.scrubbing import scrub
from agent_recall.kernel.secrets import is_blank


@dataclass(frozen=True, slots=True)
class Note:
    text: str
    #: With its headings before it, without which "use mocks" under "Never" would say the opposite.
    content: str


def read_notes(text: str) -> tuple[dict[str, Note], list[str]]:
    """By the fingerprint of each one's text, so that it stays the same note under another heading.

    With them come the first words of what is no note.
    """
    # Redacted whole, since a private block or a key may span several bullets.
    found, skipped = markdown.notes(scrub(text))
    titles: dict[str, list[str]] = {}
    for title, said in found:
        if not is_blank(said):
            titles.setdefault(said, []).append(title.rstrip(":："))
    notes = {}
    for said, above in titles.items():
        context = ", ".join(dict.fromkeys(filter(None, above)))
        notes[fingerprint(said)] = Note(said, scrub(f"{context}: {said}") if context else said)
    return notes, skipped
