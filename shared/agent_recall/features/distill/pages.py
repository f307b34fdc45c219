"""The layers, the inbox, and the settings of distillation."""

from fastapi import APIRouter, Response

from agent_recall.features.distill.backfill import Backfilling
from agent_recall.features.distill.models import Backfill, Ruling, Settings
from agent_recall.features.distill.prompts import GUIDANCE
from agent_recall.features.distill.review import ReviewService
from agent_recall.features.distill.service import DistillService
from agent_recall.features.faces.page import Page, SignedIn, link
from agent_recall.features.faces.parts import Card, Link, Section
from agent_recall.features.faces.words import msg
from agent_recall.features.layers.service import LayerService
from agent_recall.features.memories.pages import render
from agent_recall.features.memories.sessions import SessionService
from agent_recall.features.projects.pages import all_projects, choices
from agent_recall.features.projects.service import ProjectService
from agent_recall.features.runners.pages import devices, labels

router = APIRouter()
_SETTINGS = "/settings/distilling"
_CASES = 50
OUTCOMES = {
    "approve": msg("Approved. Agents get it with its mark."),
    "reject": msg("Rejected and forgotten."),
    "keep": msg("Kept. The other stays as history."),
    "keep-both": msg("Both are kept."),
    "restore": msg("It holds again."),
    "confirm": msg("Confirmed."),
}


def _status(page: Page) -> dict[str, object]:
    return {"state": page[DistillService].status(page.scope)}


@router.get("/layers")
def layers(page: SignedIn) -> Response:
    """With no project named, that of the latest session."""
    known = choices(page)
    latest = () if page.get("project") else page[SessionService].latest(page.scope, limit=5)
    recent = (name for session in latest for name in session.projects if name in known)
    name = page.get("project").strip()[:128] or next(recent, None) or next(iter(known), None)
    project = page[ProjectService].find(page.scope, name) if name else None
    return render(
        page,
        "distill/layers.html",
        projects=known,
        project=name,
        counts=project and page[DistillService].counts(page.scope, project),
        layers=page[LayerService].layers(page.scope, name),
        **_status(page),
    )


@router.post("/layers/now")
def run_now(page: SignedIn) -> Response:
    page[DistillService].run_now(page.scope)
    return page.done("/layers", msg("Started."))


@router.post("/layers/retry")
def retry(page: SignedIn) -> Response:
    page[DistillService].retry(page.scope)
    return page.done("/layers", msg("Started."))


@router.get("/layers/history")
def estimate(page: SignedIn) -> Response:
    request = page.read(Backfill)
    found = page[Backfilling].estimate(page.scope, request)
    return page.render("distill/estimate.html", asked=request, estimate=found, projects=choices(page))


@router.post("/layers/history")
def distil_history(page: SignedIn) -> Response:
    page[Backfilling].start(page.scope, page.read(Backfill))
    return page.go(link("/layers", project=page.get("project")), msg("Started."))


@router.get("/inbox")
def inbox(page: SignedIn) -> Response:
    cases = page[ReviewService].cases(page.scope)
    return render(page, "distill/inbox.html", cases=cases[:_CASES], more=len(cases[_CASES:]))


@router.post("/inbox/{memory_id}")
def rule(memory_id: str, page: SignedIn) -> Response:
    ruling = page.read(Ruling)
    is_kept = page[ReviewService].rule(page.scope, memory_id, ruling)
    return (page.done if is_kept else page.go)("/inbox", OUTCOMES[ruling.action])


@router.get(_SETTINGS)
def settings(page: SignedIn) -> Response:
    return page.render("distill/settings.html", chosen=page[DistillService].settings(page.scope))


@router.post(_SETTINGS)
def configure(page: SignedIn) -> Response:
    """A prompt that was left as ours is not stored, so that it follows later releases."""
    typed = {purpose: page.get(f"{purpose}_prompt").strip() for purpose in GUIDANCE}
    prompts = {f"{name}_prompt": "" if text == GUIDANCE[name] else text for name, text in typed.items()}
    switches = {name: bool(page.get(name)) for name in ("enabled", "use_model", "draft_skills")}
    page[DistillService].configure(page.scope, page.read(Settings, keep=(), **prompts, **switches))
    return page.done(_SETTINGS, msg("Saved."))


@router.get("/settings/folders")
def folders(page: SignedIn) -> Response:
    shown = [device for device in page.once(devices) if page.get("device") in ("", device.id)][:1]
    chosen = (project for project in page.once(all_projects) if project.isolated)
    counts = [page[DistillService].counts(page.scope, project) for project in chosen]
    return page.render(
        "distill/folders.html", view="folders", shown=shown, labels=labels(page), counts=counts
    )


section = Section(
    __package__,
    router,
    menu=[
        Link("/layers", msg("Layers"), "M12 3l9 5-9 5-9-5zM3 12.5l9 5 9-5M3 17l9 5 9-5", "l"),
        Link("/inbox", msg("Inbox"), "M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5", "i"),
    ],
    cards=[Card("distilling", msg("Distilling"), "distill/card.html", _status)],
)
#: Its tabs stand after those of models, and its menu entries before.
tabs = Section(
    __package__,
    APIRouter(),
    settings=[Link(_SETTINGS, msg("Distilling")), Link("/settings/folders", msg("Folders"))],
)
