"""Flows: steps that run in order, each at least once, whatever is restarted in between."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

#: The topic under which a flow's position travels in the Queue.
STEP = "step"

#: Ids, never text: an orchestrator may keep a history that forgetting does not reach.
State = Mapping[str, Any]
#: A step may return additions to the state. It must be safe to repeat. With a true `again`, it runs again.
Step = Callable[[State], State | None]
#: `{"flow", "step", "state", "done"}`.
Position = Mapping[str, Any]


class Flows:
    def __init__(self, steps: Mapping[str, Sequence[Step]]) -> None:
        self._steps = dict(steps)

    def add(self, flow: str, *steps: Step) -> None:
        self._steps[flow] = steps

    def advance(self, position: Position) -> Position:
        """Run one step. Every orchestrator comes through here."""
        steps, number = self._steps[position["flow"]], position["step"]
        state = {**position["state"], **(steps[number](position["state"]) or {})}
        number += not state.pop("again", False)
        return {"flow": position["flow"], "step": number, "state": state, "done": number == len(steps)}


class Orchestrator(ABC):
    def start(self, flow: str, state: State) -> None:
        """Durable on return. A step that keeps failing leaves its position among the Queue's dead letters."""
        self.run_from({"flow": flow, "step": 0, "state": state, "done": False})

    @abstractmethod
    def run_from(self, position: Position) -> None: ...

    @abstractmethod
    def take_up(self, flows: Flows, position: Position) -> None:
        """Go on with a position that has come out of the Queue."""

    @abstractmethod
    def running(self) -> int:
        """How many flows are under way outside the Queue."""
