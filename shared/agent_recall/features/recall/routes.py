from typing import Annotated

from fastapi import APIRouter, Query, Response

from agent_recall.features.faces.http import CallerScope, TokenScope, direct, provide
from agent_recall.features.recall.context import ContextService
from agent_recall.features.recall.log import RecallLogger
from agent_recall.features.recall.models import (
    Context,
    ContextRequest,
    LastInjection,
    Preview,
    Recalled,
    RecallLogList,
    RecallRequest,
)
from agent_recall.features.recall.service import RecallService

router = APIRouter(tags=["recall"])
Recall = Annotated[RecallService, provide(RecallService)]
Contexts = Annotated[ContextService, provide(ContextService)]
Logger = Annotated[RecallLogger, provide(RecallLogger)]


@router.post("/api/memories/recall", response_model=Recalled)
@router.post("/api/memories/smart-search", response_model=Recalled, name="smart_search")
def recall(request: RecallRequest, scope: CallerScope, service: Recall) -> Response:
    """The best matches first, each with its scores."""
    return direct(service.recall(scope, request))


@router.post("/api/memories/context")
def context(request: ContextRequest, scope: CallerScope, contexts: Contexts) -> Context:
    """Relevant memories as one text for a model. Empty when nothing is relevant."""
    return contexts.on_request(scope, request)


@router.post("/api/hooks/context", response_model=Context)
def hook_context(request: ContextRequest, scope: TokenScope, contexts: Contexts) -> Response:
    """The same, and empty while the project is paused."""
    return direct(contexts.for_hook(scope, request))


@router.post("/api/hooks/preview")
def preview(request: ContextRequest, scope: CallerScope, contexts: Contexts) -> Preview:
    """What a hook would be given, with the memories that were passed over. It changes nothing."""
    return contexts.preview(scope, request)


@router.get("/api/hooks/last")
def last_injection(scope: CallerScope, contexts: Contexts, project: str | None = None) -> LastInjection:
    """What a hook last injected, and why."""
    return contexts.last_injection(scope, project)


@router.get("/api/memories/recall-logs")
def recall_logs(
    scope: CallerScope, logger: Logger, limit: Annotated[int, Query(ge=1, le=500)] = 50
) -> RecallLogList:
    """Newest first, kept for 30 days."""
    return RecallLogList(logs=list(logger.latest(scope, limit)))
