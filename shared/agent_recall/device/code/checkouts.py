"""A folder or a git URL as files on this computer, with the project that they belong to."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple

from agent_recall.device import home
from agent_recall.device.client import Client
from agent_recall.device.home import DeviceError
from agent_recall.device.skills.addresses import Address, is_address, parse
from agent_recall.device.transport import caller_headers
from agent_recall.device.workspace import Place, described, locate, main_tree, of_folder, work_tree
from agent_recall.kernel.remotes import normalise_remote

if TYPE_CHECKING:
    from agent_recall.device.fetching import Git
    from agent_recall.device.skills.bundles import Member

_SECONDS, _MOST_FILES = 900, 300_000
#: In bytes. No reader takes a larger file, so it is written as a hole of its size.
_LARGEST_FILE, _LARGEST_TREE, _BATCH = 64_000_000, 2_000_000_000, 32_000_000


class Source(NamedTuple):
    folder: Path
    #: The folder's path, or the URL without credentials.
    origin: str
    place: Place
    #: The repository's name, or outside one the folder's.
    title: str
    #: The folders from the top of the repository down to this one.
    within: tuple[str, ...] = ()
    ref: str | None = None

    @property
    def name(self) -> str:
        """The same for every clone of a repository, and for its URL."""
        return ":".join((self.title, *self.within)).encode(errors="replace").decode()[-128:]

    def client(self, client: Client) -> Client:
        """One that tells the server of this folder, and not of the current one."""
        return client.with_headers(caller_headers("cli", self.place.workspace))

    def wanted(self, kind: str, name: str | None = None) -> dict[str, object]:
        """For `building`."""
        source = self.origin.encode(errors="replace").decode()
        origin = {"source": source, "ref": self.ref, "device": home.device_id()}
        return {"kind": kind, "name": name or self.name, "project": self.place.project, "origin": origin}


def local_folder(source: str) -> str | None:
    """What a runner must be allowed to read for it."""
    return parse(source).folder if _is_url(source) else source


@contextmanager
def opened(
    source: str, ref: str | None = None, waiting: Callable[[], None] = lambda: None
) -> Iterator[Source]:
    """A URL's files are there until the block ends. `waiting` may end the wait for git by raising."""
    if not _is_url(source):
        if ref:
            raise DeviceError("A folder is read as it is. For a branch or a tag, give a git URL.")
        yield _of_folder(source)
        return
    from agent_recall.device.fetching import fetched

    address = parse(source)
    with tempfile.TemporaryDirectory(prefix="agent-recall-", ignore_cleanup_errors=True) as scratch:
        with fetched(address, ref, waiting, _SECONDS) as (git, within):
            # Imports may go by the folder's own name.
            name = within.name or address.title
            (folder := Path(scratch, name if _is_plain(PurePosixPath(name)) else "files").resolve()).mkdir()
            members = [
                m._replace(path=m.path.relative_to(within)) for m in git.members() if within in m.path.parents
            ]
            if not members and within.parts:
                raise DeviceError(f"{address.shown} has no folder {within}. Check the address.")
            _write(git, [member for member in members if _is_plain(member.path)], folder)
        place = _place_of(address)
        yield Source(folder, _origin(address), place, _title(place.workspace or {}), within.parts, ref)


def _is_url(source: str) -> bool:
    return is_address(source) and not os.path.isdir(source)


def _origin(address: Address) -> str:
    """Enough to fetch it again. ssh needs its user's name, which is no secret."""
    if re.match(r"ssh://[\w.-]+@", address.url):
        return address.url
    return f"{address.shown}/-/tree/{address.within}" if address.within else address.shown


def _of_folder(given: str) -> Source:
    if not os.path.isdir(os.path.expanduser(given)):
        raise DeviceError(f"{given} is not a folder. Give a folder, or a git URL.")
    folder = Path(os.path.realpath(os.path.expanduser(given)))
    top, title = folder, folder.name or "root"
    if tree := work_tree(str(folder)):
        top, title = Path(tree), _title(of_folder(tree))
    return Source(folder, str(folder), locate(str(folder)), title, folder.relative_to(top).parts)


def _title(workspace: dict[str, str]) -> str:
    return workspace.get("remote", "").rpartition("/")[2].removesuffix(".git") or workspace["name"]


def _place_of(address: Address) -> Place:
    if address.folder and main_tree(address.folder):
        workspace = of_folder(address.folder)
    else:
        remote = (
            normalise_remote(address.shown) or f"{home.device_id()}:{os.path.realpath(address.folder or '')}"
        )
        workspace = described(address.title, home.device_id(), address.shown, remote)
    return Place(workspace["name"], workspace)


def _is_plain(path: PurePosixPath) -> bool:
    """A repository can name any path, such as one that leads out of it."""
    signs = "\\:" if os.name == "nt" else ""
    is_odd = any(
        part.lower() in ("..", ".git", "/") or not set(signs).isdisjoint(part) for part in path.parts
    )
    return bool(path.parts) and not path.is_absolute() and not is_odd


def _write(git: "Git", members: Sequence["Member"], top: Path) -> None:
    files = [member for member in members if not member.is_link and member.size <= _LARGEST_FILE]
    if len(members) > _MOST_FILES or sum(member.size for member in files) > _LARGEST_TREE:
        raise DeviceError(
            f"The repository has over {_MOST_FILES:,} files or {_LARGEST_TREE // 10**9} GB. "
            "Clone it yourself, and give a folder in it."
        )
    for folder in {member.path.parent for member in members}:
        (top / folder).mkdir(parents=True, exist_ok=True)
    batches, size = [list["Member"]()], 0
    for member in files:
        batches[-1].append(member)
        if (size := size + member.size) > _BATCH:
            batches, size = [*batches, []], 0
    for batch in filter(None, batches):
        for member, data in zip(batch, git.contents(batch), strict=True):
            (top / member.path).write_bytes(data)
    for member in (member for member in members if member.size > _LARGEST_FILE):
        with (top / member.path).open("wb") as file:
            file.truncate(member.size)
    # Last, so that nothing is written through one. They are there to be named as skipped.
    links = [member for member in members if member.is_link and member.key in git.links]
    for member, target in zip(links, git.contents(links) if links else (), strict=True):
        with suppress(OSError, ValueError):
            (top / member.path).symlink_to(os.fsdecode(target))
