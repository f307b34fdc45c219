from typing import Annotated

from fastapi import APIRouter

from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.preferences.models import Preferences
from agent_recall.features.preferences.service import PreferenceService

router = APIRouter(tags=["settings"])
Service = Annotated[PreferenceService, provide(PreferenceService)]


@router.get("/api/preferences")
def get_preferences(scope: CallerScope, preferences: Service) -> Preferences:
    """The console's theme, language, cards and shortcuts."""
    return preferences.get(scope)


@router.patch("/api/preferences")
def change_preferences(change: Preferences, scope: CallerScope, preferences: Service) -> Preferences:
    """Change the fields that are given."""
    return preferences.change(scope, change)
