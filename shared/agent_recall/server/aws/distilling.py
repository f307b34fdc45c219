"""Distilling in Step Functions: one flow at a time for each lane of a user, which runs until nothing is
due."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from agent_recall.features.distill.work import Lane
from agent_recall.kernel.ids import new_id
from agent_recall.ports.orchestrator import State
from agent_recall.ports.table import ConditionFailed, Delete, Item, Key, Put

if TYPE_CHECKING:
    from agent_recall.features.distill.worker import Worker
    from agent_recall.server.wiring import Ports

FLOW = "distill"
#: A step begins no new work after a minute, and a model may take 200 s of the function's 300.
_STEP_SECONDS, _LEASE_SECONDS = 60, 330
#: An execution's history is limited. The schedule starts the next.
_MOST_STEPS = 1000


def _lease(ports: "Ports", state: State) -> Item:
    key = Key(f"DISTILL#{state['owner']}", f"LEASE#{state['lane']}")
    return Item(key, {"holder": state["holder"]}, expires=ports.clock.seconds() + _LEASE_SECONDS)


def start(ports: "Ports", owner: str, lane: Lane) -> None:
    state = {"owner": owner, "lane": lane, "holder": new_id(), "steps": 0}
    with suppress(ConditionFailed):
        ports.table.transact(Put(_lease(ports, state), if_absent=True))
        ports.orchestrator.start(FLOW, state)


def step(ports: "Ports", worker: "Worker", state: State) -> State:
    lease = _lease(ports, state)
    seen = ports.table.get(lease.key)
    if seen and seen.data != lease.data:
        return {}
    ports.table.transact(Put.over(seen, lease))
    deadline = time.monotonic() + _STEP_SECONDS
    while (has_more := worker.step(state["owner"], state["lane"])) and time.monotonic() < deadline:
        pass
    if has_more and state["steps"] < _MOST_STEPS:
        return {"again": True, "steps": state["steps"] + 1}
    ports.table.transact(Delete(lease.key))
    return {}
