"""Reads a skill's folder, and checks it before anything leaves this device."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from agent_recall.device.home import DeviceError
from agent_recall.kernel import skill_folder
from agent_recall.kernel.errors import AppError
from agent_recall.kernel.skill_files import SkillFile

_LEFT_OUT = {".git", ".venv", "node_modules", "__pycache__", ".DS_Store", "Thumbs.db"}


def read_skill(given: Path) -> tuple[str, list[SkillFile]]:
    """The skill's name and its files. `given` is the folder, or the SKILL.md in it."""
    given = given.expanduser()
    top = Path(os.path.realpath(given.parent if given.name == skill_folder.MAIN else given))
    if not (top / skill_folder.MAIN).is_file():
        raise DeviceError(f"There is no {skill_folder.MAIN} in {top}. Name a skill's own folder.")
    found = {p.relative_to(top).as_posix(): p for p in islice(_walk(top, top), skill_folder.MOST_FILES + 1)}
    try:
        skill_folder.check_sizes({name: path.stat().st_size for name, path in found.items()})
        files = [
            SkillFile(n, path.read_bytes(), bool(path.stat().st_mode & 0o100)) for n, path in found.items()
        ]
        return skill_folder.examine({file.path: file.content for file in files}, top.name).name, files
    except AppError as error:
        raise DeviceError(str(error)) from None


def _walk(folder: Path, top: Path) -> Iterator[Path]:
    for path in sorted(path for path in folder.iterdir() if path.name not in _LEFT_OUT):
        if path.is_symlink() and not (path.is_file() and path.resolve().is_relative_to(top)):
            raise DeviceError(f"{path} is a link, and not to a file of this skill. Put a copy in its place.")
        if path.is_dir():
            yield from _walk(path, top)
        elif path.is_file():
            yield path
