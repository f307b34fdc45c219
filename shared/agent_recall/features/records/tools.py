from agent_recall.features.capture.service import CaptureService
from agent_recall.features.faces.tools import ToolCall, ToolSet
from agent_recall.features.memories.fields import Content, ProjectName
from agent_recall.features.memories.models import (
    SKETCH,
    Memory,
    MemoryChange,
    MemoryDraft,
    OneMemory,
    SavedMemory,
)
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.tools import Target
from agent_recall.features.records.models import OneSnapshot, SnapshotDraft
from agent_recall.features.records.snapshots import Snapshots
from agent_recall.features.state.models import EntryList, EntryPaging, KeyName, Named, OneEntry, Value
from agent_recall.features.state.tools import shelf
from agent_recall.kernel.clock import DAY, Clock
from agent_recall.kernel.errors import Invalid
from agent_recall.kernel.schema import Name, Schema

tools = ToolSet()
CHECKPOINTS = "checkpoints"


class Sketch(Schema):
    content: Content
    session_id: Name | None = None
    project: ProjectName = None


class Checkpoint(Named):
    state: Value


class CheckpointQuery(EntryPaging):
    name: KeyName | None = None


class OfSession(Schema):
    session_id: Name


@tools.add("standard", "adds")
def memory_sketch_create(sketch: Sketch, call: ToolCall) -> SavedMemory:
    """Note a guess or a passing thought. It expires in 24 hours unless it is promoted."""
    fields = {"project": sketch.project or call.project, "expires_at": call.services[Clock].stamp(DAY)}
    draft = MemoryDraft(**dict(sketch) | fields, tags=[SKETCH])
    return call.services[MemoryService].save(call.scope, draft)


@tools.add("standard", "adds")
def memory_sketch_promote(target: Target, call: ToolCall) -> OneMemory:
    """Keep a sketch for good, as a new version."""

    def promoted(latest: Memory) -> MemoryChange | None:
        if SKETCH in latest.tags:
            return MemoryChange(tags=[tag for tag in latest.tags if tag != SKETCH], expires_at=None)
        if latest.id == target.id:
            raise Invalid("This memory is not a sketch.")
        return None

    return OneMemory(memory=call.services[MemoryService].revise(call.scope, target.id, promoted))


@tools.add("standard", "adds")
def memory_checkpoint(checkpoint: Checkpoint, call: ToolCall) -> OneEntry:
    """Store where a task stands, as any JSON, under a name. It replaces what was there."""
    return OneEntry(entry=shelf(call).set(CHECKPOINTS, checkpoint.name, checkpoint.state))


@tools.add("full", "reads")
def memory_checkpoint_read(query: CheckpointQuery, call: ToolCall) -> OneEntry | EntryList:
    """Read a checkpoint to go on from it, or list them."""
    if query.name:
        return OneEntry(entry=shelf(call).get(CHECKPOINTS, query.name))
    return shelf(call).page(CHECKPOINTS, query)


@tools.add("standard", "adds")
def memory_crystallize(session: OfSession, call: ToolCall) -> OneMemory:
    """Keep an outline of a captured session as one memory: how each message and each tool call began."""
    return OneMemory(memory=call.services[CaptureService].crystallise(call.scope, session.session_id))


@tools.add("standard", "adds")
def memory_snapshot_create(draft: SnapshotDraft, call: ToolCall) -> OneSnapshot:
    """Keep a copy of all memories that the user can restore. Use it before removing many."""
    return OneSnapshot(snapshot=call.services[Snapshots].create(call.scope, draft))
