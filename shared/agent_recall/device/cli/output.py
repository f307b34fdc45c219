"""Printing. `history search` starts with this alone, so it uses the standard library only."""

from __future__ import annotations

import json
import re
import sys
from datetime import datetime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Stored text must not be able to steer the terminal."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def say(text: str) -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def report(reply: Any, text: str, *, as_json: bool) -> None:
    if as_json:
        # JSON escapes only the controls below a space by itself.
        print(
            _CONTROL.sub(
                lambda sign: f"\\u{ord(sign[0]):04x}", json.dumps(reply, indent=2, ensure_ascii=False)
            )
        )
    elif text:
        say(text)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def local_time(stamp: str) -> str:
    return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}"


def session_line(session: dict[str, Any]) -> str:
    flags = [name for name in ("favourite", "hidden", "conflict") if session[name]]
    facts = [local_time(session["lastAt"]), session["source"], session["project"], session["host"], *flags]
    facts += [counted(session["messageCount"], "message"), *(f"#{tag}" for tag in session["tags"])]
    return f"{session['id'][:8]}  {session['title']}\n          {' · '.join(filter(None, facts))}"


def show_excerpt(lead: str, excerpt: dict[str, Any]) -> None:
    text, parts, end = excerpt["snippet"], [], 0
    on, off = ("\x1b[1;33m", "\x1b[0m") if sys.stdout.isatty() else ("«", "»")
    for start, stop in excerpt["highlights"]:
        parts += [printable(text[end:start]), on, printable(text[start:stop]), off]
        end = stop
    shown = " ".join("".join([*parts, printable(text[end:])]).split())
    print(f"{lead}{excerpt['position']} {excerpt['role']}{' (undone)' if excerpt['undone'] else ''}: {shown}")


def explanation(hit: dict[str, Any]) -> str:
    parts = ", ".join(f"{name} {value:.2f}" for name, value in hit["scores"].items() if value)
    return f"score {hit['score']:.2f}: {parts}; shares {', '.join(hit['matched']) or 'no term'}"


def show_found(reply: dict[str, Any], *, as_json: bool, explain: bool = False) -> None:
    if as_json or not reply["sessions"]:
        report(reply, "Nothing was found.", as_json=as_json)
    for session in [] if as_json else reply["sessions"]:
        say(session_line(session))
        own = [hit for hit in reply["hits"] if hit["sessionId"] == session["id"] and hit["highlights"]]
        for hit in own[:2] or [session["match"]]:
            show_excerpt(
                f"          {'sub-agent ' + hit['subagentId'][:8] + ' ' if hit['subagentId'] else ''}@", hit
            )
            if explain:
                say(f"            {explanation(hit)}")
    if reply["notice"]:
        note(reply["notice"])
