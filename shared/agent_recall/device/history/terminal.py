"""Opens a command in a new terminal of the user's."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence

from agent_recall.device import home
from agent_recall.device.history import choices

#: Each with the option after which it takes a command.
_TERMINALS = (
    ("xdg-terminal-exec",),
    ("x-terminal-emulator", "-e"),
    ("gnome-terminal", "--"),
    ("konsole", "-e"),
    ("kitty",),
    ("alacritty", "-e"),
    ("xterm", "-e"),
)
_TMUX = ("tmux", "new-window")


def installed() -> list[str]:
    return [terminal[0] for terminal in (*_TERMINALS, _TMUX) if shutil.which(terminal[0])]


def as_text(command: Sequence[str], folder: str | None) -> str:
    if sys.platform == "win32":
        return (f'cd /d "{folder}" && ' if folder else "") + subprocess.list2cmdline(command)
    return (f"cd {shlex.quote(folder)} && " if folder else "") + shlex.join(command)


def open_terminal(command: Sequence[str], folder: str | None) -> bool:
    """False if there is no terminal to open."""
    if (launcher := _launcher(command, folder)) is None:
        return False
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        launcher,
        cwd=folder,
        stdin=None if os.name == "nt" else quiet,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_CONSOLE", 0),
    ) as process:
        return process.wait() == 0


def _launcher(command: Sequence[str], folder: str | None) -> list[str] | None:
    """Something that starts the terminal and returns, so that the terminal outlives us."""
    if sys.platform == "win32":
        return [
            sys.executable,
            "-c",
            "import subprocess, sys; subprocess.Popen(sys.argv[1:])",
            shutil.which(command[0]) or command[0],
            *command[1:],
        ]
    script = as_text(command, folder)
    preferred = [t for t in (*_TERMINALS, _TMUX) if t[0] == home.read(choices.FILE).get("terminal")]
    if chosen := shlex.split(os.environ.get("AGENT_RECALL_TERMINAL", "")):
        terminals: Sequence[Sequence[str]] = [chosen]
    elif preferred:
        terminals = preferred
    elif sys.platform == "darwin":
        opening = (
            "on run argv",
            'tell application "Terminal"',
            "activate",
            "do script (item 1 of argv)",
            "end tell",
            "end run",
        )
        return ["osascript", *(part for line in opening for part in ("-e", line)), script]
    elif os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        terminals = _TERMINALS
    else:
        terminals = [_TMUX] if os.environ.get("TMUX") else []
    if (found := next((terminal for terminal in terminals if shutil.which(terminal[0])), None)) is None:
        return None
    return [
        "sh",
        "-c",
        '"$@" >/dev/null 2>&1 &',
        "sh",
        *found,
        os.environ.get("SHELL") or "sh",
        "-lc",
        script,
    ]
