"""Reading and replacing a file that a person or an agent may be editing."""

import os
import stat
import time
from pathlib import Path

from agent_recall.device import home
from agent_recall.kernel.files import write_atomically
from agent_recall.kernel.rule_files import check_size, hash_of


class EditedMeanwhile(home.DeviceError):
    def __init__(self) -> None:
        super().__init__("It was edited meanwhile, and is left as it is. Sync again.")


def read(path: Path) -> bytes | None:
    try:
        facts = path.stat()
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(facts.st_mode):
        raise home.DeviceError("It is not a plain file. Move it out of the way.")
    check_size(facts.st_size)
    return path.read_bytes()


def back_up(path: Path, data: bytes) -> str:
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{hash_of(data)[:8]}"
    write_atomically(backup := home.path("backups", "rules", name, path.name), data)
    return backup


def replace(path: Path, seen: bytes | None, data: bytes) -> None:
    """Only while the file holds what was `seen`. All that is slow comes before the last look."""
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        write_atomically(draft, data)
        if seen is None:
            _create(draft, path)
        else:
            _swap(draft, path, seen)
    finally:
        draft.unlink(missing_ok=True)


def _create(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)  # Unlike a rename, it fails if the name has been taken.
    except OSError:  # Some file systems have no links.
        if path.exists():
            raise EditedMeanwhile from None
        os.replace(draft, path)


def _swap(draft: Path, path: Path, seen: bytes) -> None:
    if not (mode := stat.S_IMODE(path.stat().st_mode)) & stat.S_IWUSR:
        raise home.DeviceError("It is read-only. Make it writable to receive the server's text.")
    draft.chmod(mode)
    with path.open("rb", buffering=0) as old:
        if old.read() != seen or not os.path.samestat(os.fstat(old.fileno()), path.stat()):
            raise EditedMeanwhile
        if os.name == "nt":  # It replaces no file that is open, to us or to a writer.
            old.close()
        os.replace(draft, path)
        # What was written to the old file during the swap can still be read from it.
        if not old.closed and old.seek(0) == 0 and (late := old.read()) != seen:
            write_atomically(path, late)
            raise EditedMeanwhile
