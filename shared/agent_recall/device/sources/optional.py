"""The sources that are read, and not written."""

from agent_recall.device.sources import (
    codebuddy,
    cursor,
    gemini,
    hermes,
    openclaw,
    qoder,
    relabelled,
    trae,
    zcode,
)
from agent_recall.device.sources.base import Source

#: Qoder and WorkBuddy are known by their paths, and must come before Cursor and CodeBuddy, which look alike.
OPTIONAL: tuple[Source, ...] = (
    qoder.SOURCE,
    cursor.SOURCE,
    codebuddy.WORKBUDDY,
    codebuddy.SOURCE,
    relabelled.CODEWIZ,
    relabelled.TCLAUDE,
    relabelled.TCODEX,
    openclaw.SOURCE,
    hermes.SOURCE,
    zcode.SOURCE,
    trae.SOURCE,
    gemini.SOURCE,
)
