from typing import Annotated

from fastapi import APIRouter

from agent_recall.features.distill import models
from agent_recall.features.distill.backfill import Backfilling
from agent_recall.features.distill.review import ReviewService
from agent_recall.features.distill.service import DistillService
from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.memories.models import Memory
from agent_recall.features.projects.routes import Projects
from agent_recall.kernel.schema import Schema

router = APIRouter(tags=["distilling"])
Distilling = Annotated[DistillService, provide(DistillService)]
Filling = Annotated[Backfilling, provide(Backfilling)]
Reviewing = Annotated[ReviewService, provide(ReviewService)]


class Ruled(Schema):
    #: None if it was rejected.
    memory: Memory | None


@router.get("/api/distill")
def get_status(scope: CallerScope, distilling: Distilling) -> models.Status:
    """What waits, what has failed and why, and what has been spent today."""
    return distilling.status(scope)


@router.post("/api/distill", status_code=202)
def run_now(scope: CallerScope, distilling: Distilling) -> models.Progress:
    """Distil the turns of sessions that are still going on."""
    return distilling.run_now(scope)


@router.post("/api/distill/retry", status_code=202)
def retry(scope: CallerScope, distilling: Distilling) -> models.Progress:
    return distilling.retry(scope)


@router.get("/api/distill/folders")
def count_folders(scope: CallerScope, distilling: Distilling, projects: Projects) -> models.CountList:
    """What was captured and what was distilled in each chosen folder."""
    chosen = (project for project in projects.search(scope) if project.isolated)
    return models.CountList(projects=[distilling.counts(scope, project) for project in chosen])


@router.get("/api/distill/settings")
def get_settings(scope: CallerScope, distilling: Distilling) -> models.SettingsReply:
    return distilling.settings(scope)


@router.patch("/api/distill/settings")
def change_settings(
    change: models.Settings, scope: CallerScope, distilling: Distilling
) -> models.SettingsReply:
    """Change the fields that are given."""
    return distilling.configure(scope, change)


@router.post("/api/distill/history/estimate")
def estimate_history(request: models.Backfill, scope: CallerScope, filling: Filling) -> models.Estimate:
    """What distilling imported sessions would take. No model is asked."""
    return filling.estimate(scope, request)


@router.post("/api/distill/history", status_code=202)
def distil_history(request: models.Backfill, scope: CallerScope, filling: Filling) -> models.Estimate:
    return filling.start(scope, request)


@router.get("/api/inbox")
def get_inbox(scope: CallerScope, review: Reviewing) -> models.Inbox:
    """What came from tools and waits for approval, and what contradicts each other."""
    return models.Inbox(cases=review.cases(scope))


@router.post("/api/memories/{memory_id}/review")
def review_memory(memory_id: str, ruling: models.Ruling, scope: CallerScope, review: Reviewing) -> Ruled:
    return Ruled(memory=review.rule(scope, memory_id, ruling))
