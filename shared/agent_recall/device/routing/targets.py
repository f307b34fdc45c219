"""The clients whose settings we write."""

from agent_recall.device.home import DeviceError
from agent_recall.device.routing.buddies import BuddyTarget
from agent_recall.device.routing.claude_code import ClaudeCodeTarget
from agent_recall.device.routing.codex import CodexTarget
from agent_recall.device.routing.target import Switchable, Target

SWITCHABLE: dict[str, Switchable] = {target.name: target for target in (ClaudeCodeTarget(), CodexTarget())}
TARGETS: dict[str, Target] = {
    target.name: target
    for target in (*SWITCHABLE.values(), BuddyTarget("CodeBuddy"), BuddyTarget("WorkBuddy"))
}
_OTHER_NAMES = {"claude": "claude-code", "dsh": "deepseek-harness"}


def our_name(given: str) -> str:
    return _OTHER_NAMES.get(name := given.strip().lower(), name)


def switchable(name: str) -> Switchable:
    if (target := SWITCHABLE.get(our_name(name))) is None:
        raise DeviceError(f"{name} takes no profiles. Choose from: {', '.join(SWITCHABLE)}.")
    return target
