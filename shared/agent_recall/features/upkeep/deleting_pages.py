"""Deleting by a filter: a dry run, and then a reason."""

from datetime import date, datetime, time
from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from agent_recall.features.faces.page import Page, SignedIn, checked, link
from agent_recall.features.faces.words import msg
from agent_recall.features.memories.pages import render
from agent_recall.features.projects.pages import choices
from agent_recall.features.upkeep.governance import Governance
from agent_recall.features.upkeep.models import BatchForget, Reason, Selection
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.errors import Conflict, Invalid
from agent_recall.kernel.schema import Schema, Stamp

router = APIRouter()
_HERE = "/settings/governance/delete"
_FILTERS = ("project", "type", "origin", "tags", "before")


class _Day(Schema):
    before: Annotated[date, Field(ge=date(1971, 1, 1), le=date(9000, 1, 1))] | None = None


class _Confirmation(Schema):
    reason: Reason
    counted_at: Stamp


def _filters(page: Page) -> dict[str, str]:
    return {name: value for name in _FILTERS if (value := page.get(name).strip())}


def _selection(page: Page) -> Selection:
    day = page.read(_Day).before
    before = day and datetime.combine(day, time(), page.formats.zone).isoformat()
    if not (selection := checked(Selection, {**_filters(page), "before": before})).narrows:
        raise Invalid(msg("Choose at least one filter."))
    return selection


@router.get(_HERE)
def dry_run(page: SignedIn) -> Response:
    trial, problem, now = None, "", page[Clock].stamp()
    if page.request.query_params:
        try:
            trial = page[Governance].forget(page.scope, BatchForget(filter=_selection(page), dry_run=True))
        except (Invalid, Conflict) as error:
            problem = str(error)
    values = {"trial": trial, "problem": problem, "counted": _filters(page) | {"counted_at": now}}
    return render(page, "upkeep/deleting.html", projects=choices(page), **values)


@router.post(_HERE)
def delete(page: SignedIn) -> Response:
    selection, confirmation = _selection(page), page.read(_Confirmation)
    # What was saved or edited after the dry run was not shown, so it stays.
    selection.created_before = min(selection.created_before or "~", confirmation.counted_at)
    result = page[Governance].forget(page.scope, BatchForget(filter=selection, reason=confirmation.reason))
    if result.receipt and result.is_complete:
        message = page.words.counted("Forgot {n} memory.", "Forgot {n} memories.", result.deleted)
        return page.go(f"/receipts/{result.receipt.id}", message)
    message = (
        msg("Deleted: {n}.") if result.is_complete else msg("Deleted: {n}. There are more: do it again.")
    )
    return page.go(link(_HERE, **_filters(page)), page.words.plain(message, n=result.deleted))
