"""What only a device can do with a session. Each becomes a job for its runner."""

from agent_recall.features.history.models import Action, Settlement
from agent_recall.features.history.service import HistoryService
from agent_recall.features.runners.models import Job
from agent_recall.features.runners.service import RunnerService
from agent_recall.kernel.errors import Conflict, Invalid
from agent_recall.kernel.scope import Scope


class Actions:
    def __init__(self, history: HistoryService, runners: RunnerService) -> None:
        self._history = history
        self._runners = runners

    def start(self, scope: Scope, name: str, kind: str, action: Action) -> Job:
        scope.require("all")
        session = self._history.present(scope, [self._history.header(scope, name)])[0]
        if kind not in session.abilities:
            raise Conflict(f"This session offers no {kind}. It offers: {', '.join(session.abilities)}.")
        if (device := action.device or session.device) is None:
            raise Invalid(
                "This session came from no device, so name one. See them with: agent-recall device list"
            )
        arguments = action.model_dump(exclude={"device"}, exclude_none=True) | {"session": session.id}
        return self._runners.submit(scope, device, kind, arguments)

    def settle(self, scope: Scope, name: str, settlement: Settlement) -> Job:
        scope.require("all")
        header = self._history.header(scope, name)
        if header.conflict is None:
            raise Conflict("This session has no conflict.")
        kind = "import" if settlement.keep == "device" else "restore"
        arguments = {"session": header.id, "host": header.conflict["host"], "replace": True}
        return self._runners.submit(scope, header.conflict["device"], kind, arguments)
