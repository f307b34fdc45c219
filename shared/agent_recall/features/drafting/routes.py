from typing import Annotated

from fastapi import APIRouter, Query

from agent_recall.features.drafting.models import Approval, DraftList, Extraction, OneDraft, WhichSession
from agent_recall.features.drafting.service import DraftService
from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.skills.models import AddedSkill

router = APIRouter(tags=["skills"])
Drafts = Annotated[DraftService, provide(DraftService)]


@router.post("/api/skill-extractions", status_code=202)
def extract_skills(which: WhichSession, scope: CallerScope, drafts: Drafts) -> Extraction:
    """Have the caller's model draft skills from a session, in the background."""
    return drafts.extract(scope, which.session)


@router.get("/api/skill-extractions")
def get_extraction(which: Annotated[WhichSession, Query()], scope: CallerScope, drafts: Drafts) -> Extraction:
    return drafts.extraction(scope, which.session)


@router.get("/api/skill-drafts")
def list_drafts(scope: CallerScope, drafts: Drafts) -> DraftList:
    """Newest first."""
    return DraftList(drafts=drafts.all(scope))


@router.get("/api/skill-drafts/{draft_id}")
def get_draft(draft_id: str, scope: CallerScope, drafts: Drafts) -> OneDraft:
    return drafts.get(scope, draft_id)


@router.post("/api/skill-drafts/{draft_id}/approve")
def approve_draft(draft_id: str, approval: Approval, scope: CallerScope, drafts: Drafts) -> AddedSkill:
    """It becomes a private skill, or the next version of the one with its name."""
    return drafts.approve(scope, draft_id, approval)


@router.delete("/api/skill-drafts/{draft_id}", status_code=204)
def reject_draft(draft_id: str, scope: CallerScope, drafts: Drafts) -> None:
    drafts.reject(scope, draft_id)
