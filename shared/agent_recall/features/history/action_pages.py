"""What the console does to a session, and the jobs that it gives devices."""

from fastapi import APIRouter, Response

from agent_recall.features.faces.page import Page, SignedIn
from agent_recall.features.faces.words import msg
from agent_recall.features.history.actions import Actions
from agent_recall.features.history.assistance import Assistance
from agent_recall.features.history.forgetting import Forgetting
from agent_recall.features.history.models import Action, Migration, SessionChange, Settlement
from agent_recall.features.history.service import HistoryService
from agent_recall.features.indexing.service import Indexer
from agent_recall.features.runners.models import Job
from agent_recall.features.runners.pages import unfinished
from agent_recall.features.runners.service import RunnerService

router = APIRouter()


def _progress(page: Page, job: Job) -> Response:
    return unfinished(page, job, f"/history/jobs/{job.id}") or page.render("history/outcome.html", job=job)


@router.post("/history/import")
def import_sessions(page: SignedIn) -> Response:
    return _progress(page, page[RunnerService].submit(page.scope, page.get("device"), "import", {}))


@router.get("/history/jobs/{job_id}")
def follow(job_id: str, page: SignedIn) -> Response:
    return _progress(page, page[RunnerService].job(page.scope, job_id))


@router.post("/history/{name}")
def change(name: str, page: SignedIn) -> Response:
    session = page[HistoryService].change(page.scope, name, page.read(SessionChange, keep=["title", "tags"]))
    page[Indexer].catch_up(page.scope)
    return page.done(f"/history/{session.id}", msg("Saved."))


@router.post("/history/{name}/summary")
def summarise(name: str, page: SignedIn) -> Response:
    page[Assistance].summarise(page.scope, name, None)
    return page.done(f"/history/{page[HistoryService].header(page.scope, name).id}")


@router.post("/history/{name}/job")
def start(name: str, page: SignedIn) -> Response:
    action = page.read(Migration if page.get("kind") == "migrate" else Action)
    return _progress(page, page[Actions].start(page.scope, name, page.get("kind")[:40], action))


@router.post("/history/{name}/settle")
def settle(name: str, page: SignedIn) -> Response:
    return _progress(page, page[Actions].settle(page.scope, name, page.read(Settlement)))


@router.get("/history/{name}/delete")
def confirm(name: str, page: SignedIn) -> Response:
    header, removal = (
        page[HistoryService].header(page.scope, name),
        page[Forgetting].preview(page.scope, name),
    )
    return page.render("history/delete.html", header=header, removal=removal)


@router.post("/history/{name}/delete")
def delete(name: str, page: SignedIn) -> Response:
    page[Forgetting].delete(page.scope, name)
    return page.go("/history", msg("The session is deleted."))
