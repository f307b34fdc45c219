"""For work that mostly waits on someone else."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from anyio import CapacityLimiter
from anyio.to_thread import run_sync

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


async def in_own_thread(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Requests share forty threads. If waits filled those, the awaited answers could not get in."""
    return await run_sync(work, *arguments, limiter=CapacityLimiter(1))
