"""A memory as a note in an Obsidian vault. Its last property tells whose it is, and whether it was edited."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from agent_recall.device.local_tools.caller import Memory
from agent_recall.kernel.ids import digest

_PROPERTIES = ("id", "type", "tags", "createdAt", "project")
_SEAL = re.compile(r'(?m)^agentRecall: "?([0-9a-f]{12})-([0-9a-f]{16})"?\n')
_PLAIN_NAME = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)\Z)[a-z0-9][a-z0-9_-]*")
#: JSON is YAML, but for these, which YAML forbids or takes for the end of a line.
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
#: More than the longest memory's note.
_MOST_BYTES = 1_000_000


@dataclass(frozen=True, slots=True)
class Found:
    """A note that an export wrote."""

    text: str
    owner: str
    project: str | None
    is_edited: bool


def file_name(memory_id: str) -> str:
    """An import may choose any id. Upper case is not plain, since many file systems ignore it."""
    if _PLAIN_NAME.fullmatch(memory_id):
        return f"{memory_id}.md"
    words = re.sub(r"[^a-z0-9]+", "-", memory_id.lower()).strip("-")[:60]
    return f"{words or 'memory'}+{digest(memory_id)[:12]}.md"


def render(memory: Memory, owner: str) -> str:
    head = "---\n" + "".join(f"{name}: {_yaml(memory[name])}\n" for name in _PROPERTIES)
    body = f"---\n\n{_with_plain_ends(memory['content'])}\n"
    return f'{head}agentRecall: "{owner}-{_checksum(file_name(memory["id"]), head + body)}"\n{body}'


def read(path: Path) -> Found | None:
    """None for a link, a folder, and a note that no export wrote."""
    if path.is_symlink() or not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            text = _with_plain_ends(file.read(_MOST_BYTES).decode("utf-8-sig", "replace"))
    except PermissionError:
        return None
    if not (seal := _SEAL.search(text.partition("\n---\n")[0] + "\n")):
        return None
    head = text[: seal.start()]
    if seal[2] != _checksum(path.name, head + text[seal.end() :]):
        return Found(text, seal[1], None, is_edited=True)
    return Found(text, seal[1], json.loads(head.rpartition("\nproject: ")[2]), is_edited=False)


def _yaml(value: object) -> str:
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def _with_plain_ends(text: str) -> str:
    """Git or a sync service may change line ends, and that is no edit."""
    return re.sub(r"\r\n?", "\n", text)


def _checksum(name: str, text: str) -> str:
    """With the name, so that a copy which the user has made is theirs."""
    return digest(name, text.rstrip())[:16]
