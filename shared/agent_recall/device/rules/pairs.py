"""One file here and its copy on the server, compared by the hash at which they were last the same."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from agent_recall.device import home
from agent_recall.device.client import ApiError, Client, Unreachable
from agent_recall.device.rules import disk
from agent_recall.device.rules.ledger import Choice
from agent_recall.kernel.differences import unified
from agent_recall.kernel.errors import AppError
from agent_recall.kernel.ids import digest
from agent_recall.kernel.rule_files import REMOVED, check_content, hash_of, id_of
from agent_recall.kernel.skill_folder import text_of

State = Literal[
    "synced",
    "to-send",
    "to-receive",
    "sent",
    "received",
    "conflict",
    "deleted",
    "removed",
    "linked",
    "stopped",
]
#: Those that wait for the user.
STUCK = ("conflict", "stopped")
#: At a first sync, an empty file has nothing to lose.
_EMPTY = hash_of(b"")


@dataclass(slots=True)
class Pair:
    client: Client
    choice: Choice
    name: str
    #: The server's hash.
    theirs: str | None
    path: Path = Path()
    ours: bytes | None = None
    state: State = "synced"
    detail: str = ""

    def compare(self) -> None:
        self.ours = disk.read(self.path)
        base, mine = self.choice.synced.get(self.name), None if self.ours is None else hash_of(self.ours)
        if self.theirs == REMOVED:
            self.state = "removed"
        elif mine == self.theirs:
            self.state = "synced"
        elif self.ours is None:
            self.state = "deleted" if self.theirs == base else "to-receive"
        elif self.theirs in (None, base or _EMPTY):
            check_content(self.ours)
            self.state = "to-send"
        else:
            self.state = "to-receive" if mine == (base or _EMPTY) else "conflict"

    def sync(self) -> None:
        if self.state == "to-send":
            self.send()
        elif self.state == "to-receive":
            self.receive()
        elif self.state == "synced" and self.theirs:
            self.choice.synced[self.name] = self.theirs

    def send(self) -> None:
        if self.ours is None:
            raise home.DeviceError(
                f"{self.path} is not there. To delete the server's copy: agent-recall rules remove"
            )
        check_content(self.ours)
        body = {"project": self.choice.project, "name": self.name, "device": home.device_id()}
        self.client.request(
            "PUT", "/api/rules", body | {"content": b64encode(self.ours).decode(), "base": self.theirs}
        )
        self.choice.synced[self.name], self.state = hash_of(self.ours), "sent"

    def receive(self) -> None:
        reply = self._stored()
        self._replace(data := b64decode(reply["content"]), [version["hash"] for version in reply["versions"]])
        self.choice.synced[self.name], self.state = hash_of(data), "received"

    def merge(self, data: bytes) -> None:
        check_content(data)
        self._replace(data, [hash_of(data)])
        self.send()

    @property
    def seal(self) -> str:
        """Tells whether both texts are still those that someone was shown."""
        return digest(self.theirs, None if self.ours is None else hash_of(self.ours))[:16]

    def diff(self, screen: Callable[[str], str] = str) -> str:
        """From the server's text to this device's, each after `screen`."""
        stored = b"" if self.theirs in (None, REMOVED) else b64decode(self._stored()["content"])
        texts = [
            text_of(data).removeprefix("\ufeff").replace("\r\n", "\n") for data in (stored, self.ours or b"")
        ]
        if texts[0] == texts[1]:
            return "They differ only in line endings or encoding.\n"
        before, after = (screen(text).encode() for text in texts)
        lines = unified(before, after, (f"server/{self.name}", f"local/{self.name}"))
        return "They are too long to compare, or not text.\n" if lines is None else lines

    @contextmanager
    def bearing(self) -> Iterator[None]:
        """One file's trouble holds up no other."""
        try:
            yield
        except (AppError, home.DeviceError, ApiError, OSError) as error:
            is_the_servers = isinstance(error, ApiError) and error.status not in (400, 404, 409, 413)
            if is_the_servers or isinstance(error, Unreachable):
                raise
            self.state, self.detail = "stopped", getattr(error, "strerror", None) or str(error)

    def _stored(self) -> Any:
        return self.client.request("GET", f"/api/rules/{id_of(self.choice.project, self.name)}")

    def _replace(self, data: bytes, kept: list[str]) -> None:
        """`kept` has the hashes of the texts that need no backup."""
        if self.ours is not None and hash_of(self.ours) not in kept:
            self.detail = f"The text that was here is in {disk.back_up(self.path, self.ours)}"
        disk.replace(self.path, self.ours, data)
        self.ours = data
