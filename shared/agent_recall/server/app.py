"""The HTTP app."""

import warnings

from fastapi import FastAPI
from pydantic.warnings import UnsupportedFieldAttributeWarning

from agent_recall import __version__
from agent_recall.features.accounts import routes as accounts
from agent_recall.features.capture import routes as capture
from agent_recall.features.distill import routes as distill
from agent_recall.features.faces.services import Services
from agent_recall.features.forgetting import routes as forgetting
from agent_recall.features.gateway import routes as gateway
from agent_recall.features.history import routes as history
from agent_recall.features.layers import routes as layers
from agent_recall.features.memories import routes as memories
from agent_recall.features.models import routes as models
from agent_recall.features.moving import routes as moving
from agent_recall.features.preferences import routes as preferences
from agent_recall.features.projects import routes as projects
from agent_recall.features.recall import routes as recall
from agent_recall.features.records import routes as records
from agent_recall.features.relations import routes as relations
from agent_recall.features.rerank import routes as rerank
from agent_recall.features.runners import routes as runners
from agent_recall.features.skills import routes as skills
from agent_recall.features.state import routes as state
from agent_recall.features.teams import routes as teams
from agent_recall.features.upkeep import routes as upkeep
from agent_recall.server import checks, mcp, system
from agent_recall.server.console.lazy import LazyConsole
from agent_recall.server.errors import handle_errors
from agent_recall.server.full_wiring import complete
from agent_recall.server.gate import Gate
from agent_recall.server.gateway_wiring import note_exposure
from agent_recall.server.options import Options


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
    app.state.services = complete(services)
    note_exposure(services, options, listening_on)
    app.state.checks, app.state.mcp_url = checks.CHECKS, None
    # Routes are tried in order: those that agents wait for come first, and fixed paths before `/{id}`.
    features = (
        recall,
        capture,
        history,
        teams,
        memories,
        projects,
        accounts,
        runners,
        models,
        rerank,
        moving,
        state,
        records,
        relations,
        upkeep,
        gateway,
        skills,
    )
    for face in (*features, layers, distill, forgetting, preferences, mcp, system, checks):
        app.include_router(face.router)
    app.router.default = LazyConsole(app)
    app.add_route("/mcp", mcp.McpEndpoint(), methods=["POST"])  # type: ignore[arg-type]
    app.add_middleware(Gate, services=services, public_url=options.public_url, listening_on=listening_on)
    handle_errors(app)
    return app
