"""A work tree's own diff. Nothing in the repository is written, and none of its programs is run."""

import os
import subprocess

from agent_recall.device.home import DeviceError


def own_diff(folder: str) -> str:
    """Against the last commit."""
    # A clean filter would run on each changed file, and no option turns them all off.
    names = _git(folder, "config", "--name-only", "--list", "-z").split("\0")
    filters = {name.rpartition(".")[0] for name in names if name.startswith("filter.")}
    off = {
        f"{name}.{key}": value
        for name in filters
        for key, value in (("clean", ""), ("process", ""), ("required", "false"))
    }
    # Unlike `git diff`, this neither refreshes the index nor reads the user's settings for diffs.
    options = ("-p", "-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules", "HEAD", "--")
    return _git(folder, "diff-index", *options, settings=off)


def _git(folder: str, *arguments: str, settings: dict[str, str] | None = None) -> str:
    pairs = list({"core.fsmonitor": "false", **(settings or {})}.items())
    variables = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_CONFIG_COUNT": str(len(pairs))}
    for number, (key, value) in enumerate(pairs):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=os.environ | variables,
            capture_output=True,
            check=True,
            timeout=120,
        )
    except (OSError, subprocess.SubprocessError):
        raise DeviceError("git gave no diff for this folder. Name a symbol, or give --diff FILE.") from None
    return done.stdout.decode(errors="replace")
