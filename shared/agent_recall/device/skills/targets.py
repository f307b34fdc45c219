"""The agents that take skills, and where each looks for them."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from agent_recall.device.clients import CLIENTS
from agent_recall.device.home import DeviceError


class Target(NamedTuple):
    name: str
    title: str
    folder_of: Callable[[], Path]

    @property
    def folder(self) -> Path:
        """With its links resolved, so that two agents who share a folder are seen to."""
        return Path(os.path.realpath(self.folder_of()))


def _codebuddy() -> Path:
    return Path(os.path.expanduser(os.environ.get("CODEBUDDY_CONFIG_DIR") or "~/.codebuddy"), "skills")


TARGETS = {
    target.name: target
    for target in (
        Target("claude-code", "Claude Code", lambda: CLIENTS["claude-code"].folder / "skills"),
        Target("codex", "Codex", lambda: CLIENTS["codex"].folder / "skills"),
        Target("codex-shared", "Codex shared", lambda: Path.home() / ".agents/skills"),
        Target("codebuddy", "CodeBuddy", _codebuddy),
        Target("qoder", "Qoder", lambda: Path.home() / ".qoder/skills"),
        Target("trae", "Trae", lambda: Path.home() / ".trae/skills"),
        Target("pi", "pi", lambda: CLIENTS["pi"].folder / "skills"),
    )
}


def named(names: Iterable[str]) -> list[Target]:
    """A name may be several, with commas between them."""
    known = TARGETS | {"claude": TARGETS["claude-code"]}
    wanted = [part.strip().lower() for name in names for part in name.split(",")]
    if unknown := [name for name in wanted if name not in known]:
        raise DeviceError(f"Skills cannot be installed in {unknown[0]!a}. Choose from: {', '.join(TARGETS)}.")
    return list(dict.fromkeys(known[name] for name in wanted))


def reading(folder: Path) -> list[Target]:
    return [target for target in TARGETS.values() if target.folder == folder]
