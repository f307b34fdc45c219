"""Bulk work gives way to what a person is waiting for."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


def give_way() -> None:
    """For the rest of this process's life: a priority cannot be raised again."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.nice(10)


def humbly(start: Callable[[], T]) -> T:
    """The threads that `start` makes give way, where the system can rank threads."""
    if sys.platform != "linux":  # Elsewhere this would lower the whole process.
        return start()
    with ThreadPoolExecutor(1, initializer=give_way) as pool:
        return pool.submit(start).result()
