"""The sources that are read, and not written."""

from agent_recall.device.sources.base import Source

OPTIONAL: tuple[Source, ...] = ()
