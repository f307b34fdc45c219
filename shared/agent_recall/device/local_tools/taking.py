"""From a MEMORY.md to the server."""

from collections import Counter
from difflib import get_close_matches
from functools import lru_cache
from heapq import nsmallest

from agent_recall.device.local_tools.caller import Caller, Memory
from agent_recall.device.local_tools.ledger import Ledger, fingerprint
from agent_recall.device.local_tools.notes import Note, read_notes
from agent_recall.device.local_tools.section import Entry, MemoryFile, key_of, seal_of
from agent_recall.device.local_tools.tool import Reply
from agent_recall.kernel.errors import TooLarge
from agent_recall.kernel.scrubbing import scrub
from agent_recall.kernel.secrets import is_blank

TAG = "claude-bridge"
_MOST_NOTES, _LONGEST = 2000, 100_000
#: How alike a new note and one that has gone must be for the first to be an edit of the second.
_ALIKE = 0.7
_COMPARED_CHARACTERS, _MOST_NAMED = 300, 20
_OUTCOMES = ("imported", "updated", "unchanged", "forgotten", "conflicts")


class Taking:
    def __init__(self, file: MemoryFile, ledger: Ledger, caller: Caller, *, dry_run: bool) -> None:
        self._file = file
        self._ledger = ledger
        self._caller = caller
        self._dry_run = dry_run
        listed = caller.memories(project=caller.place.project)
        self._by_chain = {memory["chainId"]: memory for memory in listed}
        self._by_key = {key_of(memory): memory for memory in listed}
        self._by_content = {fingerprint(memory["content"]): memory for memory in listed}

    def run(self) -> Reply:
        own = self._file.own_text()
        notes, skipped = read_notes(own)
        # A bullet of ours that the user has put in a private block goes with that block.
        public = scrub(own)
        edited = [
            entry
            for entry in self._file.entries
            if entry.is_edited and f"<!-- {entry.key} -->" in public and not is_blank(scrub(entry.content))
        ]
        self._check([*(note.content for note in notes.values()), *(entry.content for entry in edited)])
        gone = {
            memory["chainId"]: memory
            for name, was_there in self._ledger.seen.items()
            if was_there and name not in notes and (memory := self._as_given(name))
        }
        for name in filter(self._ledger.seen.get, notes):
            gone.pop(self._ledger.chain(name), None)
        try:
            outcomes = Counter(self._take_note(name, note, gone) for name, note in notes.items())
            self._ledger.seen.update({name: name in notes for name in self._ledger.seen})
        finally:
            if not self._dry_run:
                self._ledger.save()
        outcomes.update(map(self._take_edit, edited))
        if edited and not self._dry_run:
            self._file.write()
        return {name: outcomes[name] for name in _OUTCOMES} | {"skipped": skipped[:_MOST_NAMED]}

    def _check(self, contents: list[str]) -> None:
        if len(contents) > _MOST_NOTES:
            raise TooLarge(f"{self._file.path} has over {_MOST_NOTES:,} notes. Split it, and sync each part.")
        if too_long := next((content for content in contents if len(content) > _LONGEST), None):
            raise TooLarge(
                f"The note that begins {too_long[:40]!r} has over {_LONGEST:,} characters. Split it."
            )

    def _as_given(self, name: str) -> Memory | None:
        memory = self._by_chain.get(self._ledger.chain(name) or "")
        return memory if memory and self._ledger.gave(name, memory) else None

    def _take_note(self, name: str, note: Note, gone: dict[str, Memory]) -> str:
        """`gone` has the memories of notes that left the file since the last time, perhaps by an edit."""
        chain, was_there = self._ledger.chain(name), self._ledger.seen.get(name)
        is_as_taken = self._ledger.said(name, note.content)
        renamed = self._as_given(name) if was_there and not is_as_taken else None
        if same := self._by_content.get(fingerprint(note.content)) or self._by_content.get(name):
            outcome, memory = "unchanged", same
            gone.pop(same["chainId"], None)
        elif chain and chain not in self._by_chain:
            return "forgotten"
        elif earlier := renamed or (gone.pop(chain, None) if chain else _reworded(note, gone)):
            outcome, memory = "updated", self._update(earlier, note.content)
        elif chain and (was_there or (was_there is None and is_as_taken)):
            # The memory was corrected elsewhere, and the note has nothing new to say.
            self._ledger.seen[name] = True
            return "unchanged"
        else:
            outcome, memory = "imported", self._save(note.content)
        self._ledger.record(name, note.content, memory)
        self._ledger.seen[name] = True
        return outcome

    def _take_edit(self, entry: Entry) -> str:
        if (memory := self._by_key.get(entry.key or "")) is None:
            return "forgotten"
        content = scrub(entry.content)
        if fingerprint(content) == fingerprint(memory["content"]):
            entry.settle(memory)
            return "unchanged"
        if entry.seal == seal_of(memory["content"]):
            entry.settle(self._update(memory, content))
            return "updated"
        # Both have changed. The edit becomes a memory of its own, and the other is written out again.
        entry.settle(self._by_content.get(fingerprint(content)) or self._save(content))
        self._file.given = self._file.given - {key_of(memory)} | {entry.key or ""}
        return "conflicts"

    def _save(self, content: str) -> Memory:
        if self._dry_run:
            return {"chainId": "", "content": content}
        project = self._caller.place.project
        return dict(self._caller.save(content, None, tags=[TAG], project=project)["memory"])

    def _update(self, memory: Memory, content: str) -> Memory:
        updated = memory if self._dry_run else self._caller.update(memory, content, None)
        self._by_content.pop(fingerprint(memory["content"]), None)
        memory.update(updated, content=content if self._dry_run else updated["content"])
        return memory


def _reworded(note: Note, gone: dict[str, Memory]) -> Memory | None:
    """Their headings are left out of the comparison: all notes under one would seem alike."""
    context = note.content.removesuffix(note.text)
    chains = {
        memory["content"].removeprefix(context)[:_COMPARED_CHARACTERS]: chain
        for chain, memory in gone.items()
    }
    text = note.text[:_COMPARED_CHARACTERS]
    nearest = nsmallest(3, chains, key=lambda other: len(_pairs(text) ^ _pairs(other)))
    alike = get_close_matches(text, nearest, n=1, cutoff=_ALIKE)
    return gone.pop(chains[alike[0]]) if alike else None


@lru_cache(maxsize=2 * _MOST_NOTES)
def _pairs(text: str) -> frozenset[str]:
    """Of neighbouring characters. Comparing these is far quicker than comparing texts."""
    return frozenset(text[start : start + 2] for start in range(len(text)))
