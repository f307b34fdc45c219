"""Writes and removes a skill's folder so that no agent finds half of one."""

import hashlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from agent_recall.device import home
from agent_recall.device.skills.folders import is_litter
from agent_recall.kernel.ids import digest
from agent_recall.kernel.skill_files import SkillFile


@contextmanager
def _scratch(beside: Path) -> Iterator[Path]:
    """On the same file system, for renaming. Agents pass over a hidden folder."""
    beside.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=".agent-recall-", dir=beside.parent, ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)


def write(place: Path, files: Sequence[SkillFile], *, keep: bool = False) -> Path | None:
    """In place of what is there. With `keep`, that becomes a backup, whose path is returned."""
    with _scratch(place) as scratch:
        (new := scratch / "new").mkdir()
        for file in files:
            (path := new / file.path).parent.mkdir(parents=True, exist_ok=True)
            with open(path, "xb", opener=_runnable if file.executable else None) as written:
                written.write(file.content)
        backup, old = _back_up(place) if keep else None, scratch / "old"
        try:
            if os.path.lexists(place):
                place.rename(old)
            new.rename(place)
        except BaseException:
            if os.path.lexists(old) and not os.path.lexists(place):
                old.rename(place)
            raise
    return backup


def remove(place: Path) -> None:
    with _scratch(place) as scratch:
        place.rename(scratch / "old")


def _runnable(path: str, flags: int) -> int:
    return os.open(path, flags, 0o777)


def _back_up(place: Path) -> Path:
    """In our data folder: in a skills folder, agents would load the backup too."""
    os.makedirs(backups := home.path("skill-backups"), mode=0o700, exist_ok=True)
    backup = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=backups), place.name)
    if place.is_symlink():
        backup.symlink_to(place.parent / place.readlink())
    elif place.is_dir():
        shutil.copytree(place, backup, symlinks=True)
    else:
        shutil.copy2(place, backup)
    return backup


def fingerprint(folder: Path) -> str:
    """It changes with every edit, and not with litter."""
    return digest(*_facts(folder, folder))


def _facts(folder: Path, top: Path) -> Iterator[str]:
    for path in sorted(path for path in folder.iterdir() if not is_litter(path.name)):
        mode, name = path.lstat().st_mode, os.fsencode(path.relative_to(top).as_posix()).hex()
        if stat.S_ISDIR(mode):
            yield from _facts(path, top)
        elif stat.S_ISREG(mode):
            with path.open("rb") as file:
                yield f"{name} {mode & 0o100} {hashlib.file_digest(file, 'sha256').hexdigest()}"
        else:
            yield name
