from fastapi import APIRouter, Response

from agent_recall.features.faces.page import SignedIn
from agent_recall.features.faces.parts import Link, Section
from agent_recall.features.faces.words import msg
from agent_recall.features.rerank.models import SettingsChange
from agent_recall.features.rerank.service import RerankService

router = APIRouter()


@router.get("/settings/search")
def search_settings(page: SignedIn) -> Response:
    return page.render("rerank/search.html", chosen=page[RerankService].settings(page.scope))


@router.post("/settings/search")
def change(page: SignedIn) -> Response:
    cleared = ["rerank_base_url", "rerank_model", *(["rerank_api_key"] if page.get("no_key") else [])]
    wanted = page.read(SettingsChange, keep=cleared, rerank_enabled=bool(page.get("rerank_enabled")))
    page[RerankService].change(page.scope, wanted)
    return page.done("/settings/search", msg("Saved."))


section = Section(__package__, router, settings=[Link("/settings/search", msg("Search"))])
