from typing import Annotated

from pydantic import Field

from agent_recall.features.faces.tools import ToolCall, ToolSet
from agent_recall.features.memories.fields import ProjectName
from agent_recall.features.state import models, signals
from agent_recall.features.state.actions import ROUTINES, ActionService, checked_steps
from agent_recall.features.state.leases import Leases
from agent_recall.features.state.models import EntryList, EntryPaging, KeyName, Named, OneEntry, Value
from agent_recall.features.state.outlook import Outlook
from agent_recall.features.state.store import Shelf, StateStore
from agent_recall.kernel.errors import Invalid
from agent_recall.kernel.schema import Id, Name, Redacted, Schema, text

tools = ToolSet()
SLOTS, PROFILE = "slots", "profile"
Note = Annotated[str, text(1000), Redacted]


class Here(Schema):
    project: ProjectName = None


class Some(Here):
    limit: Annotated[int, Field(ge=1, le=500)] = 10


class ActionUpdate(models.ActionChange):
    id: Id
    status: models.Status


class Signal(Named):
    data: Value = None
    to: Annotated[Name | None, Field(description="The reader that it is for.")] = None


class SignalQuery(EntryPaging):
    name: KeyName | None = None
    to: Annotated[Name | None, Field(description="Only what is for this reader, or for anyone.")] = None
    consume: Annotated[bool, Field(description="Remove what is read. Needs a name.")] = False


class Sentinel(Named):
    condition: Note


class Trigger(Named):
    note: Note | None = None


class Slot(Named):
    value: Value


class Deleted(Named):
    deleted: bool


class Trait(EntryPaging):
    key: KeyName | None = None
    value: Value = None


class Routine(Named):
    steps: models.Steps


class RoutineRun(Here, Named):
    pass


def shelf(call: ToolCall) -> Shelf:
    return call.services[StateStore].shelf(call.scope)


@tools.add("full", "adds")
def memory_action_create(draft: models.ActionDraft, call: ToolCall) -> models.Action:
    """Note work that is to be done, for any of the user's agents to take up."""
    here = draft.model_copy(update={"project": draft.project or call.project})
    return call.services[ActionService].create(shelf(call), here)


@tools.add("full", "adds")
def memory_action_update(update: ActionUpdate, call: ToolCall) -> models.Action:
    """Set an action's status. Once it is done, what waited for it is ready."""
    return call.services[ActionService].change(shelf(call), update.id, update)


@tools.add("full", "reads")
def memory_frontier(some: Some, call: ToolCall) -> models.Frontier:
    """List the open actions that wait for nothing and that nobody holds, and the newest memories."""
    return call.services[Outlook].frontier(shelf(call), some.project or call.project, some.limit)


@tools.add("full", "reads")
def memory_next(here: Here, call: ToolCall) -> str:
    """Name the one action to take up now, with what else is unfinished and what happened last."""
    return call.services[Outlook].next(shelf(call), here.project or call.project)


@tools.add("full", "adds")
def memory_lease(request: models.LeaseRequest, call: ToolCall) -> models.Acquired | models.Taken:
    """Take a name that only one agent can hold until it expires. The name action:ID claims an action.
    Keep the leaseId, to renew or release it."""
    return call.services[Leases].acquire(shelf(call), request)


@tools.add("full", "adds")
def memory_lease_release(request: models.LeaseReturn, call: ToolCall) -> models.Released:
    """Give back a lease before it expires."""
    return call.services[Leases].release(shelf(call), request)


@tools.add("full", "adds")
def memory_signal_send(signal: Signal, call: ToolCall) -> OneEntry:
    """Leave a message for other agents under a name."""
    return OneEntry(entry=signals.send(shelf(call), signal.name, signal.data, signal.to))


