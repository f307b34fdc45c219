"""Keeps a MEMORY.md and the project's memories in step."""

from typing import Annotated, Literal

from agent_recall.device.local_tools import paths
from agent_recall.device.local_tools.caller import Caller
from agent_recall.device.local_tools.giving import give
from agent_recall.device.local_tools.ledger import Ledger
from agent_recall.device.local_tools.section import MemoryFile
from agent_recall.device.local_tools.taking import Taking
from agent_recall.device.local_tools.tool import Reply
from agent_recall.kernel.errors import Invalid
from agent_recall.kernel.schema import AnyCase, Schema


class Sync(Schema):
    direction: Annotated[Literal["from", "to"], AnyCase]
    path: paths.PathName = "./MEMORY.md"
    dry_run: bool = False


def memory_claude_bridge_sync(request: Sync, caller: Caller) -> Reply:
    """Sync a MEMORY.md with this project's memories. `from` saves the file's bullets and the user's edits as
    memories. `to` writes up to 500 memories into a marked section, and keeps the user's own text. Both are
    safe to repeat."""
    is_taking = request.direction == "from"
    path = paths.resolve(request.path, caller, is_sent=is_taking)
    if path.suffix.lower() not in (".md", ".markdown", ".mdc"):
        raise Invalid(f"{path} is not a Markdown file. Name one that ends in .md.")
    if is_taking and not path.exists():
        raise Invalid(f"{path} does not exist. Pass the file's `path`.")
    file, ledger = MemoryFile(path), Ledger(caller.account(), caller.place, path)
    if is_taking:
        counts = Taking(file, ledger, caller, dry_run=request.dry_run).run()
    else:
        counts = give(file, ledger, caller, dry_run=request.dry_run)
    return {"direction": request.direction, "path": str(path), **counts, "dryRun": request.dry_run}
