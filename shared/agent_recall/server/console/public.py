"""What anyone may see: what this is, how to connect, and the tools."""

from fastapi import APIRouter, Response

from agent_recall.features.faces.page import AnyPage
from agent_recall.features.faces.words import msg
from agent_recall.kernel.clock import DAY
from agent_recall.server.console.shell import LANGUAGE_COOKIE
from agent_recall.server.tools import TOOLS

router = APIRouter()
_EFFECTS = {"reads": msg("Reads"), "adds": msg("Writes"), "destroys": msg("Deletes")}


@router.get("/")
def front(page: AnyPage) -> Response:
    return page.go("/dashboard") if page.request.state.caller else welcome(page)


@router.get("/welcome")
def welcome(page: AnyPage) -> Response:
    words, effect, offered = page.get("q").casefold().split(), page.get("effect"), TOOLS.offered("full")
    described = [(tool, tool.describe()) for tool in offered.values() if effect in ("", tool.effect)]
    tools = [
        (tool, about)
        for tool, about in described
        if all(word in f"{tool.name} {about['description']}".casefold() for word in words)
    ]
    template = "console/tools.html" if page.is_partial else "console/welcome.html"
    response = page.render(template, tools=tools, total=len(offered), effects=_EFFECTS)
    if page.get("lang"):
        response.set_cookie(LANGUAGE_COOKIE, page.words.language, 365 * DAY)
    return response
