from typing import Annotated

from fastapi import APIRouter, Request

from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.proxy.models import OneUpstream, ProxyFacts, UpstreamDraft, UpstreamName
from agent_recall.features.proxy.upstreams import UpstreamService

router = APIRouter(tags=["proxy"])
Upstreams = Annotated[UpstreamService, provide(UpstreamService)]


def proxy_url(request: Request) -> str:
    return str(request.app.state.proxy_url or f"{request.state.base_url}/proxy")


@router.get("/api/proxy")
def describe_proxy(request: Request, scope: CallerScope, upstreams: Upstreams) -> ProxyFacts:
    """Where the proxy is, and where it sends your requests."""
    return ProxyFacts(url=proxy_url(request), upstreams=upstreams.all(scope))


@router.put("/api/proxy/upstreams/{name}")
def save_upstream(
    name: UpstreamName, draft: UpstreamDraft, scope: CallerScope, upstreams: Upstreams
) -> OneUpstream:
    """Requests to `/proxy/NAME/…` then go to its base URL."""
    return OneUpstream(upstream=upstreams.save(scope, name, draft))


@router.delete("/api/proxy/upstreams/{name}", status_code=204)
def remove_upstream(name: str, scope: CallerScope, upstreams: Upstreams) -> None:
    upstreams.remove(scope, name)
