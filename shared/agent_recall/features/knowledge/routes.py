from typing import Annotated

from fastapi import APIRouter

from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.knowledge.builds import Builds
from agent_recall.features.knowledge.models import (
    Failure,
    Kind,
    KnowledgeList,
    OneKnowledge,
    Progress,
    SkippedList,
    Wanted,
)
from agent_recall.features.knowledge.service import KnowledgeService

router = APIRouter(tags=["knowledge"])
Known = Annotated[KnowledgeService, provide(KnowledgeService)]
Building = Annotated[Builds, provide(Builds)]


@router.get("/api/knowledge")
def list_knowledge(scope: CallerScope, known: Known, kind: Kind | None = None) -> KnowledgeList:
    """The wikis and code graphs that the caller may read."""
    return KnowledgeList(knowledge=known.shown(scope, known.readable(scope, kind)))


@router.put("/api/knowledge")
def ensure_knowledge(wanted: Wanted, scope: CallerScope, known: Known, builds: Building) -> OneKnowledge:
    """The caller's of this kind, name and project, which is made if there is none."""
    return OneKnowledge(knowledge=known.show(scope, builds.ensure(scope, wanted)))


@router.get("/api/knowledge/{knowledge_id}")
def get_knowledge(
    knowledge_id: str, scope: CallerScope, known: Known, kind: Kind | None = None
) -> OneKnowledge:
    """By its id or its name."""
    return OneKnowledge(knowledge=known.show(scope, known.find(scope, knowledge_id, kind)))


@router.delete("/api/knowledge/{knowledge_id}", status_code=204)
def remove_knowledge(knowledge_id: str, scope: CallerScope, builds: Building) -> None:
    builds.remove(scope, knowledge_id)


@router.get("/api/knowledge/{knowledge_id}/skipped")
def list_skipped(knowledge_id: str, scope: CallerScope, known: Known) -> SkippedList:
    """The files that the last build left out, or read only in part, each with the cause."""
    return SkippedList(skipped=known.skipped(scope, knowledge_id))


@router.post("/api/knowledge/{knowledge_id}/progress", status_code=204)
def tell_progress(
    knowledge_id: str, progress: Progress, scope: CallerScope, known: Known, builds: Building
) -> None:
    """For a device that builds it."""
    builds.tell(known.own(scope, knowledge_id), progress)


@router.post("/api/knowledge/{knowledge_id}/failure", status_code=204)
def tell_failure(
    knowledge_id: str, failure: Failure, scope: CallerScope, known: Known, builds: Building
) -> None:
    builds.fail(known.own(scope, knowledge_id), failure.reason)
