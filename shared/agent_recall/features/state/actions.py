"""Work that waits for other work, and routines, which start several pieces of it."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import ValidationError

from agent_recall.features.projects.service import ProjectService
from agent_recall.features.state import signals
from agent_recall.features.state.leases import LEASES, Leases
from agent_recall.features.state.models import (
    MOST_STEPS,
    Action,
    ActionChange,
    ActionDraft,
    Entry,
    NoSteps,
    Run,
    Step,
    StoredAction,
)
from agent_recall.features.state.store import Shelf, entry_of
from agent_recall.kernel.clock import DAY
from agent_recall.kernel.errors import Conflict, Invalid, NotFound
from agent_recall.kernel.ids import new_id
from agent_recall.kernel.transcripts import headline
from agent_recall.ports.table import Item, Put, until_settled

ACTIONS, ROUTINES = "actions", "routines"
_SENTINEL = "sentinel:"
_MOST_UNFINISHED, _DONE_SECONDS = 1000, 30 * DAY
_NO_ACTION = "You have no action with this id. See them with memory_frontier, or: agent-recall action list"


def _stored(entry: Entry) -> StoredAction | None:
    with suppress(ValidationError):
        return StoredAction.model_validate(entry.value)
    return None


def _step(given: Any) -> str | Step:
    """Over REST, a step can be any JSON. That is then its title."""
    with suppress(ValidationError):
        return Step.model_validate({"title": given} if isinstance(given, str) else given)
    said = given if isinstance(given, str) and given.strip() else json.dumps(given, ensure_ascii=False)
    return Step(title=headline(said, 200), detail=said[:3000] if len(said) > 200 else None)


def checked_steps(steps: Sequence[str | Step]) -> list[Step]:
    """Each with the numbers of those that it waits for."""
    checked = []
    for number, given in enumerate(steps, 1):
        step = Step(title=given) if isinstance(given, str) else given
        if any(earlier >= number for earlier in step.after or ()):
            raise Invalid(f"Step {number} can come only after steps with lower numbers.")
        before = [number - 1] * (number > 1)
        checked.append(step.model_copy(update={"after": before if step.after is None else step.after}))
    return checked


class ActionService:
    def __init__(self, projects: ProjectService, leases: Leases) -> None:
        self._projects = projects
        self._leases = leases

    def all(self, shelf: Shelf, project: str | None = None) -> list[Action]:
        """The most urgent first, and of those the oldest. A project's come with those that have none."""
        actions = self._shown(shelf, list(shelf.all(ACTIONS)))
        if project:
            found = self._projects.find(shelf.scope, project)
            actions = [action for action in actions if action.project_id in (None, found and found.id)]
        return sorted(actions, key=lambda action: (-action.priority, action.created_at))

    def create(self, shelf: Shelf, draft: ActionDraft) -> Action:
        shelf.scope.require("write")
        self._check_needs(shelf, draft.depends_on)
        action = StoredAction(**dict(draft), project_id=self._home(shelf, draft.project))
        return self._add(shelf, {new_id(): action})[0]

    def change(self, shelf: Shelf, action_id: str, change: ActionChange) -> Action:
        shelf.scope.require("write")
        fields = {name: getattr(change, name) for name in ActionChange.model_fields}
        fields = {name: value for name, value in fields.items() if value is not None}

        def attempt() -> tuple[Entry, bool]:
            seen = shelf.item(ACTIONS, action_id[:128])
            if seen is None or (old := _stored(entry_of(seen))) is None:
                raise NotFound(_NO_ACTION)
            new = old.model_copy(update=fields)
            guards = [self._ordering(shelf, action_id, old, new)] if new.depends_on != old.depends_on else []
            until = shelf.clock.stamp(_DONE_SECONDS) if new.status == "done" else None
            write = shelf.writing(seen, ACTIONS, action_id, seen.data["value"] | new.model_dump(), until)
            shelf.table.transact(write, *guards)
            return entry_of(write.item), new.status == "done" != old.status

        entry, has_ended = until_settled(attempt)
        if has_ended:
            signals.notice(shelf, f"action:{action_id}")
        return self._shown(shelf, [entry])[0]

    def remove(self, shelf: Shelf, action_id: str) -> None:
        """What waited for it waits no longer."""
        if not shelf.delete(ACTIONS, action_id[:128]):
            raise NotFound(_NO_ACTION)

    def run(self, shelf: Shelf, name: str, project: str | None) -> Run | NoSteps:
        shelf.scope.require("write")
        value = shelf.get(ROUTINES, name).value
        if not isinstance(value, dict) or not isinstance(value.get("steps"), list):
            return NoSteps(name=name, value=value)
        if len(value["steps"]) > MOST_STEPS:
            raise Invalid(f"A routine has at most {MOST_STEPS} steps.")
        steps = checked_steps(list(map(_step, value["steps"])))
        ids, home = [new_id() for _ in steps], self._home(shelf, project)
        actions = {
            action_id: StoredAction(
                title=step.title,
                detail=step.detail,
                depends_on=[ids[number - 1] for number in step.after or ()],
                project_id=home,
                routine=name,
            )
            for action_id, step in zip(ids, steps, strict=True)
        }
        return Run(name=name, steps=value["steps"], actions=self._add(shelf, actions))

    def _add(self, shelf: Shelf, actions: Mapping[str, StoredAction]) -> list[Action]:
        unfinished = sum(bool(a and a.status != "done") for a in map(_stored, shelf.all(ACTIONS)))
        if unfinished + len(actions) > _MOST_UNFINISHED:
            raise Conflict(f"At most {_MOST_UNFINISHED} actions can be unfinished. Finish or remove some.")
        writes = [shelf.writing(None, ACTIONS, name, action.model_dump()) for name, action in actions.items()]
        if writes:
            shelf.table.transact(*writes)
        return self._shown(shelf, [entry_of(write.item) for write in writes])

    def _home(self, shelf: Shelf, project: str | None) -> str | None:
        return self._projects.ensure(shelf.scope, project).id if project else None

    def _check_needs(self, shelf: Shelf, needs: Sequence[str]) -> None:
        actions, sentinels = _needed(shelf, needs)
        for need in needs:
            if need not in actions and need not in sentinels:
                raise NotFound("dependsOn names something that is neither an action's id nor sentinel:NAME.")

    def _ordering(self, shelf: Shelf, action_id: str, old: StoredAction, new: StoredAction) -> Put:
        """To commit with new dependencies, so that two changes cannot close a circle between them."""
        key = shelf.key("_", "order")
        guard = Put.over(shelf.table.get(key), Item(key, expires=shelf.clock.seconds() + DAY))
        self._check_needs(shelf, [need for need in new.depends_on if need not in old.depends_on])
        graph = {entry.key: action.depends_on for entry in shelf.all(ACTIONS) if (action := _stored(entry))}
        graph |= {f"{_SENTINEL}{name}": [action] for name, action in signals.watched(shelf).items()}
        try:
            TopologicalSorter(graph | {action_id: new.depends_on}).prepare()
        except CycleError as error:
            raise Conflict(
                f"These actions would wait for each other: {', '.join(error.args[1][1:])}"
            ) from None
        return guard

    def _shown(self, shelf: Shelf, entries: Sequence[Entry]) -> list[Action]:
        pairs = [(entry, action) for entry in entries if (action := _stored(entry))]
        actions, sentinels = _needed(shelf, [need for _, action in pairs for need in action.depends_on])
        unmet = {name for name, entry in actions.items() if (a := _stored(entry)) and a.status != "done"}
        unmet |= {name for name, entry in sentinels.items() if not signals.fires(entry)}
        unfinished = (f"action:{entry.key}" for entry, action in pairs if action.status != "done")
        leases = self._leases.shelf(shelf).many(LEASES, unfinished)
        projects = self._projects.by_ids(shelf.scope, {a.project_id[:128] for _, a in pairs if a.project_id})
        shown = []
        for entry, action in pairs:
            project, lease = projects.get(action.project_id or ""), leases.get(f"action:{entry.key}")
            holder = lease.value.get("holder") if lease and isinstance(lease.value, dict) else None
            shown.append(
                Action(
                    **dict(action) | {"project_id": project and project.id},
                    id=entry.key,
                    project=project.name if project else None,
                    waiting_for=[need for need in action.depends_on if need in unmet],
                    held_by=str(holder or "someone") if lease else None,
                    created_at=entry.created_at,
                    updated_at=entry.updated_at,
                )
            )
        return shown


def _needed(shelf: Shelf, needs: Sequence[str]) -> tuple[dict[str, Entry], dict[str, Entry]]:
    """The actions and the sentinels that exist, by the names that they are needed under."""
    names = [need[:140] for need in needs]
    watched = (name.removeprefix(_SENTINEL) for name in names if name.startswith(_SENTINEL))
    sentinels = shelf.many(signals.SENTINELS, watched)
    return shelf.many(ACTIONS, names), {f"{_SENTINEL}{name}": entry for name, entry in sentinels.items()}
