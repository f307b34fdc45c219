"""What a handler is given."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from agent_recall.device.client import Client


class Abandoned(BaseException):
    """The job was cancelled, or its lease is lost. Like an interrupt, it passes `except Exception`."""


@dataclass(frozen=True, slots=True)
class Work:
    arguments: Mapping[str, Any]
    #: With the runner's token, which has `write` rights.
    client: Client
    #: Raises DeviceError unless this folder, with its links resolved, is within an allowed one.
    permit: Callable[[str], None]
    #: Reports progress. Raises Abandoned once nobody wants the result.
    tell: Callable[[str], None]
    #: These name the lease, for a route that serves a running job only.
    job_id: str = ""
    attempt: int = 0


Handler = Callable[[Work], Mapping[str, Any]]
#: Runs beside the jobs until the event is set.
Companion = Callable[[Client, threading.Event], None]
