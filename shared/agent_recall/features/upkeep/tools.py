from agent_recall.features.faces.tools import NoArguments, ToolCall, ToolSet
from agent_recall.features.memories.models import Narrowing, SavedMemory
from agent_recall.features.memories.retention import AutoForgotten, Retention
from agent_recall.features.upkeep import models
from agent_recall.features.upkeep.consolidating import Consolidator
from agent_recall.features.upkeep.governance import Governance
from agent_recall.features.upkeep.health import Health
from agent_recall.features.upkeep.models import BatchForget, BatchForgotten, Selection, Trial
from agent_recall.features.upkeep.reflecting import Reflector
from agent_recall.kernel.schema import Name, Schema, Stamp

tools = ToolSet()


class Batch(Narrowing, Trial):
    ids: models.Ids | None = None
    session_id: Name | None = None


class Rule(Narrowing, Trial):
    before: Stamp | None = None
    reason: models.Reason | None = None


class Governed(Schema):
    reason: str | None
    result: BatchForgotten


def _selection(asked: Narrowing, **more: str | None) -> Selection:
    return Selection.model_validate({name: getattr(asked, name) for name in Narrowing.model_fields} | more)


@tools.add("standard", "destroys")
def memory_batch_forget(batch: Batch, call: ToolCall) -> BatchForgotten:
    """Delete many memories for good, by ids or else by a filter. Show the user a dryRun first."""
    wanted = _selection(batch, session_id=batch.session_id)
    request = BatchForget(ids=batch.ids, filter=wanted, dry_run=batch.dry_run)
    return call.services[Governance].forget(call.scope, request, call.project)


@tools.add("standard", "destroys")
def memory_governance_delete(rule: Rule, call: ToolCall) -> Governed:
    """Delete for good what matches a filter or is older than `before`, with a reason for the audit log.
    Show the user a dryRun first."""
    request = BatchForget(
        filter=_selection(rule, before=rule.before), dry_run=rule.dry_run, reason=rule.reason
    )
    return Governed(
        reason=rule.reason, result=call.services[Governance].forget(call.scope, request, call.project)
    )


@tools.add("standard", "destroys")
def memory_auto_forget(trial: Trial, call: ToolCall) -> AutoForgotten:
    """Delete what has expired and, if the user has set an age for them, events that nothing recalled."""
    return call.services[Retention].forget(call.scope, is_trial=trial.dry_run)


@tools.add("full", "destroys")
def memory_consolidate(trial: Trial, call: ToolCall) -> models.Consolidated:
    """Delete copies of a memory within a project. With a model, also merge those about one thing."""
    return call.services[Consolidator].consolidate(call.scope, is_trial=trial.dry_run)


@tools.add("full", "adds")
def memory_reflect(asked: models.Reflecting, call: ToolCall) -> SavedMemory:
    """Save today's digest of the latest lessons, patterns and bugs."""
    here = asked.model_copy(update={"project": asked.project or call.project})
    return call.services[Reflector].reflect(call.scope, here)


@tools.add("full", "reads")
def memory_diagnose(_: NoArguments, call: ToolCall) -> str:
    """When recall seems wrong: name each problem with its fix."""
    found = call.services[Health].diagnose(call.scope)
    problems = (f"- {problem.code}: {problem.message} Fix: {problem.fix}" for problem in found.problems)
    return "\n".join([f"ok: {str(found.ok).lower()}", *problems, f"stats: {found.stats.model_dump_json()}"])


@tools.add("full", "destroys")
def memory_heal(trial: Trial, call: ToolCall) -> models.Healed:
    """Index the user's memories again, then do what memory_auto_forget does."""
    return call.services[Health].heal(call.scope, is_trial=trial.dry_run)
