from typing import Annotated

from fastapi import APIRouter, Depends

from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.memories.models import SavedMemory
from agent_recall.features.memories.retention import AutoForgotten, Retention
from agent_recall.features.upkeep import models
from agent_recall.features.upkeep.consolidating import Consolidator
from agent_recall.features.upkeep.governance import Governance
from agent_recall.features.upkeep.health import Health
from agent_recall.features.upkeep.reflecting import Reflector

router = APIRouter(tags=["upkeep"])


async def _is_trial(trial: models.Trial | None = None) -> bool:
    return bool(trial and trial.dry_run)


IsTrial = Annotated[bool, Depends(_is_trial)]
Checking = Annotated[Health, provide(Health)]


@router.post("/api/memories/batch-forget")
def batch_forget(
    request: models.BatchForget, scope: CallerScope, governance: Annotated[Governance, provide(Governance)]
) -> models.BatchForgotten:
    return governance.forget(scope, request)


@router.post("/api/memories/auto-forget")
def auto_forget(
    is_trial: IsTrial, scope: CallerScope, retention: Annotated[Retention, provide(Retention)]
) -> AutoForgotten:
    return retention.forget(scope, is_trial=is_trial)


@router.post("/api/memories/consolidate")
def consolidate(
    is_trial: IsTrial, scope: CallerScope, consolidator: Annotated[Consolidator, provide(Consolidator)]
) -> models.Consolidated:
    return consolidator.consolidate(scope, is_trial=is_trial)


@router.post("/api/memories/reflect")
def reflect(
    scope: CallerScope,
    reflector: Annotated[Reflector, provide(Reflector)],
    request: models.Reflecting | None = None,
) -> SavedMemory:
    return reflector.reflect(scope, request or models.Reflecting())


@router.get("/api/admin/diagnose")
def diagnose(scope: CallerScope, health: Checking) -> models.Diagnosis:
    """Of the caller's own data, so any user may ask."""
    return health.diagnose(scope)


@router.post("/api/admin/heal")
def heal(is_trial: IsTrial, scope: CallerScope, health: Checking) -> models.Healed:
    return health.heal(scope, is_trial=is_trial)
