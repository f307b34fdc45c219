"""One memory for each file, which holds its outline."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from agent_recall.device.git import WorkTree
from agent_recall.device.local_tools import paths
from agent_recall.device.local_tools.caller import Caller
from agent_recall.device.local_tools.markdown import one_line
from agent_recall.device.local_tools.outline import outline
from agent_recall.device.local_tools.tool import Reply
from agent_recall.device.workspace import work_tree
from agent_recall.kernel.schema import Name, Schema
from agent_recall.kernel.scrubbing import scrub

TAG = "file-summary"
_MOST_BYTES = 200_000
_LONGEST_TRACKED = 300


class Compression(Schema):
    path: paths.PathName
    project: Annotated[Name | None, Field(description="Name or id of the project.")] = None


def memory_compress_file(request: Compression, caller: Caller) -> Reply:
    """Save a local file's outline, up to 80 declarations or headings from its first 200 KB, so that later
    sessions know what it holds. Calling again updates that memory."""
    path = paths.resolve(request.path, caller, is_sent=True)
    text, is_cut = paths.read_text(path, _MOST_BYTES)
    # A line that is cut short may end in half a secret, which redaction would not know.
    lines, has_more = outline(path.name, scrub(text.rpartition("\n")[0] if is_cut else text))
    name = _name(path, caller.tree)
    title = scrub(one_line(name.encode("utf-8", "replace").decode()))
    content = scrub("\n".join([title, *(lines or ["No declarations or headings."])]))

    project = request.project or caller.place.project
    is_here = project == caller.place.project
    checkout = _checkout(caller.tree, name) if caller.tree and is_here else {}
    summaries = caller.memories(project=project, tags=TAG)
    known = next((memory for memory in summaries if memory["content"].partition("\n")[0] == title), None)
    if known is None:
        reply = caller.save(content, checkout, type="pattern", tags=[TAG], project=project)
    elif known["content"] == content and known["files"] == checkout.get("files", known["files"]):
        reply = {"memory": known, "deduped": True}
    else:
        reply = {"memory": caller.update(known, content, checkout), "deduped": False}
    return reply | {"updated": bool(known) and not reply["deduped"], "truncated": is_cut or has_more}


def _name(path: Path, tree: WorkTree | None) -> str:
    """From the top of the work tree, or outside git from the agent's folder. Any other file's is whole."""
    here = Path.cwd().resolve()
    top = Path(work_tree(str(here)) or here) if tree else here
    return (path.relative_to(top) if path.is_relative_to(top) else path).as_posix()


def _checkout(tree: WorkTree, name: str) -> dict[str, Any]:
    """With this file alone, whatever others its outline names."""
    hashes = tree.check({"chainId": "", "files": {name: ""}})[0]["files"]
    is_tracked = hashes[name] and len(name) <= _LONGEST_TRACKED and name.isprintable() and scrub(name) == name
    return tree.describe() | {"files": hashes if is_tracked else {}}
