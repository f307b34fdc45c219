"""The state besides actions: a tab for each namespace that the tools use."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Response
from pydantic import Field, TypeAdapter, ValidationError

from agent_recall.features.faces.page import Page, SignedIn, checked
from agent_recall.features.faces.words import msg
from agent_recall.features.state import signals
from agent_recall.features.state.actions import ROUTINES, ActionService, checked_steps
from agent_recall.features.state.leases import LEASES
from agent_recall.features.state.models import Entry, EntryPaging, Named, NoSteps, Step, Steps
from agent_recall.features.state.shelf_pages import TABS, address, render, shelf
from agent_recall.features.state.tools import Routine, RoutineRun, Sentinel, Signal, Slot, Trigger
from agent_recall.kernel.errors import Conflict, Invalid, NotFound
from agent_recall.kernel.schema import Schema, Stamp

router = APIRouter()
_PAGE = 50
_EDITABLE = ("slots", "checkpoints", "profile", ROUTINES)
_JSON_LIST = re.compile(r'\s*\[\s*["{]')


class _Lease(Schema):
    holder: str


class _Signal(Schema):
    data: Any
    at: Stamp
    to: str | None = None
    sender: str | None = Field(None, alias="from")


class _Fire(Schema):
    at: Stamp
    note: str | None = None


class _Sentinel(Schema):
    condition: str
    fires: list[_Fire]


class _Routine(Schema):
    steps: Steps


_SHAPES: dict[str, TypeAdapter[Any]] = {
    LEASES: TypeAdapter(_Lease),
    signals.SIGNALS: TypeAdapter(list[_Signal]),
    signals.SENTINELS: TypeAdapter(_Sentinel),
    ROUTINES: TypeAdapter(_Routine),
}


def _shaped(entry: Entry) -> Any:
    """None for what is shown as JSON: over REST, a value of any shape can be put in any namespace."""
    with suppress(ValidationError):
        return _SHAPES[entry.namespace].validate_python(entry.value) if entry.namespace in _SHAPES else None
    return None


def _tab(namespace: str) -> Callable[[Page], Response]:
    def entries(page: SignedIn) -> Response:
        found = shelf(page).page(namespace, page.read(EntryPaging, limit=_PAGE))
        return render(
            page,
            f"state/{namespace if namespace in _SHAPES else 'values'}.html",
            namespace,
            entries=[(entry, _shaped(entry)) for entry in found.entries],
            before=page.get("cursor") and page.url(),
            after=found.next and page.url(cursor=found.next),
        )

    return entries


for _name in TABS:
    router.add_api_route(f"/actions/{_name}", _tab(_name))


def _namespace(page: Page, *allowed: str) -> str:
    if page.get("namespace") not in allowed:
        raise NotFound(msg("There is no such page."))
    return page.get("namespace")


def _parsed(page: Page, text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        problem = msg("This is not JSON: see line {line}, column {column}. Put a text in double quotes.")
        raise Invalid(page.words.plain(problem, line=error.lineno, column=error.colno)) from None
    except (ValueError, RecursionError):
        raise Invalid(msg("This is nested too deeply, or a number in it is too long.")) from None


def _typed(page: Page, namespace: str) -> Any:
    name, text = page.get("name"), page.get("value")
    if namespace != ROUTINES:
        return checked(Slot, {"name": name, "value": _parsed(page, text)}).value
    steps = _parsed(page, text) if _JSON_LIST.match(text) else list(filter(str.strip, text.split("\n")))
    routine = checked(Routine, {"name": name, "steps": steps})
    checked_steps(routine.steps)
    return routine.model_dump(include={"steps"}, exclude_none=True)


def _as_typed(entry: Entry) -> str:
    value = entry.value
    if entry.namespace == ROUTINES and (routine := _shaped(entry)):
        value = entry.value["steps"]
        are_lines = not any(isinstance(step, Step) or "\n" in step for step in routine.steps)
        if are_lines and not _JSON_LIST.match(lines := "\n".join(value)):
            return lines
    return json.dumps(value, indent=2, ensure_ascii=False)


@router.get("/actions/entry")
def edit(page: SignedIn) -> Response:
    entry = shelf(page).get(_namespace(page, *_EDITABLE), page.read(Named).name)
    return render(page, "state/entry.html", entry.namespace, entry=entry, text=_as_typed(entry))


@router.post("/actions/entry")
def save(page: SignedIn) -> Response:
    namespace = _namespace(page, *_EDITABLE)
    value, seen = _typed(page, namespace), page.get("seen")

    def replaced(old: Entry | None) -> Any:
        if old and not seen:
            raise Conflict(msg("This name is taken. Choose another, or edit what has it."))
        if old and old.updated_at != seen:
            raise Conflict(msg("This has changed meanwhile. Copy what you typed, and load the page again."))
        return old.value | value if old and namespace == ROUTINES and isinstance(old.value, dict) else value

    shelf(page).edit(namespace, page.read(Named).name, replaced)
    return page.go(address(page, f"/actions/{namespace}"), msg("Saved."))


@router.post("/actions/entry/remove")
def remove(page: SignedIn) -> Response:
    namespace = _namespace(page, *TABS)
    shelf(page).delete(namespace, page.read(Named).name)
    message = msg("The lease is free.") if namespace == LEASES else msg("Removed.")
    return page.done(address(page, f"/actions/{namespace}"), message)


@router.post("/actions/signals")
def send(page: SignedIn) -> Response:
    signal = page.read(Signal)
    signals.send(shelf(page), signal.name, signal.data, signal.to)
    return page.done(address(page, "/actions/signals"), msg("The signal is sent."))


@router.post("/actions/sentinels")
def watch(page: SignedIn) -> Response:
    sentinel = page.read(Sentinel)
    if shelf(page).find(signals.SENTINELS, sentinel.name):
        raise Conflict(msg("A sentinel has this name already. Choose another, or remove that one."))
    signals.watch(shelf(page), sentinel.name, sentinel.condition)
    return page.done(address(page, "/actions/sentinels"), msg("Saved."))


@router.post("/actions/sentinels/fire")
def fire(page: SignedIn) -> Response:
    trigger = page.read(Trigger)
    signals.fire(shelf(page), trigger.name, trigger.note)
    return page.done(address(page, "/actions/sentinels"), msg("It has fired."))


@router.post("/actions/routines/run")
def run(page: SignedIn) -> Response:
    wanted = page.read(RoutineRun)
    started = page[ActionService].run(shelf(page), wanted.name, wanted.project)
    if isinstance(started, NoSteps):
        raise Invalid(msg("This routine has no steps. Edit it first."))
    message = page.words.counted("Started {n} action.", "Started {n} actions.", len(started.actions))
    return page.go(address(page, "/actions"), message)
