from typing import Annotated, Any

from pydantic import Field, ValidationError

from agent_recall.features.faces.tools import NoArguments, ToolCall, ToolSet
from agent_recall.features.memories.erasing import Eraser, Receipt
from agent_recall.features.memories.fields import Content, ProjectName, Tags, Type
from agent_recall.features.memories.models import (
    Export,
    ImportRequest,
    ImportResult,
    ListRequest,
    Memory,
    MemoryChange,
    MemoryDraft,
    MemoryList,
    Narrowing,
    OneMemory,
    Paging,
    SavedMemory,
    StatsReply,
    Strategy,
)
from agent_recall.features.memories.rows import PERSONAL
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.transfer import TransferService
from agent_recall.features.projects.service import ProjectService
from agent_recall.kernel.errors import Invalid
from agent_recall.kernel.schema import Cursor, Id, Name, Schema, Stamp, describe

tools = ToolSet()


class Lesson(Schema):
    content: Content
    tags: Tags = Field(default_factory=list)
    project: ProjectName = None
    personal: Annotated[
        bool, Field(description="True if it is about the user and holds in every project.")
    ] = False


class Note(Lesson):
    type: Type = "fact"
    expires_at: Stamp | None = None


class Target(Schema):
    id: Id


class Correction(Target):
    content: Content
    type: Type | None = None
    tags: Tags | None = None
    expires_at: Stamp | None = None


class Listing(Narrowing, Paging):
    session_id: Name | None = None


class Exporting(Schema):
    cursor: Annotated[Cursor | None, Field(description="For pages: empty at first, then each `next`.")] = None


class Importing(Schema):
    memories: list[dict[str, Any]]
    projects: list[dict[str, Any]] = Field(default_factory=list)
    strategy: Strategy = "skip"
    dry_run: bool = False


class Forgotten(Target):
    deleted: bool = True
    receipt: Receipt


def _save(note: Lesson, call: ToolCall, **fields: object) -> SavedMemory:
    project = None if note.personal else note.project or call.project
    draft = MemoryDraft.model_validate(dict(note) | fields | {"project": project})
    return call.services[MemoryService].save(call.scope, draft)


def listed(call: ToolCall, asked: Schema, **more: object) -> list[Memory]:
    """What applies in the agent's folder is its project's memories and the personal ones."""
    fields = dict(asked) | more
    here = {} if fields.get("project") else {"project": call.project, "include_personal": True}
    return call.services[MemoryService].page(call.scope, ListRequest.model_validate(fields | here))


@tools.add("core", "adds")
def memory_save(note: Note, call: ToolCall) -> SavedMemory:
    """Save a decision, preference, convention or fix that a later session will need. One fact per call,
    worded to stand alone, with its reason."""
    return _save(note, call)


@tools.add("core", "adds")
def memory_remember(note: Note, call: ToolCall) -> SavedMemory:
    """Save what the user asks you to remember. The same as memory_save."""
    return _save(note, call)


@tools.add("core", "adds")
def memory_lesson_save(lesson: Lesson, call: ToolCall) -> SavedMemory:
    """After a mistake or a correction, save what went wrong and what to do instead."""
    return _save(lesson, call, type="lesson")


@tools.add("core", "adds")
def memory_update(correction: Correction, call: ToolCall) -> OneMemory:
    """Correct a memory that is wrong or outdated. The new version has a new id; the old one is kept."""
    change = MemoryChange.model_validate(correction.model_dump(exclude_unset=True))
    return OneMemory(memory=call.services[MemoryService].update(call.scope, correction.id, change))


@tools.add("core", "destroys")
def memory_forget(target: Target, call: ToolCall) -> Forgotten:
    """Delete a memory and all its versions for good. Use it only when the user asks."""
    return Forgotten(id=target.id, receipt=call.services[Eraser].memory(call.scope, target.id))


@tools.add("full", "destroys")
def memory_lesson_delete(target: Target, call: ToolCall) -> Forgotten:
    """Delete a lesson for good. It refuses any other memory."""
    if call.services[MemoryService].latest(call.scope, target.id).type != "lesson":
        raise Invalid("This memory is not a lesson. To delete it all the same, use memory_forget.")
    return memory_forget(target, call)


@tools.add("core", "reads")
def memory_list(listing: Listing, call: ToolCall) -> MemoryList:
    """Browse memories, newest first. To find something, use memory_recall."""
    return MemoryList(memories=listed(call, listing))


@tools.add("core", "reads")
def memory_get(target: Target, call: ToolCall) -> OneMemory:
    """Read one memory by its id, with its sources and dates."""
    return OneMemory(memory=call.services[MemoryService].get(call.scope, target.id))


@tools.add("standard", "reads")
def memory_export(asked: Exporting, call: ToolCall) -> Export:
    """Read every version of all memories and events, in the format agent-recall/v1. It can be very long."""
    export = call.services[TransferService].export(call.scope, asked.cursor)
    reach = call.services[ProjectService].in_reach(call.scope, PERSONAL)
    withheld = {memory.chain_id for memory in export.memories if memory.review == "pending"}
    if reach is not None:
        withheld |= {m.chain_id for m in export.memories if (m.project_id or PERSONAL) not in reach}
        export.projects = [project for project in export.projects if project.id in reach]
    export.memories = [memory for memory in export.memories if memory.chain_id not in withheld]
    return export


@tools.add("standard", "adds")
def memory_import(asked: Importing, call: ToolCall) -> ImportResult:
    """Import the rows of an export. A row needs only `content`. For one that is here already, skip keeps it,
    merge adds the versions that it lacks, and replace makes the import's the latest."""
    rows, workspace = asked.model_dump(), call.scope.workspace
    if workspace and workspace.folder:  # Nothing gets out of an isolated folder, or over what is outside it.
        home = {"project": workspace.name, "projectId": None, "project_id": None}
        rows = {"memories": [row | home for row in asked.memories], "dryRun": asked.dry_run}
    try:
        request = ImportRequest.model_validate(rows)
    except ValidationError as error:
        raise Invalid(f"Nothing was imported. {describe(error.errors())}") from None
    return call.services[TransferService].take_in(call.scope, request)


@tools.add("core", "reads")
def memory_stats(_: NoArguments, call: ToolCall) -> StatsReply:
    """Count the stored memories, by origin and type."""
    return StatsReply(stats=call.services[MemoryService].stats(call.scope))
