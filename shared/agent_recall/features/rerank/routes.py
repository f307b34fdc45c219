from typing import Annotated

from fastapi import APIRouter

from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.rerank.models import SettingsChange, UserSettings
from agent_recall.features.rerank.service import RerankService

router = APIRouter(tags=["settings"])
Rerank = Annotated[RerankService, provide(RerankService)]


@router.get("/api/settings")
def get_settings(scope: CallerScope, rerank: Rerank) -> UserSettings:
    return rerank.settings(scope)


@router.put("/api/settings")
def change_settings(change: SettingsChange, scope: CallerScope, rerank: Rerank) -> UserSettings:
    """Change the fields that are given. Another rerankBaseUrl needs the key again."""
    return rerank.change(scope, change)
