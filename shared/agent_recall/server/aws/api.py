"""The HTTP app behind API Gateway, and its MCP endpoint behind a Function URL."""

import re
from functools import cache, partial
from typing import Any

from mangum import Mangum
from starlette.middleware import Middleware

from agent_recall.kernel.errors import NotFound, Unavailable
from agent_recall.kernel.scope import Scope
from agent_recall.server.app import FACES, MCP, create_app
from agent_recall.server.aws import schedules, transit
from agent_recall.server.aws.deployment import Deployment
from agent_recall.server.aws.edge import Event, refusal
from agent_recall.server.wiring import Ports

#: Loading every route lengthens a cold start, so what agents wait for loads only its own.
_WAITED_FOR = {
    r"/mcp|/api/mcp/tools(/call|/admit)?": (MCP,),
    r"/api/memories/(recall|smart-search|context)": ("features.recall.routes",),
    r"/api/memories(/tracked)?": ("features.memories.routes",),
    r"/api/history/.*": ("features.history.routes",),
}


def _check_index(deployment: Deployment, ports: Ports, scope: Scope) -> str:
    from agent_recall.server.checks import CHECKS

    untried = deployment.index.untried()
    if untried == "anything":
        deployment.wake_indexer()
        raise Unavailable("The index is not made yet. The indexer is waking to make it; see `schedules`.")
    answered = CHECKS["index"](ports, scope)
    return "answered a filtered search by keyword; it has no vector to test yet" if untried else answered


@cache
def _adapter(deployment: Deployment, faces: tuple[str, ...]) -> Mangum:
    app = create_app(deployment.services, deployment.settings, faces=faces)
    app.state.deployment, app.state.mcp_url = deployment, deployment.settings.mcp_url
    app.state.proxy_url = deployment.settings.proxy_url
    app.state.own_checks = {
        "index": partial(_check_index, deployment),
        "schedules": schedules.check,
    }
    app.include_router(transit.router)
    app.user_middleware.append(Middleware(transit.Transit, deployment))  # Last, and so behind the gate.
    return Mangum(app, lifespan="off")


def answer(deployment: Deployment, event: Event, context: Any) -> dict[str, Any]:
    faces = next(
        (faces for path, faces in _WAITED_FOR.items() if re.fullmatch(path, event["rawPath"])), FACES
    )
    return _adapter(deployment, faces)(event, context)


def answer_mcp(deployment: Deployment, event: Event, context: Any) -> dict[str, Any]:
    """Nothing throttles a Function URL, so signing in and the rest stay behind API Gateway."""
    if event["rawPath"] in ("/mcp", "/health"):
        return answer(deployment, event, context)
    return refusal(NotFound("This address serves /mcp only."))
