"""Finds the skills that are on this computer, and tells how each stands to the library."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from agent_recall.device.clients import CLIENTS
from agent_recall.device.clients.own_files import OwnText
from agent_recall.device.git import WorkTree
from agent_recall.device.home import DeviceError
from agent_recall.device.skills import folders, record
from agent_recall.device.skills.targets import TARGETS
from agent_recall.kernel.ids import digest
from agent_recall.kernel.skill_files import hash_of
from agent_recall.kernel.skill_folder import MAIN

SOURCES = {name: target.title for name, target in TARGETS.items()} | {
    "project": "This project",
    "plugin": "Claude Code's plugins",
}
#: Codex and pi look into folders that only group skills.
_DEEPEST = 3


class Found(NamedTuple):
    #: With its links resolved.
    path: Path
    sources: list[str]

    @property
    def id(self) -> str:
        return digest(os.fsencode(self.path).hex())[:12]


def find(project: Path | None, source: str | None = None) -> list[Found]:
    """Each folder once, however many links lead to it."""
    if source and (source := source.strip().lower()) not in SOURCES:
        raise DeviceError(f"There is no source {source!a}. Choose from: {', '.join(SOURCES)}.")
    found: dict[Path, list[str]] = {}
    for name, root in _roots(project):
        for path in _below(root, _DEEPEST):
            sources = found.setdefault(Path(os.path.realpath(path)), [])
            sources += [name] * (name not in sources)
    listed = (
        Found(*pair)
        for pair in found.items()
        if (not source or source in pair[1]) and not _is_connects(pair[0])
    )
    return sorted(listed, key=lambda one: (one.path.name.casefold(), one.path))


def _is_connects(path: Path) -> bool:
    """The skill that `connect` writes names this computer's paths, and is of no use on another."""
    with suppress(OSError, ValueError):
        return path.name == "agent-recall-init" and OwnText((path / MAIN).read_text("utf-8")).is_ours
    return False


def _roots(project: Path | None) -> Iterator[tuple[str, Path]]:
    yield from ((name, target.folder) for name, target in TARGETS.items())
    if project:
        is_in_repository = WorkTree.of(str(project)) is not None
        for folder in (project, *project.parents):
            if os.path.realpath(folder) != os.path.realpath(Path.home()):
                yield from (("project", folder / agent / "skills") for agent in (".claude", ".agents"))
            if not is_in_repository or os.path.exists(folder / ".git"):
                break
    # The file is Claude Code's own, and its form may change.
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        listed = (CLIENTS["claude-code"].folder / "plugins" / "installed_plugins.json").read_bytes()
        for entries in json.loads(listed)["plugins"].values():
            for entry in entries if isinstance(entries, list) else [entries]:
                yield "plugin", Path(entry["installPath"], "skills")


def _below(folder: Path, depth: int) -> Iterator[Path]:
    try:
        paths = sorted(folder.iterdir())
    except OSError:
        return
    for path in paths:
        if path.name.startswith(".") or folders.is_left_out(path.name) or os.path.isfile(path):
            continue
        if os.path.lexists(path / MAIN):
            yield path
        elif inner := list(_below(path, depth - 1) if depth > 1 else ()):
            yield from inner
        elif depth == _DEEPEST:  # It stands where a skill should, so its fault is worth telling.
            yield path


def described(found: Sequence[Found], library: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    by_id, copies = {skill["id"]: skill for skill in library}, record.read()
    # A name means the user's own skill first.
    by_name = {skill["name"]: skill for skill in sorted(library, key=lambda skill: skill["author"] is None)}
    rows = []
    for one in found:
        copy = copies.get(one.path)
        state = record.state_of(one.path, copy)
        row: dict[str, Any] = {
            "id": one.id,
            "name": _legible(one.path.name),
            "description": "",
            "path": _legible(str(one.path)),
            "sources": one.sources,
            "installed": {"state": state, "version": copy.version}
            if copy and state in ("ours", "edited")
            else None,
            "library": "absent",
            "problem": None,
        }
        whole = None
        try:
            skill = folders.read_skill(one.path)
            row["name"], row["description"], whole = skill.name, skill.description, hash_of(skill.files)
        except (DeviceError, OSError) as error:
            row["problem"] = _legible(_cause(one.path, error))
        stored = by_id.get(copy.skill) if copy and row["installed"] else by_name.get(row["name"])
        if stored:
            row["library"] = "same" if stored["hash"] == whole else "differs"
        rows.append(row | {"stored": stored and {name: stored[name] for name in ("id", "version", "author")}})
    return rows


def _cause(path: Path, error: Exception) -> str:
    if not os.path.exists(path):
        return f"A link leads to {path}, where there is nothing. Mend the link, or delete it."
    return f"{error.filename}: {error.strerror}." if isinstance(error, OSError) else str(error)


def _legible(text: str) -> str:
    """A file's name need not be valid Unicode."""
    return text.encode(errors="replace").decode()
