"""Front matter that the library and Claude Code take, and for which another agent passes over a skill."""

import codecs
from collections.abc import Sequence
from typing import Literal

from agent_recall.kernel.skill_files import SkillFile
from agent_recall.kernel.skill_folder import MAIN

Caution = Literal["mark", "yaml"]


def caution_for(target: str, files: Sequence[SkillFile]) -> Caution | None:
    main = next((file.content for file in files if file.path == MAIN), b"")
    if target in ("codex", "codex-shared", "pi") and main.startswith(codecs.BOM_UTF8):
        return "mark"
    return "yaml" if target == "pi" and not _is_yaml(main.partition(b"\n---")[0]) else None


def _is_yaml(front: bytes) -> bool:
    import yaml

    try:
        yaml.load(front, yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, RecursionError):
        return False
    return True
