"""What the pages of actions and of the other state share: their tabs, and the shelf that they are about."""

from fastapi import Response

from agent_recall.features.faces.page import Page, link
from agent_recall.features.faces.words import msg
from agent_recall.features.projects.pages import all_projects, choices
from agent_recall.features.state.store import Shelf, StateStore
from agent_recall.kernel.errors import NotFound

#: By namespace.
TABS = {
    "leases": msg("Leases"),
    "signals": msg("Signals"),
    "sentinels": msg("Sentinels"),
    "slots": msg("Slots"),
    "checkpoints": msg("Checkpoints"),
    "profile": msg("Profile"),
    "routines": msg("Routines"),
}


def shelves(page: Page) -> dict[str | None, Shelf]:
    return page[StateStore].shelves(page.scope)


def shelf(page: Page) -> Shelf:
    if (found := page.once(shelves).get(page.get("folder") or None)) is None:
        raise NotFound(msg("You have no chosen folder of this name."))
    return found


def address(page: Page, path: str, /, **query: object) -> str:
    return link(path, **query, folder=page.get("folder"))


def render(page: Page, template: str, tab: str, /, **values: object) -> Response:
    labels, folder = choices(page), page.get("folder")
    # The agents of a chosen folder would never see what is filed under it on the common shelf.
    usual = {
        name: label
        for (name, label), project in zip(labels.items(), page.once(all_projects), strict=True)
        if not project.isolated
    }
    return page.render(
        template,
        tab=tab,
        tabs=TABS,
        folder=folder,
        folders={name: labels.get(name, name) for name in page.once(shelves) if name},
        projects={} if folder else usual,
        **values,
    )
