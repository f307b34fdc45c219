"""skills.sh, through the routes that need no key."""

import json
import re
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from agent_recall.kernel.clock import MINUTE, Clock
from agent_recall.kernel.errors import NotFound, SourceFailed, TooLarge
from agent_recall.kernel.skill_files import SkillFile
from agent_recall.kernel.skill_folder import LARGEST_SKILL
from agent_recall.ports.skill_directory import REF, Listing, SkillDirectory

T = TypeVar("T")
_SECONDS, _CACHED_SECONDS = 10, 15 * MINUTE


class SkillsSh(SkillDirectory):
    def __init__(self, url: str, clock: Clock) -> None:
        self._url = url
        self._clock = clock
        self._cached = lru_cache(100)(lambda path, _: self._get(path, _listings))

    def ranking(self, page: int) -> tuple[list[Listing], bool]:
        return self._list(f"skills/all-time/{page}")

    def search(self, words: str) -> list[Listing]:
        return self._list(f"search?{urlencode({'q': words, 'limit': 50})}")[0]

    def download(self, ref: str) -> list[SkillFile]:
        repository, _, skill = ref.rpartition("/")
        return self._get(f"download/{repository.lower()}/{quote(skill, safe=':')}", _files)

    def _list(self, path: str) -> tuple[list[Listing], bool]:
        return self._cached(path, self._clock.seconds() // _CACHED_SECONDS)

    def _get(self, path: str, read: Callable[[Any], T]) -> T:
        import httpx

        data, deadline = bytearray(), time.monotonic() + _SECONDS
        try:
            with httpx.stream(
                "GET", f"{self._url}/api/{path}", timeout=_SECONDS, follow_redirects=True
            ) as reply:
                if reply.status_code == 404 and path.startswith("download"):
                    raise NotFound("skills.sh has no files for this skill. Try its repository's git URL.")
                if not reply.is_success:
                    raise SourceFailed(
                        f"skills.sh answered with status {reply.status_code}. Try again later."
                    )
                for part in reply.iter_bytes():
                    data += part
                    if len(data) > 2 * LARGEST_SKILL:
                        raise TooLarge(f"A skill may take {LARGEST_SKILL // 10**6} MB in all.")
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
            return read(json.loads(data))
        except httpx.HTTPError as error:
            raise SourceFailed(
                f"No answer from skills.sh ({type(error).__name__}). Try again later."
            ) from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise SourceFailed("skills.sh answered in a form that this release does not know.") from None


def _listings(reply: Any) -> tuple[list[Listing], bool]:
    """Some entries come from a web site and not from a repository, and cannot be downloaded."""
    found = []
    for entry in reply["skills"]:
        ref, installs = (
            f"{entry.get('source')}/{entry.get('skillId') or entry.get('name')}",
            entry.get("installs"),
        )
        if re.fullmatch(REF, ref):
            name = str(entry.get("name") or entry["skillId"]).encode(errors="replace").decode()[:128]
            found.append(Listing(ref, name, installs if isinstance(installs, int) else 0))
    return found, bool(reply.get("hasMore"))


def _files(reply: Any) -> list[SkillFile]:
    """It tells no run bits, so a file that names its interpreter gets one."""
    return [
        SkillFile(
            file["path"].removeprefix("./"), file["contents"].encode(), file["contents"].startswith("#!")
        )
        for file in reply["files"]
    ]
