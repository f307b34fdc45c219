"""Waiting in a command's main thread, so that Ctrl-C and SIGTERM are heeded at once."""

import math
import threading
import time

_SLICE_SECONDS = 0.5


class WakefulEvent(threading.Event):
    """Python sees a signal that lands just before a wait, or on another thread, only when the wait ends."""

    def wait(self, timeout: float | None = None) -> bool:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while (left := deadline - time.monotonic()) > 0 and not self.is_set():
            super().wait(min(left, _SLICE_SECONDS))
        return self.is_set()
