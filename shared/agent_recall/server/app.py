"""The HTTP app."""

import warnings

from fastapi import FastAPI
from pydantic.warnings import UnsupportedFieldAttributeWarning

from agent_recall import __version__
from agent_recall.backends.models.providers import connect
from agent_recall.features.accounts import routes as accounts
from agent_recall.features.accounts.service import AccountService
from agent_recall.features.accounts.tokens import TokenService
from agent_recall.features.capture import routes as capture
from agent_recall.features.faces.services import Services
from agent_recall.features.history import routes as history
from agent_recall.features.memories import routes as memories
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.models import routes as models
from agent_recall.features.models.service import ModelService
from agent_recall.features.moving import routes as moving
from agent_recall.features.moving.parts import all_parts
from agent_recall.features.moving.service import MovingService
from agent_recall.features.preferences import routes as preferences
from agent_recall.features.preferences.service import PreferenceService
from agent_recall.features.projects import routes as projects
from agent_recall.features.recall import routes as recall
from agent_recall.features.recall.log import RecallLogger
from agent_recall.features.recall.search import MemorySearch
from agent_recall.features.recall.service import RecallService
from agent_recall.features.rerank import routes as rerank
from agent_recall.features.rerank.service import RerankService
from agent_recall.features.runners import routes as runners
from agent_recall.features.runners.service import RunnerService
from agent_recall.ports.chat import Endpoint
from agent_recall.ports.reranker import Reranker
from agent_recall.server import checks, mcp, system
from agent_recall.server.console.lazy import LazyConsole
from agent_recall.server.errors import handle_errors
from agent_recall.server.gate import Gate
from agent_recall.server.history_wiring import add_history
from agent_recall.server.options import Options
from agent_recall.server.wiring import Ports


def _rerank_api(endpoint: Endpoint) -> Reranker:
    from agent_recall.backends.models.rerank_http import ApiReranker

    return ApiReranker(endpoint)


def create_app(services: Services, options: Options, listening_on: str = "127.0.0.1") -> FastAPI:
    # FastAPI silences this while it makes a route's validators, but ours are built on first use.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    app = FastAPI(
        title="Agent Recall",
        version=__version__,
        docs_url=None,  # Both of FastAPI's viewers load scripts from outside.
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    ports = services[Ports]
    services.add(RunnerService(ports.table, services[TokenService], ports.clock))
    services.add(ModelService(ports.table, services[AccountService], connect, ports.key_secret, ports.clock))
    reranking = RerankService(
        ports.table, services[ModelService], ports.cross_encoder, _rerank_api, ports.key_secret
    )
    services.add(reranking)
    services.add(
        RecallService(services[MemorySearch], services[MemoryService], services[RecallLogger], reranking)
    )
    add_history(services)
    services.add(PreferenceService(ports.table))
    services.add(MovingService(all_parts(services, ports.table)))
    app.state.services = services
    app.state.checks, app.state.mcp_url = checks.CHECKS, None
    # Routes are tried in order: those that agents wait for come first, and fixed paths before `/{id}`.
    features = (recall, capture, history, memories, projects, accounts, runners, models, rerank, moving)
    for face in (*features, preferences, mcp, system, checks):
        app.include_router(face.router)
    app.router.default = LazyConsole(app)
    app.add_route("/mcp", mcp.McpEndpoint(), methods=["POST"])  # type: ignore[arg-type]
    app.add_middleware(Gate, services=services, public_url=options.public_url, listening_on=listening_on)
    handle_errors(app)
    return app
