"""Making, restoring and deleting snapshots."""

from fastapi import APIRouter, Response

from agent_recall.features.faces.page import SignedIn
from agent_recall.features.faces.words import msg
from agent_recall.features.memories.models import ImportResult
from agent_recall.features.records.models import Restore, SnapshotDraft
from agent_recall.features.records.snapshots import Snapshots

router = APIRouter()
_HERE = "/settings/governance/snapshots"


@router.get(_HERE)
def snapshots(page: SignedIn) -> Response:
    return page.render("upkeep/snapshots.html", snapshots=page[Snapshots].all(page.scope))


@router.post(_HERE)
def create(page: SignedIn) -> Response:
    page[Snapshots].create(page.scope, page.read(SnapshotDraft))
    return page.done(_HERE, msg("Saved."))


@router.post(f"{_HERE}/restore")
def restore(page: SignedIn) -> Response:
    """The answer asks for the next part by itself, with the counts so far."""
    request, earlier = page.read(Restore), page.read(ImportResult)
    part = page[Snapshots].restore(page.scope, page.get("id"), request)
    counts = {name: count + getattr(part, name) for name, count in earlier}
    rest = None if part.next is None else {"cursor": part.next, "strategy": request.strategy, **counts}
    return page.render("upkeep/restored.html", counts=counts, rest=rest)


@router.post(f"{_HERE}/delete")
def delete(page: SignedIn) -> Response:
    page[Snapshots].delete(page.scope, page.get("id"))
    return page.done(_HERE, msg("Deleted for good."))
