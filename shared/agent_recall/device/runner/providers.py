"""Keeps and applies this device's provider profiles for the console. Each answer lists them, masked."""

from collections.abc import Mapping
from typing import Any

from agent_recall.device.home import DeviceError
from agent_recall.device.routing import managing, profiles
from agent_recall.device.routing.switch import Switch
from agent_recall.device.routing.targets import switchable
from agent_recall.device.runner.work import Work

_ACTIONS = ("show", "add", "test", "use", "undo", "remove")


def handle(work: Work) -> Mapping[str, Any]:
    if (action := work.arguments.get("action", "show")) not in _ACTIONS:
        raise DeviceError(f"The action should be one of: {', '.join(_ACTIONS)}.")
    outcome = {} if action == "show" else _act(work, action)
    return {"notes": [], "trial": None, **outcome, "clients": managing.overview()}


def _act(work: Work, action: str) -> dict[str, Any]:
    def given(name: str) -> str:
        if not isinstance(value := work.arguments.get(name) or "", str):
            raise DeviceError(f"{name} should be a text.")
        return value

    target = switchable(given("client"))
    if action == "undo":
        return {"notes": Switch(target).undo_profile()}
    if action == "add":
        fields = map(given, ("name", "baseUrl", "model", "apiKey"))
        draft = profiles.drafted(target.name, *fields, is_api_key=bool(work.arguments.get("xApiKey")))
        return {"notes": managing.add(target, draft, replace=bool(work.arguments.get("replace")))}
    profile = profiles.find(target.name, given("name"))
    if action == "test":
        return {"trial": managing.trial(profile, lambda: work.tell(""))}
    if action == "use":
        return {"notes": Switch(target).use(profile)}
    managing.remove(target, profile)
    return {}
