from typing import Annotated

from fastapi import APIRouter

from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.layers.models import Layers
from agent_recall.features.layers.service import LayerService
from agent_recall.kernel.schema import Name

router = APIRouter(tags=["distilling"])


@router.get("/api/layers")
def get_layers(
    scope: CallerScope, layers: Annotated[LayerService, provide(LayerService)], project: Name | None = None
) -> Layers:
    """The persona, and a project's pages. Each line has its memories, and each of those its sources."""
    return layers.layers(scope, project)
