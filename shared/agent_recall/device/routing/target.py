"""What is particular to a client whose settings we can point elsewhere."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from agent_recall.device.routing.profiles import Profile
from agent_recall.device.routing.proxy import Proxy

#: New values, by their place in the file.
Changes = dict[tuple[str, ...], Any]
Shell = Mapping[str, str]


class Document(Protocol):
    text: str

    def get(self, route: Sequence[str]) -> Any: ...

    def swap(self, route: Sequence[str], value: Any) -> Any: ...

    def swap_back(self, route: Sequence[str], was: Any) -> None: ...


class Target(ABC):
    name: str
    title: str
    #: What else the user agrees to with the proxy.
    caveat = ""

    @property
    @abstractmethod
    def file(self) -> Path: ...

    @abstractmethod
    def parse(self, text: str) -> Document: ...

    @abstractmethod
    def is_installed(self) -> bool: ...

    @abstractmethod
    def through(self, proxy: Proxy, settings: Document, shell: Shell) -> Changes:
        """Keeps the service and the sign-in that `settings` name. Raises DeviceError if it cannot."""

    def shell(self, *, has_written: bool) -> dict[str, str]:
        """Those of this process's variables that have a say in where the client's requests go."""
        return {}

    def release(self, settings: Document, route: tuple[str, ...], was: Any) -> bool:
        """For a value that was changed after we wrote it. Return whether it stays as it is."""
        return True


class Switchable(Target):
    """It also takes profiles."""

    @abstractmethod
    def with_profile(self, profile: Profile, settings: Document, shell: Shell) -> Changes: ...


def variables(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def mapping(settings: Document, *route: str) -> dict[str, Any]:
    if not isinstance(value := settings.get(route) or {}, dict):
        raise ValueError(f"`{'.'.join(route)}` should hold names and values")
    return value
