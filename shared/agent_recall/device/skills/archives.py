"""Reads a skill from a zip file."""

import re
import stat
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from agent_recall.device.home import DeviceError
from agent_recall.device.skills.bundles import Member, pick
from agent_recall.device.skills.folders import LocalSkill

SUFFIXES = (".zip", ".skill")
LARGEST_ARCHIVE = 50_000_000
#: The other methods cannot be told to stop at a size.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def read_archive(path: Path, wanted: str | None) -> tuple[LocalSkill, str]:
    """The skill, and its folder in the archive."""
    if path.stat().st_size > LARGEST_ARCHIVE:
        raise DeviceError(
            f"An archive may take {LARGEST_ARCHIVE // 10**6} MB. Unpack it, and add the folder."
        )
    try:
        with _opened(path) as archive:

            def read(members: Sequence[Member]) -> list[bytes]:
                return [_content(archive, archive.getinfo(member.key)) for member in members]

            entries = (entry for entry in archive.infolist() if not entry.filename.endswith(("/", "\\")))
            return pick(list(map(_member, entries)), read, path.stem, wanted)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError):
        raise DeviceError(f"{path} is damaged, or is no zip file. Unpack it, and add the folder.") from None


def _opened(path: Path) -> zipfile.ZipFile:
    """macOS and Info-ZIP write names in UTF-8 without saying so."""
    try:
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(path)


def _member(entry: zipfile.ZipInfo) -> Member:
    name, mode = entry.filename.replace("\\", "/"), entry.external_attr >> 16
    if re.match(r"/|[A-Za-z]:", name) or ".." in name.split("/"):
        raise DeviceError(f"The path {name[:250]!a} leads out of the archive, so nothing was taken from it.")
    is_link = stat.S_IFMT(mode) not in (0, stat.S_IFREG)
    return Member(PurePosixPath(name), entry.file_size, bool(mode & 0o100), is_link, entry.filename)


def _content(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.flag_bits & 1 or entry.compress_type not in _METHODS:
        raise DeviceError("The archive has a password or a rare compression. Unpack it, and add the folder.")
    with archive.open(entry) as file:
        return file.read(entry.file_size + 1)  # With no size, all is inflated before the stated one counts.
