"""Routes about the server itself."""

from typing import Annotated

from fastapi import APIRouter

from agent_recall import __version__
from agent_recall.features.accounts.routes import Accounts
from agent_recall.features.distill.agenda import Agenda
from agent_recall.features.distill.models import Progress
from agent_recall.features.distill.service import DistillService
from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.faces.services import Services
from agent_recall.features.indexing.service import Indexer
from agent_recall.kernel.schema import Schema
from agent_recall.server.wiring import Ports

router = APIRouter(tags=["system"])
Everything = Annotated[Services, provide(Services)]
AllPorts = Annotated[Ports, provide(Ports)]


class Health(Schema):
    status: str = "ok"
    service: str = "agent-recall"
    version: str = __version__


class EmbedderStatus(Schema):
    model: str
    status: str
    detail: str


class Status(Schema):
    pending_index: int
    pending_vectors: int
    pending_jobs: int
    failed_jobs: int
    embedder: EmbedderStatus
    distilling: Progress


class Redriven(Schema):
    redriven: int


@router.get("/health")
async def health() -> Health:
    return Health()


@router.get("/api/status")
def status(scope: CallerScope, services: Everything) -> Status:
    """The pending counts are all 0 when the server is idle."""
    # Read in the order that work flows: a job may start a flow or distilling, and all make work for the
    # index.
    ports = services[Ports]
    jobs, flows, lanes = (
        ports.queue.depth(),
        ports.orchestrator.running(),
        services[Agenda].due_lanes(scope.user_id),
    )
    backlog, embedder = services[Indexer].backlog(scope), ports.embedder
    return Status(
        pending_index=backlog.keywords,
        pending_vectors=backlog.vectors,
        pending_jobs=jobs.waiting + flows + len(lanes),
        distilling=services[DistillService].progress(scope),
        failed_jobs=jobs.dead,
        embedder=EmbedderStatus(
            model=embedder.name, status=embedder.state.status, detail=embedder.state.detail
        ),
    )


@router.post("/api/admin/reindex")
def reindex(scope: CallerScope, accounts: Accounts, services: Everything) -> Status:
    """Build the index again from the Table. The reply tells what is still to do."""
    accounts.require_admin(scope)
    services[Indexer].rebuild(scope)
    return status(scope, services)


@router.post("/api/admin/redrive")
def redrive(scope: CallerScope, accounts: Accounts, ports: AllPorts) -> Redriven:
    """Run failed jobs again."""
    accounts.require_admin(scope)
    return Redriven(redriven=ports.queue.redrive())
