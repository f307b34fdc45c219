"""What is never captured. The hook applies this before its spool, and the server again."""

OPENING, _CLOSING = "<agent-recall>", "</agent-recall>"
_BOOKKEEPING_TOOLS = {"TodoWrite", "TodoRead", "ListAgents", "TaskStop", "ToolSearch", "update_plan"}


def without_injected(text: str) -> str:
    """Text that we gave an agent must not come back as something that it said."""
    first, *blocks = text.split(OPENING)
    return first + "".join(
        block.partition(_CLOSING)[2] if _CLOSING in block else OPENING + block for block in blocks
    )


def is_our_tool(name: str) -> bool:
    return name.replace("-", "_").startswith("agent_recall_") or (
        name.startswith("mcp__") and "agent_recall" in name.replace("-", "_")
    )


def is_ignored_tool(name: str) -> bool:
    """Our own tools count too: their results are memories already."""
    return name in _BOOKKEEPING_TOOLS or is_our_tool(name)
