"""A MEMORY.md, which is the user's text around one section of ours.

Each of our bullets has a mark, which names its memory and seals its text, so an edit shows on any device.
The section's last line names every memory that was written, so a deleted bullet shows too.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from agent_recall.device.local_tools import markdown, paths
from agent_recall.device.local_tools.caller import Memory
from agent_recall.kernel.errors import Conflict, Forbidden, Invalid, TooLarge
from agent_recall.kernel.files import write_atomically
from agent_recall.kernel.ids import digest
from agent_recall.kernel.redaction import redact

_MOST_BYTES = 4_000_000
_BEGIN, _END = "<!-- agent-recall:begin", "<!-- agent-recall:end"
_MARK = re.compile(r" ?<!-- ar:([0-9a-f]{10}):([0-9a-f]{6}) -->")
_BULLET = re.compile(r"(?:[-*+]|\d{1,9}[.)])(?:[ \t\xa0]+|$)")
_OPENING, _ESCAPED = "<!--", "&lt;!--"


def key_of(memory: Memory) -> str:
    return digest(memory["chainId"])[:10]


def seal_of(content: str) -> str:
    """Wrapping a text anew, or giving its bullets another sign, is no edit."""
    plain = re.sub(r"(?m)^[ \t]*[*+] ", "- ", redact(content).replace(_ESCAPED, _OPENING))
    return digest(markdown.one_line(plain))[:6]


@dataclass(slots=True)
class Entry:
    """A bullet of ours, or with no mark some lines that the user has put among them."""

    source: str

    @classmethod
    def of(cls, memory: Memory) -> "Entry":
        first, *rest = re.split(r"\r\n?|\n", memory["content"].replace(_OPENING, _ESCAPED))
        lines = [f"- {first}{_mark(memory, memory['content'])}", *(line and f"  {line}" for line in rest)]
        return cls("\n".join(lines) + "\n")

    @property
    def key(self) -> str | None:
        return mark[1] if (mark := _MARK.search(self.source)) else None

    @property
    def seal(self) -> str | None:
        return mark[2] if (mark := _MARK.search(self.source)) else None

    @property
    def content(self) -> str:
        text = self.source.lstrip()
        text = _MARK.sub("", text[bullet.end() :] if (bullet := _BULLET.match(text)) else text)
        return re.sub(r"\n {1,2}", "\n", text).replace(_ESCAPED, _OPENING).strip()

    @property
    def is_edited(self) -> bool:
        return self.key is not None and self.seal != seal_of(self.content)

    @property
    def says_more(self) -> bool:
        """Than the server was told: by an edit, or by private words, which only this file has."""
        return self.is_edited or (self.key is not None and redact(self.content) != self.content)

    def settle(self, memory: Memory) -> None:
        """Record that this memory has what the entry says. Only the mark changes."""
        self.source = _MARK.sub(_mark(memory, self.content), self.source, count=1)


def _mark(memory: Memory, content: str) -> str:
    return f" <!-- ar:{key_of(memory)}:{seal_of(content)} -->"


class MemoryFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = self._read()
        lines = markdown.lines_of(self.text)
        self._newline = end[0] if (end := re.search(r"\r\n?|\n", self.text)) else "\n"
        bounds = self._bounds(self.text)
        self.has_section = bounds is not None
        begin, stop = bounds or (len(lines), len(lines))
        self._before, self._after = "".join(lines[: begin + 1]), "".join(lines[stop + 1 :])
        self.entries = _entries(lines[begin + 1 : stop])
        #: The keys of the memories that the section was given.
        self.given = set(re.findall(r"\b[0-9a-f]{10}\b", lines[stop])) if bounds else set()

    def own_text(self) -> str:
        """What the user wrote, in the section too. Each bullet of ours is an empty one with its mark."""
        inside = (f"- <!-- {entry.key} -->\n" if entry.key else entry.source for entry in self.entries)
        if not self.has_section:
            return self._before
        apart, resumed = markdown.aside(self._before, self._after)
        return "".join([self._before, apart, *inside, f"\n{_END} -->\n", resumed, self._after])

    def composed(self) -> str:
        before = self._before
        if not self.has_section:
            if before.removeprefix(markdown.BOM):
                before += self._newline * (1 if before.endswith(("\r", "\n")) else 2)
            before += f"{_BEGIN} -->{self._newline}"
        inside = "".join(entry.source for entry in self.entries)
        section = f"{inside}{' '.join([_END, *sorted(self.given)])} -->\n"
        text = before + section.replace("\n", self._newline) + self._after
        if self._bounds(text) is None:
            raise Invalid(f"{self.path} has a code fence that is never closed. Close it, and call again.")
        if len(text.encode()) > _MOST_BYTES:
            raise TooLarge(f"{self.path} would be larger than 4 MB. Shorten it, or name another file.")
        return text

    def write(self) -> None:
        if (text := self.composed()) == self.text:
            return
        if self.path.exists() and not os.access(self.path, os.W_OK):
            raise Forbidden(f"{self.path} is read-only. Make it writable, or name another file.")
        if self._read() != self.text:
            raise Conflict(f"{self.path} was edited meanwhile, and is left as it is. Call again.")
        write_atomically(self.path, text.encode())

    def _read(self) -> str:
        text, is_cut = paths.read_text(self.path, _MOST_BYTES) if self.path.exists() else ("", False)
        if is_cut:
            raise TooLarge(f"{self.path} is larger than 4 MB. Split it, and sync each part.")
        return text

    def _bounds(self, text: str) -> tuple[int, int] | None:
        return marker_lines(text, self.path, _BEGIN, _END)


def marker_lines(text: str, path: Path, begin: str, end: str) -> tuple[int, int] | None:
    """The lines of the section's two markers. In a code fence, they are only spoken of."""
    fences = (block.map for block in markdown.blocks(text) if block.type == "fence")
    fenced = {number for span in fences if span for number in range(*span)}
    markers = [
        (number, line.startswith(begin))
        for number, line in enumerate(markdown.lines_of(text.removeprefix(markdown.BOM)))
        if line.startswith((begin, end)) and number not in fenced
    ]
    if not markers:
        return None
    if [begins for _, begins in markers] != [True, False]:
        raise Invalid(
            f"{path} should have one `{begin} -->` and then one `{end} -->`, but has markers on "
            f"line {', '.join(str(number + 1) for number, _ in markers)}. Mend them, and try again."
        )
    return markers[0][0], markers[1][0]


def _entries(lines: list[str]) -> list[Entry]:
    """A bullet takes the indented lines after it, and the rest of its paragraph."""
    entries: list[Entry] = []
    previous = ""
    for line in (line.rstrip("\r\n") for line in lines):
        starts_block = _BULLET.match(line) or line.startswith(("#", "```", ">")) or not previous.strip()
        is_second_mark = entries and _MARK.search(line) and entries[-1].key
        if not entries or is_second_mark or (line[:1].strip() and starts_block):
            entries.append(Entry(""))
        entries[-1].source += f"{line}\n"
        previous = line
    return [part for entry in entries for part in _without_gap(entry)]


def _without_gap(entry: Entry) -> list[Entry]:
    """The blank lines after a bullet stay when it goes, or the user's next paragraph would join another."""
    end = entry.source.index("\n", len(entry.source.rstrip())) + 1
    return [Entry(part) for part in (entry.source[:end], entry.source[end:]) if part]
