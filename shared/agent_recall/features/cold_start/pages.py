"""One form has a device take in a repository. A model reads its sessions only after an estimate."""

from typing import Annotated

from fastapi import APIRouter, Response

from agent_recall.features.cold_start.service import ColdStart, Lesson
from agent_recall.features.faces.page import SignedIn
from agent_recall.features.faces.parts import Section
from agent_recall.features.faces.words import msg
from agent_recall.features.knowledge.service import KnowledgeService
from agent_recall.features.runners.pages import devices, labels, unfinished
from agent_recall.features.runners.service import RunnerService
from agent_recall.kernel.errors import Invalid
from agent_recall.kernel.schema import Id, Schema, text
from agent_recall.kernel.wire import COLD_START_KIND

router = APIRouter()


class _Asked(Schema):
    device: Id
    source: Annotated[str, text(4096)]


@router.get("/cold-start")
def form(page: SignedIn) -> Response:
    able = {d.id: labels(page)[d.id] for d in page.once(devices) if COLD_START_KIND in d.kinds}
    return page.render("cold_start/form.html", able=able)


@router.post("/cold-start")
def begin(page: SignedIn) -> Response:
    asked = page.read(_Asked)
    private = {"source": asked.source}  # A URL may have been pasted with a password in it.
    job = page[RunnerService].submit(page.scope, asked.device, COLD_START_KIND, {}, private=private)
    return follow(job.id, page)


@router.get("/cold-start/{job_id}")
def follow(job_id: str, page: SignedIn) -> Response:
    job = page[RunnerService].job(page.scope, job_id)
    if job.kind != COLD_START_KIND:
        raise Invalid("This job is no cold start.")
    if waiting := unfinished(page, job, f"/cold-start/{job.id}"):
        return waiting
    told, known = job.result or {}, page[KnowledgeService]
    made = [head for head in known.readable(page.scope) if head.id in told.get("made", ())]
    plan = (
        page[ColdStart].estimate(page.scope, Lesson(project=told["project"])) if told.get("project") else None
    )
    return page.render("cold_start/outcome.html", told=told, made=known.shown(page.scope, made), plan=plan)


@router.post("/cold-start/learn")
def learn(page: SignedIn) -> Response:
    page[ColdStart].start(page.scope, page.read(Lesson))
    return page.go("/layers", msg("Your model is reading the sessions. Drafts will appear under Skills."))


section = Section(__package__, router)
