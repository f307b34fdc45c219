"""Does on this device what the server must not: it takes jobs, within what was allowed here."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agent_recall.device.runner.loop import Runner


def build_runner() -> "Runner":
    """Handlers are imported here, so that other commands do not pay for them."""
    from agent_recall.device.runner.loop import Runner

    return Runner(handlers={}, companions=[])
