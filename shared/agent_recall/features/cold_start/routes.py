from typing import Annotated

from fastapi import APIRouter

from agent_recall.features.cold_start.service import ColdStart, Lesson, Plan
from agent_recall.features.faces.http import CallerScope, provide

router = APIRouter(tags=["knowledge"])
Starting = Annotated[ColdStart, provide(ColdStart)]


@router.post("/api/cold-start/estimate")
def estimate_cold_start(lesson: Lesson, scope: CallerScope, cold_start: Starting) -> Plan:
    return cold_start.estimate(scope, lesson)


@router.post("/api/cold-start", status_code=202)
def start_cold(lesson: Lesson, scope: CallerScope, cold_start: Starting) -> Plan:
    """Distil a project's imported sessions, and draft skills from the longest, in the background."""
    return cold_start.start(scope, lesson)
