"""The list of wikis and code graphs, and a build's progress."""

from fastapi import APIRouter, Response

from agent_recall.features.faces.page import SignedIn
from agent_recall.features.faces.parts import Link, Section
from agent_recall.features.faces.words import msg
from agent_recall.features.knowledge.builds import Builds
from agent_recall.features.knowledge.service import KnowledgeService

router = APIRouter()
_ICON = "M12 6c-2-2-6-2-9-1v14c3-1 7-1 9 1 2-2 6-2 9-1V5c-3-1-7-1-9 1zM12 6v14"
_PAGE = 200


@router.get("/knowledge")
def everything(page: SignedIn) -> Response:
    known = page[KnowledgeService]
    return page.render("knowledge/list.html", listed=known.shown(page.scope, known.readable(page.scope)))


@router.get("/knowledge/{knowledge_id}")
def show(knowledge_id: str, page: SignedIn) -> Response:
    head = page[KnowledgeService].find(page.scope, knowledge_id)
    return page.go(f"/{'wikis' if head.kind == 'wiki' else 'code-graphs'}/{head.id}")


@router.get("/knowledge/{knowledge_id}/progress")
def progress(knowledge_id: str, page: SignedIn) -> Response:
    known = page[KnowledgeService]
    one = known.show(page.scope, known.find(page.scope, knowledge_id))
    if one.status in ("ready", "failed"):
        return page.done(f"/knowledge/{one.id}")
    return page.render("knowledge/progress.html", one=one)


@router.get("/knowledge/{knowledge_id}/skipped")
def skipped(knowledge_id: str, page: SignedIn) -> Response:
    known = page[KnowledgeService]
    one = known.show(page.scope, known.find(page.scope, knowledge_id))
    return page.render("knowledge/skipped.html", one=one, skipped=known.skipped(page.scope, one.id)[:_PAGE])


@router.post("/knowledge/{knowledge_id}/remove")
def remove(knowledge_id: str, page: SignedIn) -> Response:
    page[Builds].remove(page.scope, knowledge_id)
    return page.go("/knowledge", msg("Removed."))


section = Section(__package__, router, menu=[Link("/knowledge", msg("Knowledge"), _ICON, "w")])
