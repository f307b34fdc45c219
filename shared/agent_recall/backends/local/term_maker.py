"""Makes terms in a second process during a bulk import, since one Python process uses one core."""

import marshal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

from agent_recall.kernel.priority import give_way
from agent_recall.kernel.terms import spaced_terms

#: Fewer characters are not worth a process.
_BULK = 300_000
_IDLE_SECONDS = 10


class TermMaker:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._ending: threading.Timer | None = None

    def __call__(self, texts: Sequence[str]) -> list[str]:
        if self._process or sum(map(len, texts)) >= _BULK:
            with suppress(OSError, EOFError, ValueError), self._lock:
                return self._ask(texts)
            self.close()
        return list(map(spaced_terms, texts))

    def close(self) -> None:
        with self._lock:
            if self._ending:
                self._ending.cancel()
            if process := self._process:
                self._process = None
                process.kill()
                with suppress(OSError), process:
                    pass

    def _ask(self, texts: Sequence[str]) -> list[str]:
        self._process = process = self._process or subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Out of Ctrl-C's reach. In a session of its own, Linux would disregard its low priority.
            process_group=0,
        )
        assert process.stdin
        assert process.stdout
        _send(process.stdin, list(texts))
        terms: list[str] = _receive(process.stdout)
        if self._ending is None or not self._ending.is_alive() or sum(map(len, texts)) >= _BULK:
            if self._ending:
                self._ending.cancel()
            self._ending = threading.Timer(_IDLE_SECONDS, self.close)
            self._ending.daemon = True
            self._ending.start()
        return terms


def _send(pipe: IO[bytes], texts: list[str]) -> None:
    data = marshal.dumps(texts)
    pipe.write(len(data).to_bytes(8) + data)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> Any:
    return marshal.loads(pipe.read(int.from_bytes(pipe.read(8))))


if __name__ == "__main__":
    give_way()
    with suppress(EOFError, BrokenPipeError):  # It ends with the server, however that ends.
        while True:
            _send(sys.stdout.buffer, list(map(spaced_terms, _receive(sys.stdin.buffer))))
