"""`agent-recall usage`: tokens, cost and quota."""

from datetime import datetime
from typing import Annotated, Any

import typer

from agent_recall.device import home
from agent_recall.device.cli.output import report, say
from agent_recall.device.cli.shared import AsJson, Day, Period, Yes, agreed, here, when
from agent_recall.device.history import choices
from agent_recall.device.history.quota import send_quota
from agent_recall.kernel.clock import age

app = typer.Typer()

_AXES = ("source", "model", "project", "day")
_COLUMNS = {
    "sessions": "Sessions",
    "messages": "Messages",
    "input": "Input",
    "cacheRead": "Cache read",
    "cacheWrite": "Cache write",
    "output": "Output",
}


@app.command()
def usage(
    by: Annotated[
        list[str] | None, typer.Option(help="source, model, project or day. Default: the first two.")
    ] = None,
    period: Period = "all",
    day: Day = None,
    project: Annotated[str | None, typer.Option("--project", "-p", help="`.` is this folder's.")] = None,
    source: str | None = None,
    wrap: Annotated[
        bool | None,
        typer.Option("--status-line/--no-status-line", help="Read Claude Code's quota from its status line."),
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Show the tokens and estimated cost of imported sessions, and the quota that is left."""
    if wrap is not None:
        return _set_status_line(wrap=wrap, yes=yes)
    axes = [axis.lower() for axis in by or _AXES[:2]]
    if not set(axes) <= set(_AXES):
        raise home.DeviceError(f"Choose --by from: {', '.join(_AXES)}.")
    client, place = here()
    if choices.mode(client.url) != "off":
        send_quota(client)
    project = place.project if project == "." else project
    reply = client.request(
        "GET", "/api/history/usage", project=project, source=source, **when(period, day, zoned=True)
    )
    reply |= client.request("GET", "/api/history/quota")
    parts = [_table(axis, reply[f"by{axis.capitalize()}"], reply["total"]) for axis in axes]
    notes = [f"Costs are estimates at list prices. Days are those of {reply['timeZone']}."]
    if reply["unpricedModels"]:
        notes.append(
            f"No price is known for {', '.join(reply['unpricedModels'])}. A + marks a cost without them."
        )
    if not reply["bySource"]:
        parts, notes = (
            [],
            ["No usage in this period. Sessions are brought in by: agent-recall history import"],
        )
    notes += map(_quota, reply["quotas"])
    return report(reply, "\n\n".join([*parts, "\n".join(notes)]), as_json=as_json)


def _table(axis: str, rows: list[dict[str, Any]], total: dict[str, Any]) -> str:
    def cells(row: dict[str, Any], name: str) -> list[str]:
        priced = f"${row['cost'] or 0:,.2f}{'+' if row['unpricedTokens'] else ''}"
        cost = priced if row["cost"] is not None else "unpriced" if row["unpricedTokens"] else "-"
        counts = ("" if (axis, key) == ("model", "messages") else f"{row[key]:,}" for key in _COLUMNS)
        return [name, *counts, "-" if row["cacheRate"] is None else f"{row['cacheRate']:.0%}", cost]

    lines = [[axis.capitalize(), *_COLUMNS.values(), "Cached", "Cost"]]
    lines += [*(cells(row, row["name"] or "(none)") for row in rows), cells(total, "Total")]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in lines
    )


def _quota(quota: dict[str, Any]) -> str:
    def window(entry: dict[str, Any]) -> str:
        hours = entry["minutes"] / 60
        span = f"{hours / 24:g} days" if hours > 24 else f"{hours:g} hours"
        if entry["remainingPercent"] is None:
            return f"{span} has reset since"
        resets = (
            f" until {datetime.fromisoformat(entry['resetsAt']).astimezone():%a %H:%M}"
            if entry["resetsAt"]
            else ""
        )
        return f"{entry['remainingPercent']:.0f}% of {span} left{resets}"

    windows = "; ".join(map(window, quota["windows"]))
    return f"Quota of {quota['client']}, as of {age(quota['ageSeconds'])}: {windows}."


def _set_status_line(*, wrap: bool, yes: bool) -> None:
    from agent_recall.device.clients import CLIENTS, claude_status_line

    settings = CLIENTS["claude-code"].hooks_file
    if not wrap:
        say("Your own status line is back." if claude_status_line.unwrap(settings) else "It was not wrapped.")
    elif agreed(f"Wrap the status line in {settings}? Yours goes on showing as it does.", yes=yes):
        claude_status_line.wrap(settings)
        say(
            "Wrapped. The quota shows here once Claude Code has reported it, which it does for subscriptions."
        )
