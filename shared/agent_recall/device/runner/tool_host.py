"""Runs this device's STDIO sources for the gateway, and keeps them warm between calls."""

import logging
import threading
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

import anyio
from anyio.abc import TaskGroup
from anyio.to_thread import run_sync

from agent_recall.device import home
from agent_recall.device.client import ApiError, Client, Unreachable
from agent_recall.device.runner.allowance import Allowance
from agent_recall.device.runner.enrolment import Server
from agent_recall.device.runner.stdio_server import StdioServer, parameters
from agent_recall.kernel.errors import SourceFailed
from agent_recall.kernel.wire import TOOLS_KIND

log = logging.getLogger(__name__)

_WARM_SECONDS = 30 * 60
_WAIT_SECONDS = 4
#: A deployment charges for a request as long as it waits, so only this soon after a call does one wait.
_EAGER_SECONDS, _LAZY_PAUSE = 60, 3
_TICK = 0.25


def _may_run(allowance: Allowance, folder: object) -> None:
    allowance.permit_kind(TOOLS_KIND)
    allowance.permit(str(folder))


class ToolHost:
    """It ends with its last process. The runner starts another when the server next has a call."""

    def __init__(self, server: Server, token: str, ending: threading.Event) -> None:
        self._server = server
        self._client = Client(server.url, token, timeout=_WAIT_SECONDS + 15)
        self._route = f"/api/devices/{home.device_key()}"
        self._ending = ending
        self._running: dict[str, StdioServer] = {}
        self._called_at = time.monotonic()
        self._unanswered = 0

    def run(self) -> None:
        # It logs each stray line of a source's output, which may hold a secret.
        logging.getLogger("mcp.client.stdio").setLevel(logging.CRITICAL)
        anyio.run(self._run)

    async def _run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._listen, tasks)
            while not self._ending.is_set():
                await anyio.sleep(_TICK)
            tasks.cancel_scope.cancel()

    async def _listen(self, tasks: TaskGroup) -> None:
        while True:
            is_eager = self._server.is_own or time.monotonic() - self._called_at < _EAGER_SECONDS
            calls = await self._take(_WAIT_SECONDS if is_eager else 0)
            for call in calls or []:
                self._called_at = time.monotonic()
                self._unanswered += 1
                tasks.start_soon(self._answer, call, tasks)
            self._sweep()
            if not (self._running or self._unanswered):
                return tasks.cancel_scope.cancel()
            if calls is None or not (calls or is_eager):
                await anyio.sleep(_LAZY_PAUSE)

    async def _take(self, seconds: float) -> list[dict[str, Any]] | None:
        """None while the server is away. The runner's own poll reports that."""
        request = partial(self._client.request, "POST", f"{self._route}/tool-calls", {"waitSeconds": seconds})
        try:
            return list((await run_sync(request, abandon_on_cancel=True))["calls"])
        except (ApiError, Unreachable):
            return None

    def _sweep(self) -> None:
        for name, process in list(self._running.items()):
            is_cold = not process.is_busy and time.monotonic() - process.used_at > _WARM_SECONDS
            try:
                _may_run(Allowance.of(self._server), process.launch.cwd)
            except home.DeviceError:
                is_cold = True
            if is_cold or process.is_retired:
                self._running.pop(name).retire()

    async def _answer(self, call: Mapping[str, Any], tasks: TaskGroup) -> None:
        try:
            if "launch" in call:
                answer = {"id": call["id"], **await self._outcome(call, tasks)}
                await run_sync(self._client.request, "POST", f"{self._route}/tool-answers", answer)
            elif call["source"] in self._running:
                self._running.pop(call["source"]).retire()
        except (ApiError, Unreachable) as error:
            log.warning("A tool's answer was lost. %s", error)
        finally:
            self._unanswered -= 1

    async def _outcome(self, call: Mapping[str, Any], tasks: TaskGroup) -> dict[str, object]:
        try:
            if call["seconds"] <= 0:
                raise SourceFailed("The call reached its device too late, and was not made. Try again.")
            process = self._process(call, tasks)
            return {"result": await process.ask(call["tool"], call["arguments"], call["seconds"])}
        except (SourceFailed, home.DeviceError) as error:
            return {"error": str(error).encode(errors="replace").decode()[:4000]}

    def _process(self, call: Mapping[str, Any], tasks: TaskGroup) -> StdioServer:
        """A catalogue is read from a new process, since the server may have been upgraded."""
        launch, process = parameters(call["launch"]), self._running.get(call["source"])
        _may_run(Allowance.of(self._server), launch.cwd)
        if process and (process.launch != launch or (call["tool"] is None and process.has_answered)):
            process.retire()
        if process is None or process.is_retired:
            process = self._running[call["source"]] = StdioServer(launch)
            tasks.start_soon(process.live)
        return process
