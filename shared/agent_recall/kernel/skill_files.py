"""A skill's files as a whole: their hash, and how two sets of them differ."""

import hashlib
from collections.abc import Iterable
from typing import Literal, NamedTuple

from agent_recall.kernel.differences import unified
from agent_recall.kernel.ids import digest


class SkillFile(NamedTuple):
    #: From the top of the skill's folder, with `/` between its parts.
    path: str
    content: bytes
    executable: bool = False

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


class FileChange(NamedTuple):
    path: str
    #: `mode`: only its run bit differs.
    change: Literal["added", "removed", "changed", "mode"]
    #: None if it is not text, or is too long to compare.
    diff: str | None


def hash_of(files: Iterable[SkillFile]) -> str:
    """Of every path, content and run bit."""
    return digest(*sorted(f"{file.sha256} {file.executable:d} {file.path}" for file in files))


def compare(before: Iterable[SkillFile], after: Iterable[SkillFile]) -> list[FileChange]:
    old, new = ({file.path: file for file in files} for files in (before, after))
    return [
        _change(path, old.get(path), new.get(path))
        for path in sorted(old | new)
        if old.get(path) != new.get(path)
    ]


def _change(path: str, old: SkillFile | None, new: SkillFile | None) -> FileChange:
    diff = unified(old.content if old else b"", new.content if new else b"", (f"a/{path}", f"b/{path}"))
    if old and new:
        return FileChange(path, "mode" if old.content == new.content else "changed", diff)
    return FileChange(path, "added" if new else "removed", diff)
