"""The user's own Claude Code or Codex as a language model, run by the runner of one of their devices."""

from pydantic import Field, ValidationError

from agent_recall.features.runners.models import Device, Job
from agent_recall.features.runners.service import RunnerService
from agent_recall.kernel.errors import AppError, Invalid, NotFound, TooMany, Unavailable
from agent_recall.kernel.schema import Schema
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.wire import MODEL_KIND
from agent_recall.ports.chat import (
    Answer,
    ChatModel,
    Interrupted,
    LocalAgents,
    Misconfigured,
    ModelFailed,
    Tokens,
)

_CAUSES: dict[str, type[AppError]] = {
    "setup": Misconfigured,
    "limit": TooMany,
    "away": Unavailable,
    "late": Interrupted,
}


class _Told(Schema):
    text: str = ""
    tokens: Tokens = Field(default_factory=Tokens)
    problem: str = ""
    cause: str = ""


class RunnerAgents(LocalAgents):
    def __init__(self, runners: RunnerService) -> None:
        self._runners = runners

    def device(self, scope: Scope, given: str | None) -> tuple[str, str]:
        devices = [self._runners.devices.find(scope, given)] if given else self._runners.devices.all(scope)
        if len(devices) != 1:
            raise Invalid(
                "Name the device that is to run this agent. See yours with: agent-recall device list"
                if devices
                else "An agent needs a device, and you have none. Start on one: agent-recall runner"
            )
        return devices[0].id, devices[0].name

    def connect(self, user_id: str, device_id: str, client: str, model: str) -> ChatModel:
        # The user chose this model. Whoever's turn is to be summarised need not be able to start jobs.
        scope = Scope(user_id)
        try:
            device = self._runners.devices.find(scope, device_id)
        except NotFound:
            raise Misconfigured(
                f"The device that ran {client} was removed. Start its runner again, or choose another model."
            ) from None
        if device.status != "online":
            raise Unavailable(
                f"{client} runs on {device.name}, which is offline. "
                "Start its runner there: agent-recall runner"
            )
        if MODEL_KIND not in device.kinds:
            raise Misconfigured(
                f"{device.name} does not let this server ask {client}. "
                f"To allow it, run there: agent-recall runner allow --kind {MODEL_KIND}"
            )
        return _AgentChat(self._runners, scope, device, client, model)


class _AgentChat(ChatModel):
    def __init__(self, runners: RunnerService, scope: Scope, device: Device, client: str, model: str) -> None:
        self._runners, self._scope, self._device = runners, scope, device
        self._client, self._model = client, model

    def complete(self, system: str, prompt: str, *, max_tokens: int, seconds: float) -> Answer:
        question = {
            "client": self._client,
            "model": self._model,
            "system": system,
            "prompt": prompt,
            "maxTokens": max_tokens,
            "seconds": seconds,
        }
        told = self._told(self._runners.call(self._scope, self._device.id, MODEL_KIND, question, seconds))
        tokens = Tokens(*(max(count, 0) for count in told.tokens))
        if told.cause in _CAUSES:
            raise _CAUSES[told.cause](told.problem)
        if told.problem or not told.text.strip():
            problem = told.problem or f"{self._client} gave an empty answer. Try another model."
            raise ModelFailed(problem, tokens if any(tokens) else None)
        return Answer(told.text.strip(), tokens)

    def _told(self, job: Job) -> _Told:
        if not job.attempt:
            raise Unavailable(f"The runner on {self._device.name} did not take the question in time.")
        if job.status == "failed":
            raise Misconfigured(job.error or "")
        if job.status != "succeeded":
            raise Interrupted(f"{self._client} did not answer in time. Try again, or choose a faster model.")
        try:
            return _Told.model_validate(job.result)
        except ValidationError:
            raise Misconfigured(f"{self._device.name} gave no answer that can be read. Upgrade it.") from None
