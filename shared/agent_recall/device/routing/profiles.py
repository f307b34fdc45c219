"""Profiles are kept on the device, in a file that only the user can read. No server stores their keys."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any
from urllib.parse import urlsplit

from agent_recall.device import home
from agent_recall.device.locks import Lock

_FILE = "providers.json"
#: Every client has this one.
OFFICIAL = "official"
_ADDRESS = r"(?ai)https?://([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?(/[\w./~%:@+=-]*)?"


@dataclass(frozen=True, slots=True)
class Profile:
    client: str
    name: str
    #: With none, it is the client's official service and its own sign-in.
    base_url: str = ""
    model: str = ""
    key: str = field(default="", repr=False)
    #: Claude Code sends the key as `x-api-key`, in place of a bearer token.
    is_api_key: bool = False

    def shown(self) -> dict[str, Any]:
        preview = f"…{self.key[-4:] if len(self.key) >= 20 else ''}" if self.key else None
        return {
            "name": self.name,
            "baseUrl": self.base_url or None,
            "model": self.model or None,
            "keyPreview": preview,
        }


def checked_address(url: str) -> str:
    """A user or a query may hold a secret, and an address is shown in the clear."""
    try:
        if re.fullmatch(_ADDRESS, url := url.strip()) and urlsplit(url).port != 0:
            return url.rstrip("/")
    except ValueError:
        pass
    raise home.DeviceError("A base URL is such as https://api.example.com/v1, with no user or query.")


def drafted(client: str, name: str, base_url: str, model: str, key: str, *, is_api_key: bool) -> Profile:
    name, model, key = name.strip().lower(), model.strip(), key.strip()
    if not re.fullmatch(r"\w[\w.-]{0,39}", name) or name == OFFICIAL:
        raise home.DeviceError(f"A name is up to 40 letters, digits, dots and dashes, and not {OFFICIAL}.")
    if not re.fullmatch(r"[!-~]{0,4096}", key) or not re.fullmatch(r"([!-,.-~][!-~]{0,255})?", model):
        raise home.DeviceError("A key and a model are each one word, in ASCII.")
    if is_api_key and client != "claude-code":
        raise home.DeviceError("Only Claude Code can send its key as x-api-key.")
    if not base_url.strip():
        if key:
            raise home.DeviceError("A key needs a base URL. With none, the agent's own sign-in is used.")
        return Profile(client, name, model=model)
    address = checked_address(base_url)
    # People paste the whole route, and Claude Code adds /v1 itself.
    route = r"/v1(/messages)?$" if client == "claude-code" else r"/responses$"
    return Profile(client, name, re.sub(route, "", address), model, key, is_api_key)


def stored(fields: Mapping[str, Any], file: str) -> Profile:
    try:
        return Profile(**fields)
    except TypeError:
        raise home.DeviceError(f"{file} is damaged. Mend it, or delete it.") from None


def _all() -> list[Profile]:
    rows = home.read(_FILE).get("profiles", [])
    return [stored(row, home.path(_FILE)) for row in (rows if isinstance(rows, list) else [rows])]


def of(client: str) -> list[Profile]:
    return [Profile(client, OFFICIAL), *(profile for profile in _all() if profile.client == client)]


def find(client: str, name: str) -> Profile:
    known = {profile.name: profile for profile in of(client)}
    if (profile := known.get(name.strip().lower())) is None:
        raise home.DeviceError(f"{client} has no profile called {name}. Choose from: {', '.join(known)}.")
    return profile


def _rewrite(old: Profile, *new: Profile) -> None:
    with Lock(home.path("state", "providers.lock")):
        others = [p for p in _all() if (p.client, p.name) != (old.client, old.name)]
        home.write({"format": 1, "profiles": [asdict(profile) for profile in (*others, *new)]}, _FILE)


def save(profile: Profile, *, replace: bool) -> None:
    if not replace and any(known.name == profile.name for known in of(profile.client)):
        raise home.DeviceError(f"There is a profile called {profile.name}. Replace it, or take another name.")
    _rewrite(profile, profile)


def remove(profile: Profile) -> None:
    if profile.name == OFFICIAL:
        raise home.DeviceError(f"The profile {OFFICIAL} is built in.")
    _rewrite(profile)
