"""What must be said together with a memory, to an agent or at the command line."""

from collections.abc import Mapping
from typing import Any


def cautions(memory: Mapping[str, Any], branch: str | None) -> list[str]:
    """Of a memory as the API gives it, for someone who works on this branch."""
    approver = "its owner" if memory.get("author") else "the user"
    by_tool = "from tool output" + f", approved by {approver}" * (memory["review"] == "approved")
    author = memory.get("author") or {"name": "", "isAgent": False}
    told = {
        f"shared by {'the agent ' * author['isAgent']}{author['name']}": author["name"],
        by_tool: memory["saidBy"] == "tool",
        f"possibly stale: {', '.join(memory['staleFiles'][:3])} changed since": memory["staleFiles"],
        f"learnt on the unmerged branch {memory['branch']}": memory["unmerged"]
        and memory["branch"] != branch,
        "another note contradicts it": memory["conflictsWith"],
        f"superseded on {(memory['supersededAt'] or '')[:10]}": memory["supersededAt"],
    }
    return [caution for caution, applies in told.items() if applies]
