"""The address of a git repository, as people paste it."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from agent_recall.device.home import DeviceError
from agent_recall.kernel.skill_folder import MAIN

PROTOCOLS = ("https", "http", "ssh", "git", "file")
_URL = re.compile(r"(?i)([a-z][a-z0-9+.-]*)://(?:([^/]*)@)?([^/]*)(.*)")
_SCP = re.compile(r"(?:\w[\w.-]*@)?\w[\w.-]+:(?![:-])[^\\]+")
_FORGE = re.compile(r"(?i)(?:www\.)?(?:github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)/")
#: A page of GitLab, or of GitHub and its like.
_PAGE = re.compile(r"(.+?(?=/-/)|/[^/]+/[^/]+)(?:/-)?/(?:tree|blob)/(.+)")


class Address(NamedTuple):
    #: For git alone: it may hold a password.
    url: str
    shown: str
    #: Of a page's address: a branch, tag or commit, then a folder. The repository tells which is which.
    within: str = ""

    @property
    def folder(self) -> str | None:
        """If the repository is on this computer."""
        return unquote(self.url.removeprefix("file://")) if self.url.startswith("file://") else None

    @property
    def title(self) -> str:
        return re.split(r"[/:]", self.shown.removesuffix(".git").rstrip("/"))[-1]


def is_address(text: str) -> bool:
    return bool(_URL.match(text) or _SCP.fullmatch(text) or _FORGE.match(text))


def parse(given: str) -> Address:
    text = f"https://{given.strip()}" if _FORGE.match(given.strip()) else given.strip()
    found = _URL.fullmatch(text)
    if not found and _SCP.fullmatch(text) and text.isprintable():
        return Address(text, text)
    if not found or found[1].lower() not in PROTOCOLS or not unquote(text).isprintable():
        raise _refusal()
    scheme, user, host, path = found[1].lower(), found[2], found[3], found[4]
    # A password with a slash in it would be taken for the path, and be stored.
    is_host = re.fullmatch(r"(?:\w[\w.-]*|\[[\da-fA-F:]+\])(?::\d+)?", host) and (user or "")[:1] != "-"
    if (host or user) if scheme == "file" else not is_host:
        raise _refusal()
    within = ""
    if scheme.startswith("http"):
        path = re.split(r"[?#]", path)[0].rstrip("/")
        if page := _PAGE.fullmatch(path):
            path, within = page[1], unquote(page[2]).removesuffix(f"/{MAIN}")
    url = f"{scheme}://{f'{user}@' if user else ''}{host}{path}"
    return Address(url, f"{scheme}://{host}{path}", within)


def _refusal() -> DeviceError:
    return DeviceError(
        "This is no git URL. Give one such as https://github.com/owner/repository, "
        "git@host:owner/repository.git or file:///path/to/repository."
    )
