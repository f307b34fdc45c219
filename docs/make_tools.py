"""Prints docs/tools.md from the tools' own descriptions: `make reference`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from agent_recall.device import local_tools
from agent_recall.server.gateway_tools import GATEWAY_TOOLS
from agent_recall.server.tools import SUBJECTS, TOOLS

_NARROW = ("core", "agent", "standard")


def _argument(name: str, schema: Mapping[str, Any], *, is_required: bool) -> str:
    kind = schema.get("type", "JSON")
    if len(choices := schema.get("enum", ())) in range(1, 5):
        kind = ", ".join(choices)
    facts = [{"string": None, "array": "list", "integer": "number"}.get(kind, kind), schema.get("default")]
    told = "; ".join(str(fact) for fact in facts if fact)
    return f"`{name}`" + "\\*" * is_required + f" ({told})" * bool(told)


def _table(title: str, tools: Iterable[Mapping[str, Any]], profiles: str | None = None) -> Iterator[str]:
    yield from ("", f"## {title}", "", "| Tool | Profiles | Arguments | Does |", "|---|---|---|---|")
    for tool in tools:
        name, schema = tool["name"], tool["inputSchema"]
        arguments = (
            _argument(key, inner, is_required=key in schema.get("required", ()))
            for key, inner in schema.get("properties", {}).items()
        )
        within = profiles or ", ".join(
            profile for profile in (*_NARROW, "full") if name in TOOLS.offered(profile)
        )
        yield f"| `{name}` | {within} | {', '.join(arguments)} | {tool['description']} |"


def reference() -> str:
    counts = ", ".join(f"`{profile}` {len(TOOLS.offered(profile))}" for profile in (*_NARROW, "full"))
    lines = [
        "# Tools",
        "",
        "`make reference` writes this page from the code.",
        "",
        f"The profiles have so many tools: {counts}. `full`, the default, has all but",
        "the gateway's own.",
        "An argument is a text unless it says otherwise, and is required if it has a star.",
        "A value in brackets is its default. `GET /api/mcp/tools` has the whole schemas.",
    ]
    for title, tools in SUBJECTS.items():
        lines += _table(title, (tool.describe() for tool in tools.offered("full").values()))
    lines += _table("On the device", local_tools.DESCRIPTIONS, "full, over stdio")
    lines += _table(
        "Gateway", (tool.describe() for tool in GATEWAY_TOOLS.offered("gateway").values()), "gateway"
    )
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
