"""Takes a hook event for later, and needs nothing but the Queue to do so."""

from agent_recall.features.capture.models import HookEvent, Queued
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.scope import Scope
from agent_recall.ports.queue import Queue

#: The topic, which `CaptureService.record_queued` works off.
EVENT = "event"


def accept(queue: Queue, clock: Clock, scope: Scope, event: HookEvent) -> Queued:
    """The event is dated now, since a queue may reorder."""
    scope.require("write")
    now = clock.stamp()
    job = {
        "owner": scope.user_id,
        "client": scope.client,
        "workspace": scope.workspace and scope.workspace.model_dump(),
        "checkout": scope.checkout and scope.checkout.model_dump(),
        "event": event.model_dump() | {"at": min(event.at or now, now)},
    }
    queue.send(EVENT, job)
    return Queued(queued=event.event_id)
