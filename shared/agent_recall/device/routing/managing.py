"""What the command line and the console both do with profiles."""

import time
from collections.abc import Callable
from typing import Any

from agent_recall.device import headless
from agent_recall.device.headless.asking import Question, Unanswered
from agent_recall.device.home import DeviceError
from agent_recall.device.routing import profiles
from agent_recall.device.routing.profiles import Profile
from agent_recall.device.routing.switch import Switch
from agent_recall.device.routing.target import Switchable
from agent_recall.device.routing.targets import SWITCHABLE

_TRIAL_SECONDS = 45


def overview() -> list[dict[str, Any]]:
    return [_listed(target) for target in SWITCHABLE.values()]


def _listed(target: Switchable) -> dict[str, Any]:
    switch = Switch(target)
    return {
        "name": target.name,
        "title": target.title,
        "installed": target.is_installed(),
        "file": str(switch.file),
        "inUse": switch.profile and switch.profile.name,
        "proxy": switch.proxy and switch.proxy.url,
        "profiles": [profile.shown() for profile in profiles.of(target.name)],
    }


def add(target: Switchable, profile: Profile, *, replace: bool) -> list[str]:
    profiles.save(profile, replace=replace)
    if (used := Switch(target).profile) and used.name == profile.name:
        return [f"{target.title} keeps the earlier settings of {profile.name} until you use it again."]
    return []


def remove(target: Switchable, profile: Profile) -> None:
    if (used := Switch(target).profile) and used.name == profile.name:
        raise DeviceError(f"{target.title} uses {profile.name}. First use another profile, or undo it.")
    profiles.remove(profile)


def trial(profile: Profile, look: Callable[[], None] = lambda: None) -> dict[str, Any]:
    """The client itself asks, as it would with the profile, and none of its files is changed."""
    question = Question("Answer briefly.", "Reply with the one word OK.", 1000, _TRIAL_SECONDS, look=look)
    start = time.monotonic()
    try:
        reply = headless.ask(profile.client, question, profile).text
    except Unanswered as error:
        raise DeviceError(str(error)) from None
    return {"ok": True, "reply": reply[:200], "latencyMs": round((time.monotonic() - start) * 1000)}
