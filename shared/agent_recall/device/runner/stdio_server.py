"""One STDIO source's process, with its MCP session."""

import os
import tempfile
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import IO, Any, TextIO, cast

import anyio
from mcp import Client, StdioServerParameters, stdio_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from agent_recall.kernel import mcp_client
from agent_recall.kernel.errors import SourceFailed

#: A first start may download the server. It goes on after the call that began it has given up.
_START_SECONDS = 120
_LAST_BYTES = 1000


def parameters(launch: Mapping[str, Any]) -> StdioServerParameters:
    """No shell is involved, so a leading `~` is all that is expanded."""
    command, *arguments = map(os.path.expanduser, [launch["command"], *launch["args"]])
    folder = os.path.join(os.path.expanduser("~"), os.path.expanduser(launch["cwd"] or ""))
    return StdioServerParameters(command=command, args=arguments, env=launch["env"], cwd=folder)


class StdioServer:
    def __init__(self, launch: StdioServerParameters) -> None:
        self.launch = launch
        self.used_at = time.monotonic()
        self.has_answered = False
        #: It takes no more calls, and ends once those under way have.
        self.is_retired = False
        self._calls = 0
        self._client: Client | None = None
        self._problem: str | None = None
        self._settled, self._life = anyio.Event(), anyio.CancelScope()
        self._errors: IO[bytes] | None = None

    async def live(self) -> None:
        with tempfile.TemporaryFile() as self._errors:
            try:
                with self._life:
                    await self._serve()
            except Exception as error:
                self._problem = self._explain(error)
            finally:
                self.is_retired = True
                self._settled.set()

    async def ask(self, tool: str | None, arguments: Mapping[str, Any], seconds: float) -> dict[str, Any]:
        self._calls += 1
        try:
            with anyio.fail_after(seconds):
                await self._settled.wait()
                if self._client is None:
                    raise SourceFailed(self._problem or "It was stopped while it started.")
                answer = await mcp_client.ask(self._client, tool, arguments)
        except TimeoutError:
            if self._client is None:
                raise SourceFailed(
                    f"It is still starting. Try again in a moment.{self._last_words()}"
                ) from None
            self.is_retired = True  # It may be stuck for good.
            raise SourceFailed("It did not answer in time. The next call starts it anew.") from None
        except Exception as error:
            raise SourceFailed(self._explain(error)) from None
        finally:
            self._calls -= 1
            self.used_at = time.monotonic()
            if self.is_retired:
                self.retire()
        self.has_answered = True
        return answer

    @property
    def is_busy(self) -> bool:
        return self._calls > 0

    def retire(self) -> None:
        self.is_retired = True
        if not self.is_busy:
            self._life.cancel()

    async def _serve(self) -> None:
        """The older handshake comes first: some servers exit at any other first message."""
        try:
            await self._hold("legacy")
        except Exception as error:
            cause = mcp_client.cause_of(error)
            if self._client or not isinstance(cause, MCPError) or isinstance(cause, ConnectionClosedError):
                raise
            await self._hold("auto")

    async def _hold(self, mode: str) -> None:
        with anyio.fail_after(_START_SECONDS) as starting:
            async with mcp_client.client_over(self._watched(), mode) as self._client:
                starting.deadline = float("inf")
                self._settled.set()
                await anyio.sleep_forever()

    @asynccontextmanager
    async def _watched(self) -> AsyncIterator[Any]:
        """Notices the process's end, so that no later call is sent to one that has died."""
        forward, incoming = anyio.create_memory_object_stream[Any]()

        async def watch(stream: Any) -> None:
            with forward, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in stream:
                    await forward.send(message)
                if self._client:
                    self.retire()

        with forward, incoming:
            async with (
                stdio_client(self.launch, cast(TextIO, self._errors)) as (stream, outgoing),
                anyio.create_task_group() as tasks,
            ):
                tasks.start_soon(watch, stream)
                yield incoming, outgoing
                tasks.cancel_scope.cancel()

    def _explain(self, error: Exception) -> str:
        cause = mcp_client.cause_of(error)
        if isinstance(cause, TimeoutError):
            return f"It did not start within {_START_SECONDS} seconds.{self._last_words()}"
        if isinstance(cause, OSError):
            return f"It could not be started: {cause.strerror} ({cause.filename or self.launch.command})."
        if isinstance(cause, ConnectionClosedError):
            return f"Its process ended.{self._last_words()}"
        return mcp_client.explain(cause)

    def _last_words(self) -> str:
        if self._errors is None or self._errors.closed:
            return ""
        size = self._errors.seek(0, os.SEEK_END)
        self._errors.seek(max(size - _LAST_BYTES, 0))
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        whole = lines[size > _LAST_BYTES :]  # A secret that was cut in two would not be known for one.
        return " It last wrote: " + "\n".join(whole[-5:]) if whole else ""
