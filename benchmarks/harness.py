"""A real server in a temporary home, for the benchmarks to measure from outside."""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from agent_recall import Client
from agent_recall.device.transport import Transport

PROGRAMS = Path(sysconfig.get_path("scripts"))
CODING_SET = Path(__file__).parent / "data" / "coding"
CODING_SETS = [CODING_SET, CODING_SET.with_name("coding-clinic")]
SENTENCE_END = r"(?<=[.;。])\s+"
_NOT_A_USERS = ("AGENT_RECALL_", "PYTHONDONTWRITEBYTECODE", "CLAUDE_", "CODEX_", "XDG_")


@dataclass(frozen=True)
class Server:
    client: Client
    token: str
    pid: int
    folder: Path
    variables: Mapping[str, str]

    def load(self, rows: Sequence[Mapping[str, object]]) -> None:
        """Import, and wait until every vector is in."""
        self.client.request("POST", "/api/memories/import", {"memories": rows})
        self.settle()

    def as_new_user(self, email: str | None = None) -> dict[str, str]:
        """The variables under which a command is another user's, with nothing stored yet."""
        account = {"email": email or f"{uuid.uuid4().hex}@example.com", "password": uuid.uuid4().hex}
        self.client.request("POST", "/api/admin/users", account)
        anonymous = Transport(self.client.url, "", 60)
        anonymous.request("POST", "/api/auth/login", account)
        issued = anonymous.request(
            "POST", "/api/tokens", {"name": "benchmark"}, {"Cookie": anonymous.last_cookie}
        )
        return {**self.variables, "AGENT_RECALL_TOKEN": issued["secret"]}

    def peak(self) -> float:
        """The most memory that it has held, in MB. Linux only."""
        return _peak(self.pid)

    def settle(self, user: Client | None = None) -> None:
        while True:
            status = (user or self.client).request("GET", "/api/status")
            if status["embedder"]["status"] == "failed":
                raise SystemExit(status["embedder"]["detail"])
            is_loading = status["embedder"]["status"] == "loading"
            if not is_loading and not status["pendingIndex"] and not status["pendingVectors"]:
                return
            time.sleep(0.5)


@contextmanager
def server(module: str | None = None, **settings: str) -> Iterator[Server]:
    """`module` is run in the command's place."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        variables = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_A_USERS)}
        variables.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
        variables |= {"HOME": temporary, "AGENT_RECALL_HOME": str(folder / "home"), **settings}
        program = [sys.executable, "-m", module] if module else [str(PROGRAMS / "agent-recall")]
        command = [*program, "serve", "--port", "0"]
        with subprocess.Popen(
            command, env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        ) as process:
            try:
                if not process.stdout or not process.stdout.readline():
                    raise SystemExit("The server did not start.")
                device = json.loads(Path(variables["AGENT_RECALL_HOME"], "device.json").read_bytes())
                client = Client(device["url"], device["token"], timeout=600)
                yield Server(client, device["token"], process.pid, folder, variables)
            finally:
                process.terminate()


class Ran(NamedTuple):
    seconds: float
    #: In MB.
    peak: float


def process(command: Sequence[str | Path], variables: Mapping[str, str]) -> Ran:
    """Run it to its end. Its peak is sampled, since `wait4` would report ours if that is higher."""
    started, peak = time.perf_counter(), 0.0
    with subprocess.Popen(
        command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as child:
        while child.poll() is None:
            with suppress(OSError, IndexError):
                peak = _peak(child.pid)
            time.sleep(0.01)
    if child.returncode:
        raise SystemExit(f"{command} failed.")
    return Ran(time.perf_counter() - started, peak)


def _peak(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text(encoding="utf-8")
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def claude_record(session: str, parent: str | None, kind: str, content: object, at: str) -> dict[str, Any]:
    message = {"role": kind, "content": content}
    if kind == "assistant":
        usage = {"input_tokens": 10, "cache_read_input_tokens": 9000, "output_tokens": 200}
        message |= {"id": f"msg_{uuid.uuid4().hex}", "model": "claude-sonnet-4-5", "usage": usage}
    place = {"cwd": "/work/parcels", "gitBranch": "main", "sessionId": session, "isSidechain": False}
    return {
        "type": kind,
        "uuid": str(uuid.uuid4()),
        "parentUuid": parent,
        "timestamp": at,
        "message": message,
    } | place


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]
