"""A computer behind `ssh` or `wsl.exe`. One `sh` there does all the work, so nothing is installed."""

import base64
import io
import os
import posixpath
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, BinaryIO

from agent_recall.device import workspace
from agent_recall.device.home import DeviceError
from agent_recall.device.sources.machine import File, Machine
from agent_recall.kernel.remotes import normalise_remote

_NAME = re.compile(r"(ssh|wsl):([\w\[][\w.@:%\[\]-]{0,100})")
_END = b"@@agent-recall"
_BLOCK = 2_000_000
_SSH = ("ssh", "-o", "BatchMode=yes", "-o", "ConnectTimeout=15", "-o", "ServerAliveInterval=15", "-T")


class HostFailed(DeviceError):
    pass


def address_of(name: str) -> str:
    """A bare name is an SSH host."""
    address = name if name.startswith(("ssh:", "wsl:")) else f"ssh:{name}"
    if not _NAME.fullmatch(address):
        raise DeviceError(
            "Name a host as you would to ssh, such as `build` or `me@build`, or as `wsl:Ubuntu`."
        )
    return address


def machine_at(address: str | None) -> Machine:
    return ShellMachine(address) if address else Machine()


class ShellMachine(Machine):
    def __init__(self, address: str) -> None:
        super().__init__()
        self.name = self.address = address_of(address)
        self._kind, _, self._host = self.address.partition(":")

    @property
    def home(self) -> str:
        return self._variables["HOME"].rstrip("/")

    @cached_property
    def platform(self) -> str:
        return self._ask("uname").decode().strip().lower()

    def variable(self, name: str) -> str:
        return self._variables.get(name, "")

    def files(self, root: str, depth: int = 12) -> Iterator[File]:
        stat = "-c '%s %Y %n'" if self.platform == "linux" else "-f '%z %m %N'"
        listing = self._ask(
            f"find -L {shlex.quote(root)} -maxdepth {depth} -type f -exec stat -L {stat} {{}} +"
        )
        for size, modified, path in re.findall(rb"(?m)^(\d+) (\d+) (/.*)$", listing):
            yield File(os.fsdecode(path), int(size), int(modified))

    def file(self, path: str) -> File | None:
        return next(self.files(path, 0), None)

    def open(self, path: str) -> BinaryIO:
        if self._ask(f"test -r {shlex.quote(path)} || echo no"):
            raise PermissionError(13, "It cannot be read", path)
        return io.BufferedReader(_RemoteFile(self, path), 65_536)

    def block(self, path: str, start: int, size: int) -> bytes:
        return self._ask(f"tail -c +{start + 1} {shlex.quote(path)} | head -c {size}")

    def _on_this_disk(self, database: str) -> str:
        copy = os.path.join(self._stack.enter_context(tempfile.TemporaryDirectory()), "copy")
        for suffix in ("", "-wal"):
            with open(copy + suffix, "wb") as file:
                while data := self.block(database + suffix, file.tell(), _BLOCK):
                    file.write(data)
        return copy

    def real_folder(self, path: str) -> str | None:
        path = self.home + path[1:] if path.startswith("~/") else path
        return os.fsdecode(self._ask(f"cd -- {shlex.quote(path)} && pwd -P")).strip("\n") or None

    def workspace(self, folder: str) -> dict[str, str]:
        script = (
            f"cd -- {shlex.quote(folder)} && git rev-parse --show-toplevel && git config remote.origin.url"
        )
        root, _, origin = self._ask(script).decode(errors="replace").strip().partition("\n")
        root = root or folder
        return workspace.described(posixpath.basename(root), self.name, root, normalise_remote(origin))

    def write(self, path: str, parts: Iterable[bytes]) -> None:
        draft = f"{path}.{os.urandom(6).hex()}.tmp"
        self._must(f"umask 077; mkdir -p {shlex.quote(posixpath.dirname(path))} && : > {shlex.quote(draft)}")
        try:
            for part in parts:
                self._must(f"base64 -d >> {shlex.quote(draft)} <<'@'\n{base64.encodebytes(part).decode()}@")
            self._must(shlex.join(["mv", "-f", draft, path]))
        finally:
            self.remove(draft)

    def remove(self, path: str) -> None:
        self._ask(shlex.join(["rm", "-f", path]))

    def run(self, command: Sequence[str], folder: str) -> str:
        return self._must(_in_login_shell(command, folder))

    def on_terminal(self, command: Sequence[str], folder: str | None) -> tuple[list[str], str | None]:
        script = _in_login_shell(command, folder or ".")
        if self._kind == "wsl":
            return ["wsl.exe", "--distribution", self._host, "--exec", "sh", "-c", script], None
        return ["ssh", "-t", "--", self._host, script], None

    @cached_property
    def _variables(self) -> dict[str, str]:
        return dict(re.findall(r"(?m)^(\w+)=(.*)$", self._ask("env").decode(errors="replace")))

    @cached_property
    def _shell(self) -> tuple["subprocess.Popen[bytes]", Any]:
        command = [*_SSH, "--", self._host, "sh"]
        if self._kind == "wsl":
            command = ["wsl.exe", "--distribution", self._host, "--exec", "sh"]
        complaints = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=complaints
            )
        except FileNotFoundError:
            raise HostFailed(f"{self.name} cannot be reached: {command[0]} is not on PATH.") from None
        self._stack.callback(_end, process)
        return process, complaints

    def _must(self, script: str) -> str:
        said, _, status = self._ask(f"({script}\n) 2>&1; printf '\\n%s' $?").rpartition(b"\n")
        if status != b"0":
            raise DeviceError(f"On {self.name}: {said.decode(errors='replace').strip()[-500:]}")
        return said.decode(errors="replace")

    def _ask(self, script: str) -> bytes:
        """What a script prints. It travels as base64 between two marks, past whatever a profile prints."""
        process, complaints = self._shell
        assert process.stdin
        assert process.stdout
        request = b"echo; echo %b; (%b\n) </dev/null 2>/dev/null | base64; echo; echo %b\n"
        with suppress(OSError):  # The reason is in its complaints.
            process.stdin.write(request % (_END, os.fsencode(script), _END))
            process.stdin.flush()
        lines: list[bytes] | None = None
        for line in process.stdout:
            if line.strip() == _END:
                if lines is not None:
                    return base64.b64decode(b"".join(lines))
                lines = []
            elif lines is not None:
                lines.append(line)
        process.wait()
        complaints.seek(0)
        cause = complaints.read().decode(errors="replace").strip()[-300:] or "the connection ended"
        raise HostFailed(f"{self.name} cannot be reached: {cause}")


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(OSError), process:
        pass


def _in_login_shell(command: Sequence[str], folder: str) -> str:
    """Agents are usually put on PATH by the user's profile."""
    inner = f"cd -- {shlex.quote(folder)} && {shlex.join(command)}"
    return f'"${{SHELL:-sh}}" -lc {shlex.quote(inner)}'


class _RemoteFile(io.RawIOBase):
    def __init__(self, machine: ShellMachine, path: str) -> None:
        self._machine = machine
        self._path = path
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (self._position if whence == os.SEEK_CUR else 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._machine.block(self._path, self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(_BLOCK), b""))
