"""Renaming, tagging, pausing and merging projects."""

from collections import Counter

from fastapi import APIRouter, Response

from agent_recall.features.faces.page import Page, SignedIn
from agent_recall.features.faces.parts import Link, Section
from agent_recall.features.faces.words import msg
from agent_recall.features.projects.models import Project, ProjectChange, ProjectMerge
from agent_recall.features.projects.service import ProjectService

router = APIRouter()


def all_projects(page: Page) -> list[Project]:
    return page[ProjectService].search(page.scope)


def choices(page: Page) -> dict[str, str]:
    """For a form: what names each project and no other, with a label. Namesakes differ by their folder."""
    projects = page.once(all_projects)
    namesakes = Counter(project.name.casefold() for project in projects)
    return dict(
        (project.name, project.name)
        if namesakes[project.name.casefold()] == 1
        else (project.id, f"{project.name} ({(project.aliases or [project.id])[0].split(':', 1)[-1]})")
        for project in projects
    )


@router.get("/settings/projects")
def projects(page: SignedIn) -> Response:
    text, found = page.get("q").casefold(), zip(page.once(all_projects), choices(page), strict=True)
    shown = [(project, handle) for project, handle in found if text in project.name.casefold()]
    return page.render("projects/projects.html", projects=shown, choices=choices(page))


@router.post("/settings/projects")
def change(page: SignedIn) -> Response:
    page[ProjectService].change(
        page.scope, page.read(ProjectChange, keep=["tags"], paused=bool(page.get("paused")))
    )
    return page.done("/settings/projects", msg("Saved."))


@router.post("/settings/projects/merge")
def merge(page: SignedIn) -> Response:
    merged = page[ProjectService].merge(page.scope, page.read(ProjectMerge))
    return page.done("/settings/projects", page.t("Merged into {name}.", name=merged.name))


section = Section(__package__, router, settings=[Link("/settings/projects", msg("Projects"))])
