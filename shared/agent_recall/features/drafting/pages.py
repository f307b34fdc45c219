"""Reviewing drafts, and asking for one."""

from fastapi import APIRouter, Response

from agent_recall.features.drafting.drafter import ENOUGH_CALLS
from agent_recall.features.drafting.models import Approval, WhichSession
from agent_recall.features.drafting.service import DraftService
from agent_recall.features.faces.page import SignedIn, link
from agent_recall.features.faces.parts import Section
from agent_recall.features.faces.words import msg
from agent_recall.features.memories.pages import render
from agent_recall.features.skills.pages import go_to

router = APIRouter()


@router.get("/skill-drafts")
def drafts(page: SignedIn) -> Response:
    return page.render("drafting/drafts.html", drafts=page[DraftService].all(page.scope), calls=ENOUGH_CALLS)


@router.get("/skill-drafts/{draft_id}")
def review(draft_id: str, page: SignedIn) -> Response:
    return render(page, "drafting/draft.html", **dict(page[DraftService].get(page.scope, draft_id)))


@router.post("/skill-drafts/{draft_id}/approve")
def approve(draft_id: str, page: SignedIn) -> Response:
    approval = page.read(Approval, keep=["markdown"])
    return go_to(page, page[DraftService].approve(page.scope, draft_id, approval))


@router.post("/skill-drafts/{draft_id}/reject")
def reject(draft_id: str, page: SignedIn) -> Response:
    page[DraftService].reject(page.scope, draft_id)
    return page.go("/skill-drafts", msg("Rejected."))


@router.post("/skill-extractions")
def extract(page: SignedIn) -> Response:
    extraction = page[DraftService].extract(page.scope, page.read(WhichSession).session)
    return page.go(link("/skill-extractions", session=extraction.session))


@router.get("/skill-extractions")
def follow(page: SignedIn) -> Response:
    extraction = page[DraftService].extraction(page.scope, page.read(WhichSession).session)
    if extraction.status == "done" and extraction.drafts:
        return page.go("/skill-drafts" + ("" if extraction.drafts[1:] else f"/{extraction.drafts[0].id}"))
    return page.render("drafting/extraction.html", extraction=extraction)


section = Section(__package__, router)
