"""Starting a build on a device, and exploring a graph."""

import re
from collections import Counter
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Response

from agent_recall.features.codegraph.models import (
    File,
    OfChange,
    OfFile,
    OfFolder,
    OfSource,
    OfSymbol,
    Search,
)
from agent_recall.features.codegraph.service import CodeService
from agent_recall.features.faces.page import Page, SignedIn, checked
from agent_recall.features.faces.parts import Section
from agent_recall.features.faces.prose import numbered
from agent_recall.features.faces.words import msg
from agent_recall.features.knowledge.builds import Builds
from agent_recall.features.knowledge.service import KnowledgeService
from agent_recall.features.runners.models import Job
from agent_recall.features.runners.pages import labels, unfinished
from agent_recall.features.runners.service import RunnerService
from agent_recall.kernel.code_shards import MOST_FILES
from agent_recall.kernel.errors import Conflict, Invalid
from agent_recall.kernel.schema import Id, Name, Schema, text
from agent_recall.kernel.wire import CODE_KIND

router = APIRouter()
_NEW, _PAGE = "/new-code-graph", 200


class NewGraph(Schema):
    device: Id
    source: Annotated[str, text(4096)]
    ref: Name | None = None
    name: Name | None = None


@router.get(_NEW)
def new_graph(page: SignedIn) -> Response:
    return page.render("codegraph/new.html", labels=labels(page))


@router.post(_NEW)
def start(page: SignedIn) -> Response:
    """The device makes the graph, since only it can tell the folder's project."""
    asked = page.read(NewGraph)
    if re.match(r"(?i)https?://[^/]*@|\w+://[^/@]*:.*@", asked.source):
        raise Invalid(msg("Leave the password or token out of the URL. The device's own git signs in."))
    arguments = asked.model_dump(exclude={"device"})
    return _follow(page, page[RunnerService].submit(page.scope, asked.device, CODE_KIND, arguments))


@router.get(f"{_NEW}/jobs/{{job_id}}")
def follow(job_id: str, page: SignedIn) -> Response:
    return _follow(page, page[RunnerService].job(page.scope, job_id))


def _follow(page: Page, job: Job) -> Response:
    if job.kind != CODE_KIND:
        raise Invalid("This job does not build a code graph.")
    waiting = unfinished(page, job, f"{_NEW}/jobs/{job.id}")
    return waiting or page.go(f"/code-graphs/{quote(str((job.result or {}).get('graphId')))}")


@router.post("/code-graphs/{graph_id}/update")
def update(graph_id: str, page: SignedIn) -> Response:
    head = page[KnowledgeService].own(page.scope, graph_id, "code-graph")
    if not head.origin or not (device := page.get("device") or head.origin.device):
        raise Conflict(msg("Its folder is not known. Run `agent-recall code index` in it."))
    arguments = {
        "source": head.origin.source,
        "ref": head.origin.ref,
        "name": head.name,
        "project": head.project_id,
    }
    page[Builds].hand_over(head, lambda: page[RunnerService].submit(page.scope, device, CODE_KIND, arguments))
    return page.done(f"/code-graphs/{head.id}")


@router.get("/code-graphs/{graph_id}")
def explore(graph_id: str, page: SignedIn) -> Response:
    known = page[KnowledgeService]
    head = known.find(page.scope, graph_id, "code-graph")
    shown = _view(page, head.id) if head.version else {}
    return page.render("codegraph/graph.html", one=known.show(page.scope, head), labels=labels(page), **shown)


def _view(page: Page, graph_id: str) -> dict[str, Any]:
    code, scope, within = page[CodeService], page.scope, {"graph": graph_id}
    if query := page.get("q").strip():
        return {"found": code.find(scope, checked(Search, within | {"query": query, "limit": 100}))}
    if not page.get("symbol").strip():
        folder = page.read(OfFolder, **within)
        everything = folder.model_copy(update={"offset": 0, "limit": MOST_FILES})
        return _folder(code.files(scope, everything).results, folder)
    read = code.source(scope, page.read(OfSource, **within, limit=1))
    if read.total != 1:
        return {"found": read.model_copy(update={"results": read.matches})}
    excerpt, asked = read.results[0], page.read(OfSymbol, **within, limit=100)
    shown = {
        "excerpt": excerpt,
        "source": numbered(excerpt.source, excerpt.language, excerpt.from_line),
        "outline": code.outline(scope, OfFile(graph=graph_id, path=excerpt.path, limit=300)).results,
    }
    if page.get("show") == "impact":
        return shown | {"impact": code.impact(scope, OfChange(graph=graph_id, symbol=asked.symbol))}
    return shown | {"callers": code.callers(scope, asked), "callees": code.callees(scope, asked)}


def _folder(files: list[File], asked: OfFolder) -> dict[str, Any]:
    """What is directly in it: folders with their numbers of files, then files."""
    top = f"{asked.path.strip('/')}/".lstrip("/")
    rests = {file.path.removeprefix(top): file for file in files}
    folders = Counter(rest.partition("/")[0] for rest in rests if "/" in rest)
    entries = [*folders.items(), *((rest, file) for rest, file in rests.items() if "/" not in rest)]
    end = asked.offset + _PAGE
    return {"top": top, "entries": entries[asked.offset : end], "next": end if entries[end:] else None}


section = Section(__package__, router)
