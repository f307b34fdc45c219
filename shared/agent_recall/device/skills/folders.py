"""Reads a skill's folder, and checks it before anything leaves this device."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from agent_recall.device.home import DeviceError
from agent_recall.kernel import skill_folder
from agent_recall.kernel.errors import AppError
from agent_recall.kernel.skill_files import SkillFile
from agent_recall.kernel.skill_folder import MAIN

_LITTER = {"__pycache__", "__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini"}
_NOT_ITS_OWN = {".git", ".venv", "node_modules"}


class LocalSkill(NamedTuple):
    name: str
    description: str
    files: list[SkillFile]


def is_litter(name: str) -> bool:
    """Systems leave it behind without anyone's asking."""
    return name in _LITTER or name.startswith("._")


def is_left_out(name: str) -> bool:
    return is_litter(name) or name in _NOT_ITS_OWN


def checked(files: list[SkillFile], folder_name: str) -> LocalSkill:
    try:
        skill_folder.check_paths([file.path for file in files])
        about = skill_folder.examine({file.path: file.content for file in files}, folder_name)
    except AppError as error:
        raise DeviceError(str(error)) from None
    return LocalSkill(about.name, about.description, files)


def check_sizes(sizes: dict[str, int]) -> None:
    try:
        skill_folder.check_sizes(sizes)
    except AppError as error:
        raise DeviceError(str(error)) from None


def read_skill(given: Path) -> LocalSkill:
    """`given` is the folder, or the SKILL.md in it."""
    top = top_of(given)
    return checked(read_files(top), top.name)


def read_alone(file: Path) -> LocalSkill:
    """A SKILL.md under any name, without what lies beside it."""
    check_sizes({file.name: file.stat().st_size})
    return checked([SkillFile(MAIN, file.read_bytes())], top_of(file).name.removesuffix(".md"))


def top_of(given: Path) -> Path:
    return Path(os.path.realpath(given.parent if given.name == MAIN else given))


def read_files(top: Path) -> list[SkillFile]:
    """Within the limits, but not checked otherwise."""
    if not (top / MAIN).is_file():
        raise DeviceError(f"There is no {MAIN}, spelt like that, in {top}. Name a skill's own folder.")
    found = {p.relative_to(top).as_posix(): p for p in islice(_walk(top, top), skill_folder.MOST_FILES + 1)}
    check_sizes({name: path.stat().st_size for name, path in found.items()})
    return [SkillFile(n, path.read_bytes(), bool(path.stat().st_mode & 0o100)) for n, path in found.items()]


def _walk(folder: Path, top: Path) -> Iterator[Path]:
    for path in sorted(path for path in folder.iterdir() if not is_left_out(path.name)):
        if path.is_symlink() and not (path.is_file() and path.resolve().is_relative_to(top)):
            raise DeviceError(f"{path} is a link, and not to a file of this skill. Put a copy in its place.")
        if path.is_dir():
            yield from _walk(path, top)
        elif path.is_file():
            yield path
