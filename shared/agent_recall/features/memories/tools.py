from typing import Annotated

from pydantic import Field

from agent_recall.features.faces.tools import NoArguments, ToolCall, ToolSet
from agent_recall.features.memories.erasing import Eraser, Receipt
from agent_recall.features.memories.fields import Content, ProjectName, Tags, Type
from agent_recall.features.memories.models import (
    ListRequest,
    MemoryChange,
    MemoryDraft,
    MemoryList,
    Narrowing,
    OneMemory,
    Paging,
    SavedMemory,
    StatsReply,
)
from agent_recall.features.memories.service import MemoryService
from agent_recall.kernel.schema import Id, Name, Schema, Stamp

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


class Forgotten(Target):
    deleted: bool = True
    receipt: Receipt


def _save(note: Lesson, call: ToolCall, **fields: object) -> SavedMemory:
    project = None if note.personal else note.project or call.project
    draft = MemoryDraft.model_validate(dict(note) | fields | {"project": project})
    return call.services[MemoryService].save(call.scope, draft)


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


@tools.add("core", "reads")
def memory_list(listing: Listing, call: ToolCall) -> MemoryList:
    """Browse memories, newest first. To find something, use memory_recall."""
    # What applies in the agent's folder is its project's memories and the personal ones.
    here = {} if listing.project else {"project": call.project, "include_personal": True}
    request = ListRequest.model_validate(dict(listing) | here)
    return MemoryList(memories=call.services[MemoryService].page(call.scope, request))


@tools.add("core", "reads")
def memory_get(target: Target, call: ToolCall) -> OneMemory:
    """Read one memory by its id, with its sources and dates."""
    return OneMemory(memory=call.services[MemoryService].get(call.scope, target.id))


@tools.add("core", "reads")
def memory_stats(_: NoArguments, call: ToolCall) -> StatsReply:
    """Count the stored memories, by origin and type."""
    return StatsReply(stats=call.services[MemoryService].stats(call.scope))
