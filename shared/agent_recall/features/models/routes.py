from typing import Annotated

from fastapi import APIRouter, Query

from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.models.models import (
    Cap,
    ConfigChange,
    ConfigDraft,
    ConfigList,
    OneConfig,
    Spending,
    Trial,
    Usage,
)
from agent_recall.features.models.service import ModelService

router = APIRouter(tags=["models"])
Models = Annotated[ModelService, provide(ModelService)]


@router.post("/api/llm-configs", status_code=201)
def add_config(draft: ConfigDraft, scope: CallerScope, models: Models) -> OneConfig:
    """The first becomes the default. The key is never shown again."""
    return OneConfig(config=models.add(scope, draft))


@router.get("/api/llm-configs")
def list_configs(scope: CallerScope, models: Models) -> ConfigList:
    return ConfigList(configs=models.all(scope))


@router.get("/api/llm-configs/{config_id}")
def get_config(config_id: str, scope: CallerScope, models: Models) -> OneConfig:
    return OneConfig(config=models.get(scope, config_id))


@router.put("/api/llm-configs/{config_id}")
@router.patch("/api/llm-configs/{config_id}")
def change_config(config_id: str, change: ConfigChange, scope: CallerScope, models: Models) -> OneConfig:
    """Change the fields that are given. Another provider or baseUrl needs the key again."""
    return OneConfig(config=models.change(scope, config_id, change))


@router.delete("/api/llm-configs/{config_id}", status_code=204)
def remove_config(config_id: str, scope: CallerScope, models: Models) -> None:
    models.remove(scope, config_id)


@router.put("/api/llm-configs/{config_id}/default")
def make_default(config_id: str, scope: CallerScope, models: Models) -> OneConfig:
    return OneConfig(config=models.change(scope, config_id, ConfigChange(is_default=True)))


@router.post("/api/llm-configs/{config_id}/test")
def try_config(config_id: str, scope: CallerScope, models: Models) -> Trial:
    """Ask the model for one word. A failure is an error that names its cause."""
    return models.test(scope, config_id)


@router.get("/api/llm-cap")
def spending(scope: CallerScope, models: Models) -> Spending:
    """The daily cap, and how much of it is used."""
    return models.spending(scope)


@router.patch("/api/llm-cap")
def set_cap(change: Cap, scope: CallerScope, models: Models) -> Spending:
    """Change the fields that are given. At 0, no model is called."""
    return models.set_cap(scope, change)


@router.get("/api/llm-usage")
def model_usage(
    scope: CallerScope,
    models: Models,
    days: Annotated[int | None, Query(ge=1, le=3660)] = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
) -> Usage:
    """Totals for the last `days`, or for all time, and the latest `limit` calls."""
    return models.usage(scope, days, limit)