@tools.add("full", "adds")
def memory_signal_read(query: SignalQuery, call: ToolCall) -> OneEntry | EntryList:
    """Read the messages under a name, or under all names."""
    if query.name and query.consume:
        return OneEntry(entry=signals.consume(shelf(call), query.name, query.to))
    if query.name:
        entry = shelf(call).find(signals.SIGNALS, query.name)
        return OneEntry(entry=entry and signals.addressed(entry, query.to))
    if query.consume:
        raise Invalid("Give the name of the signals to consume.")
    page = shelf(call).page(signals.SIGNALS, query)
    return EntryList(entries=[signals.addressed(entry, query.to) for entry in page.entries], next=page.next)


@tools.add("full", "adds")
def memory_sentinel_create(sentinel: Sentinel, call: ToolCall) -> OneEntry:
    """Watch for something that actions can wait for. The conditions action:ID (it is done) and signal:NAME
    (one is sent) fire by themselves. Any other is fired with memory_sentinel_trigger."""
    return OneEntry(entry=signals.watch(shelf(call), sentinel.name, sentinel.condition))


@tools.add("full", "adds")
def memory_sentinel_trigger(trigger: Trigger, call: ToolCall) -> OneEntry:
    """Report that a sentinel's condition has come true."""
    return OneEntry(entry=signals.fire(shelf(call), trigger.name, trigger.note))


@tools.add("full", "adds")
def memory_slot_create(slot: Slot, call: ToolCall) -> OneEntry:
    """Keep any JSON under a name, outside recall. It replaces what was there."""
    return OneEntry(entry=shelf(call).set(SLOTS, slot.name, slot.value))


@tools.add("full", "adds")
def memory_slot_replace(slot: Slot, call: ToolCall) -> OneEntry:
    """Replace a slot's value. The same as memory_slot_create."""
    return memory_slot_create(slot, call)


@tools.add("full", "adds")
def memory_slot_append(slot: Slot, call: ToolCall) -> OneEntry:
    """Add a value to the array in a slot, or start one."""
    return OneEntry(entry=shelf(call).append(SLOTS, slot.name, slot.value))


@tools.add("full", "reads")
def memory_slot_get(slot: Named, call: ToolCall) -> OneEntry:
    """Read a slot."""
    return OneEntry(entry=shelf(call).get(SLOTS, slot.name))


@tools.add("full", "destroys")
def memory_slot_delete(slot: Named, call: ToolCall) -> Deleted:
    """Delete a slot."""
    return Deleted(name=slot.name, deleted=shelf(call).delete(SLOTS, slot.name))


@tools.add("full", "reads")
def memory_slot_list(paging: EntryPaging, call: ToolCall) -> EntryList:
    """List the slots, by name."""
    return shelf(call).page(SLOTS, paging)


@tools.add("full", "adds")
def memory_profile(trait: Trait, call: ToolCall) -> OneEntry | EntryList:
    """Settings about the user, by key. With nothing it lists, with a key it reads, with both it writes."""
    writes = "value" in trait.model_fields_set
    if trait.key and writes:
        return OneEntry(entry=shelf(call).set(PROFILE, trait.key, trait.value))
    if writes and trait.value is not None:
        raise Invalid("Give the key that the value is for.")
    return (
        OneEntry(entry=shelf(call).find(PROFILE, trait.key))
        if trait.key
        else shelf(call).page(PROFILE, trait)
    )


@tools.add("full", "adds")
def memory_routine_save(routine: Routine, call: ToolCall) -> OneEntry:
    """Keep steps that are done again and again, such as those of a release."""
    checked_steps(routine.steps)
    return OneEntry(
        entry=shelf(call).set(
            ROUTINES, routine.name, routine.model_dump(include={"steps"}, exclude_none=True)
        )
    )


@tools.add("full", "adds")
def memory_routine_run(run: RoutineRun, call: ToolCall) -> models.Run | models.NoSteps:
    """Start a routine: each step becomes an action that waits for the steps before it."""
    return call.services[ActionService].run(shelf(call), run.name, run.project or call.project)
