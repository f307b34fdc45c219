"""Listing and searching sessions."""

from fastapi import APIRouter, Response

from agent_recall.features.faces.page import Page, SignedIn
from agent_recall.features.faces.parts import Link, Section
from agent_recall.features.faces.words import msg
from agent_recall.features.history import action_pages, session_pages
from agent_recall.features.history.assistance import Assistance
from agent_recall.features.history.cards import CARDS, PERIODS, overview
from agent_recall.features.history.models import Description, ListRequest, SearchRequest, SessionFilter
from agent_recall.features.history.recent import Recent
from agent_recall.features.history.search import HistorySearch
from agent_recall.features.history.service import HistoryService
from agent_recall.features.models.service import ModelService
from agent_recall.features.projects.pages import all_projects, choices
from agent_recall.features.rerank.service import RerankService
from agent_recall.features.runners.pages import devices, labels
from agent_recall.features.runners.service import RunnerService

router = APIRouter()
_LISTED, _FOUND = 25, 20


def _options(page: Page) -> dict[str, object]:
    sources = sorted({row[1] for row in page.once(overview).rows})
    importers = [d for d in page.once(devices) if d.status == "online" and "import" in d.kinds]
    jobs = (job for device in importers for job in page[RunnerService].jobs(page.scope, device.id, 10))
    return {
        "projects": choices(page),
        "project_tags": {tag: tag for project in page.once(all_projects) for tag in project.tags},
        "sources": {name: page.formats.agent(name) for name in sources},
        "tags": {entry.tag: entry.tag for entry in page[HistoryService].tags(page.scope)},
        "periods": {name: text for name, text in PERIODS.items() if name != "all"},
        "reranks": page[RerankService].is_wanted(page.scope, None),
        "importers": {device.id: labels(page)[device.id] for device in importers},
        "imports": [job for job in jobs if job.kind == "import" and not job.finished_at],
        "searches": page[Recent].all(page.scope)[:8],
        "has_model": page[ModelService].is_configured(page.scope),
    }


@router.get("/history")
def history(page: SignedIn) -> Response:
    if query := page.get("q").strip():
        wanted = page.read(SessionFilter, time_zone=page.zone)
        request = page.read(SearchRequest, query=query, filter=wanted, limit=page.get("limit") or _FOUND)
        found = page[HistorySearch].search(page.scope, request)
        page[Recent].remember(page.scope, query)
        has_more = len(found.sessions) == request.limit < 100
        after = has_more and page.url(limit=request.limit + 2 * _FOUND)
        return page.render(
            "history/list.html", found=found, sessions=found.sessions, after=after, **_options(page)
        )
    listing = page.read(ListRequest, time_zone=page.zone, limit=_LISTED)
    day = page.once(overview).attendance(listing.whole_day.isoformat()) if listing.whole_day else None
    listed = page[HistoryService].page(page.scope, listing, day)
    after = listed.next is not None and page.url(cursor=listed.next)
    return page.render(
        "history/list.html", found=None, sessions=listed.sessions, after=after, **_options(page)
    )


@router.post("/history/describe")
def describe(page: SignedIn) -> Response:
    return page.render(
        "history/described.html", chosen=page[Assistance].find(page.scope, page.read(Description))
    )


@router.post("/history/searches/clear")
def clear_searches(page: SignedIn) -> Response:
    page[Recent].clear(page.scope)
    return page.go("/history")


router.include_router(action_pages.router)
router.include_router(session_pages.router)

_ICON = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5l3 2"
section = Section(__package__, router, menu=[Link("/history", msg("History"), _ICON, "h")], cards=CARDS)
