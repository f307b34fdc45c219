"""Which of the paths that an agent names may be used, and how their files are read."""

import codecs
import os
from pathlib import Path
from typing import Annotated

from pydantic import StringConstraints

from agent_recall.device import folders, home
from agent_recall.device.local_tools.caller import Caller
from agent_recall.device.workspace import of_folder
from agent_recall.kernel.errors import Forbidden, Invalid

PathName = Annotated[str, StringConstraints(min_length=1, max_length=4096)]

SYSTEM_FOLDERS = (
    *("/etc", "/usr", "/bin", "/sbin", "/lib", "/lib64", "/boot", "/dev", "/proc", "/sys"),
    *("/system", "/library", "/private/etc"),
    *("c:/windows", "c:/program files", "c:/program files (x86)"),
)


def is_system(path: str) -> bool:
    """In any case and with either slash, as macOS and Windows read a path."""
    parts = filter(None, path.replace("\\", "/").removeprefix("//?/").casefold().split("/"))
    inside = "/".join([*parts, ""])
    return not inside or any(inside.startswith(f"{root.strip('/').casefold()}/") for root in SYSTEM_FOLDERS)


def resolve(name: str, caller: Caller, *, is_sent: bool) -> Path:
    """The real path. `is_sent` tells that what the file says will go to the server."""
    if "\0" in name:
        raise Invalid("A path cannot hold a NUL character.")
    given = os.path.expanduser(name)
    path = Path(os.path.realpath(given))
    if is_system(str(path)) or is_system(os.path.abspath(given)) or (given[1:2] == ":" and is_system(given)):
        raise Forbidden(f"{name} is in a system folder. Name a path among the user's own files.")
    if path.is_relative_to(os.path.realpath(home.home())):
        raise Forbidden(f"{name} is in Agent Recall's own folder. Name a path outside it.")
    chosen = of_folder(str(path)).get("folder")
    if chosen and chosen != (caller.place.workspace or {}).get("folder"):
        raise Forbidden(f"{name} is in another chosen folder, which is kept apart. Start an agent there.")
    if is_sent and not folders.admit(chosen, caller.client or ""):
        raise Forbidden(
            f"{name} is outside the folders that the user has chosen, so nothing of it leaves this device."
        )
    return path


def read_text(path: Path, most: int) -> tuple[str, bool]:
    """Its first `most` bytes, with any BOM and line ends as they are, and whether the file is longer."""
    if not path.is_file():
        raise Invalid(f"{path} {'is not a file' if path.exists() else 'does not exist'}. Name a text file.")
    with path.open("rb") as file:
        data, is_cut = file.read(most), bool(file.read(1))
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(data, final=not is_cut)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{path} is not UTF-8 text, from line {line}. Save it as UTF-8.") from None
    if "\0" in text:
        raise Invalid(f"{path} is not UTF-8 text: it holds NUL bytes. Save it as UTF-8.")
    return text, is_cut
