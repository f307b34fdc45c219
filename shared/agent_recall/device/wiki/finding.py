"""The documents at a path, each with a key that is the same however it is reached."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from agent_recall.device import home, workspace
from agent_recall.device.code.checkouts import local_folder
from agent_recall.device.home import DeviceError
from agent_recall.device.walking import Found, Skipped, walk
from agent_recall.kernel.documents.converter import MOST_DOCUMENTS, format_of
from agent_recall.kernel.redaction import redact
from agent_recall.kernel.remotes import normalise_remote

#: What editors and systems leave beside a document.
_LEFT_BEHIND = re.compile(r"(?:^|/)(?:~\$|\._|\.#|__MACOSX/|\.Trash|\.trash/)")
_NO_DOCUMENT = re.compile(
    r"""(?ix)(?:^|/)(?:
        (?:[^/]*requirements[^/]*|constraints[^/]*|cmakelists|cmakecache|robots|runtime|version)\.txt$
        | (?:licen[cs]e|copying|notice)(?:[-_.](?:mit|apache|bsd|l?gpl)[^/]*)?\.\w+$
        | third.party.(?:licen[cs]es|notices)\.\w+$
        | (?:fixtures|__fixtures__|testdata|__snapshots__|issue_template)/
        | (?:vendor|third_party|licenses|[^/]+\.egg-info)/
        | (?:tests?|requirements)/.*\.txt$
    )"""
)
#: These cannot be read, but their owner would miss them, so they are named as skipped.
_OTHER_DOCUMENT = re.compile(r"(?i)\.(?:doc|docm|odt|rtf|pages|epub|mht|mhtml|pptx?|adoc|asciidoc)$")
_DOCUMENTATION = re.compile(r"(?i)(?:^|/)(?:docs?|documentation|manual|wiki)/")
_TEMPLATES = re.compile(r"(?i)(?:^|/)_?(?:templates?|layouts?|includes|partials|overrides|static)/")


class Root(NamedTuple):
    """One path that was asked for. Its files' paths are as citations give them."""

    key: str
    #: Before such a path, these make the file's key and its place on this device.
    base: str
    top: Path
    files: list[Found]
    skipped: list[Skipped]
    #: What else its repository may have been imported as, such as before it had a remote.
    aliases: list[str]

    def as_known(self, keys: Collection[str]) -> "Root":
        """Under the name by which a wiki has it already, so that its pages and their edits stay."""
        for base in (self.base, *self.aliases):
            if any(key.startswith(f"{base}/") for key in keys):
                return self._replace(key=base + self.key.removeprefix(self.base), base=base)
        return self

    def key_of(self, path: str) -> str:
        return redact(f"{self.base}/{path}")

    def has_lost(self, key: str, root: str) -> bool:
        """Of a document that was not found. One that came by another path stays while its file does."""
        is_within = key == self.key or key.startswith(f"{self.key}/")
        return is_within and (root == self.key or not os.path.isfile(self.top / key[len(self.base) + 1 :]))


def place_of(path: Path) -> workspace.Place:
    """The project of its repository or chosen folder, or else that of the current folder."""
    folder = os.path.realpath(path if path.is_dir() else path.parent)
    is_known = workspace.main_tree(folder) or "folder" in workspace.of_folder(folder)
    return workspace.locate(folder if is_known else os.getcwd())


def find(path: Path, origin: Mapping[str, str | None] | None = None) -> Root:
    if not os.path.lexists(path):
        raise DeviceError(f"There is no {path}. Name a file or a folder.")
    is_folder = os.path.isdir(path)
    folder = Path(os.path.realpath(path if is_folder else path.parent))
    top = Path(workspace.work_tree(str(folder)) or folder)
    source = (origin or {}).get("source")
    base, *aliases = (redact(_plain(name).rstrip("/")) for name in _names(source, top))
    within = _plain("".join(f"{part}/" for part in folder.relative_to(top).parts))
    if is_folder:
        is_whole = bool(source) or (folder / ".git").exists()
        files, skipped = walk(folder, lambda name: _is_wanted(name, is_whole=is_whole), MOST_DOCUMENTS)
    else:
        files, skipped = _one(folder / path.name)
    return Root(
        redact(f"{base}/{within}{'' if is_folder else _plain(path.name)}".rstrip("/")),
        base,
        top,
        [file._replace(path=within + file.path) for file in files],
        [file._replace(path=within + file.path) for file in skipped],
        aliases,
    )


def _names(source: str | None, top: Path) -> list[str]:
    """Of a repository or a folder. The one that most other places share is first."""
    if source:
        if remote := normalise_remote(source):
            return [remote]
        if not (local := local_folder(source)):
            return [source]
        top = Path(os.path.realpath(local))
    main = workspace.main_tree(str(top))
    remote = main and workspace.of_folder(str(top)).get("remote")
    folders = (f"{home.device_id()}:{Path(one).as_posix()}" for one in (main, top) if one)
    return list(filter(None, (remote, *folders)))


def _plain(name: str) -> str:
    return name.encode(errors="replace").decode()


def _one(file: Path) -> tuple[list[Found], list[Skipped]]:
    if file.is_symlink():
        return [], [Skipped(_plain(file.name), "It is a link. Name the file that it leads to.")]
    if not file.is_file():
        return [], [Skipped(_plain(file.name), "It is not a plain file.")]
    return [Found(_plain(file.name), str(file), file.stat().st_size, "")], []


def _is_wanted(path: str, *, is_whole: bool) -> bool:
    """In a whole repository, most HTML is a part of the program."""
    if not ((kind := format_of(path)) or _OTHER_DOCUMENT.search(path)) or _LEFT_BEHIND.search(path):
        return False
    is_program = kind == "html" and (not _DOCUMENTATION.search(path) or _TEMPLATES.search(path))
    return not (is_whole and (is_program or _NO_DOCUMENT.search(path)))
