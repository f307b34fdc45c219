from fastapi import APIRouter, Response

from agent_recall.features.faces.page import SignedIn
from agent_recall.features.faces.parts import Link, Section
from agent_recall.features.faces.words import msg
from agent_recall.features.proxy.models import NamedUpstream
from agent_recall.features.proxy.routes import proxy_url
from agent_recall.features.proxy.upstreams import UpstreamService

router = APIRouter()
_HERE = "/settings/proxy"


@router.get(_HERE)
def upstreams(page: SignedIn) -> Response:
    return page.render(
        "proxy/proxy.html", root=proxy_url(page.request), upstreams=page[UpstreamService].all(page.scope)
    )


@router.post(_HERE)
def save(page: SignedIn) -> Response:
    draft = page.read(NamedUpstream)
    page[UpstreamService].save(page.scope, draft.name, draft)
    return page.done(_HERE, msg("Saved."))


@router.post(_HERE + "/remove")
def remove(page: SignedIn) -> Response:
    page[UpstreamService].remove(page.scope, page.get("name"))
    return page.done(_HERE, msg("Removed."))


section = Section(__package__, router, settings=[Link(_HERE, msg("Proxy"))])
