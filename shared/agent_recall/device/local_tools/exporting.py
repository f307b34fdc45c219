"""Keeps a folder of an Obsidian vault up to date with the memories."""

import os
from typing import Annotated

from pydantic import Field

from agent_recall.device.local_tools import paths, vault_note
from agent_recall.device.local_tools.caller import Caller
from agent_recall.device.local_tools.tool import Reply
from agent_recall.kernel.errors import Invalid
from agent_recall.kernel.files import write_atomically
from agent_recall.kernel.ids import digest
from agent_recall.kernel.schema import Name, Schema

_MOST_NAMED = 100


class Export(Schema):
    dir: paths.PathName
    project: Annotated[Name | None, Field(description="Only this project's memories.")] = None
    dry_run: bool = False


def memory_obsidian_export(request: Export, caller: Caller) -> Reply:
    """Write each memory as a Markdown note into a local folder, such as one in an Obsidian vault. Calling
    again updates the notes and removes those of forgotten memories. Notes that the user edited are kept."""
    folder = paths.resolve(request.dir, caller, is_sent=False)
    if folder.exists() and not folder.is_dir():
        raise Invalid(f"{folder} is a file. Name a folder.")
    # Another account or chosen folder sees other memories, so its notes here are not of forgotten ones.
    owner = digest(caller.account(), (caller.place.workspace or {}).get("folder"))[:12]
    listed = caller.memories(project=request.project) if request.project else caller.memories()
    wanted = {vault_note.file_name(memory["id"]): vault_note.render(memory, owner) for memory in listed}
    projects = {request.project, *(memory["project"] for memory in listed)}

    written, unchanged, removed, kept = 0, 0, [], []
    for name in sorted({*wanted, *(path.name for path in folder.glob("*.md"))}):
        path = folder / name
        note = vault_note.read(path)
        is_ours = note is not None and note.owner == owner
        if note and is_ours and note.is_edited:
            kept.append({"file": name, "reason": "edited"})
        elif name not in wanted:
            if note and is_ours and (not request.project or note.project in projects):
                removed.append(name)
        elif not is_ours and os.path.lexists(path):
            kept.append({"file": name, "reason": "a link" if path.is_symlink() else "not ours"})
        elif note and note.text.rstrip() == wanted[name].rstrip():
            unchanged += 1
        else:
            written += 1
            if not request.dry_run:
                write_atomically(path, wanted[name].encode(), durable=False)
    for name in () if request.dry_run else removed:
        (folder / name).unlink(missing_ok=True)
    return {
        "dir": str(folder),
        "written": written,
        "unchanged": unchanged,
        "removed": len(removed),
        "kept": len(kept),
        "removedFiles": removed[:_MOST_NAMED],
        "keptFiles": kept[:_MOST_NAMED],
        "dryRun": request.dry_run,
    }
