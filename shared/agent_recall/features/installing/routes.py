from typing import Annotated

from fastapi import APIRouter

from agent_recall.features.faces.http import TokenScope, provide
from agent_recall.features.installing.service import Deliveries
from agent_recall.features.runners.service import RunnerService
from agent_recall.features.skills.editing import SkillEditor
from agent_recall.features.skills.models import AddedSkill, Folder

router = APIRouter(tags=["runners"])


@router.post("/api/skills/from-job/{job_id}")
def deliver_skill(
    job_id: str,
    attempt: int,
    folder: Folder,
    scope: TokenScope,
    runners: Annotated[RunnerService, provide(RunnerService)],
    editor: Annotated[SkillEditor, provide(SkillEditor)],
    base: int | None = None,
) -> AddedSkill:
    """For the device's runner, while it holds a job that asks it to add a skill."""
    return Deliveries(runners, editor).take(scope, job_id, attempt, folder, base)
