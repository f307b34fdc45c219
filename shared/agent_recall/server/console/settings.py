"""The console's own settings: theme, language and shortcuts."""

from fastapi import APIRouter, Response

from agent_recall.features.faces.page import SignedIn, checked
from agent_recall.features.faces.parts import Link, Section
from agent_recall.features.faces.words import msg
from agent_recall.features.preferences.models import Preferences
from agent_recall.features.preferences.service import PreferenceService
from agent_recall.server.console.shell import shell_of

router = APIRouter()


@router.get("/settings")
def appearance(page: SignedIn) -> Response:
    return page.render("console/appearance.html")


@router.post("/settings")
def change_appearance(page: SignedIn) -> Response:
    page[PreferenceService].change(page.scope, page.read(Preferences))
    return page.done("/settings", msg("Saved."))


@router.get("/settings/shortcuts")
def shortcuts(page: SignedIn) -> Response:
    return page.render("console/shortcuts.html")


@router.post("/settings/shortcuts")
def change_shortcuts(page: SignedIn) -> Response:
    entries = [] if page.get("reset") else shell_of(page).shortcuts
    change = checked(Preferences, {"shortcuts": {entry.name: page.get(entry.name) for entry in entries}})
    page[PreferenceService].change(page.scope, change)
    return page.done("/settings/shortcuts", msg("Saved."))


_ICON = "M4 7h9M17 7h3M4 17h3M11 17h9M15 5a2 2 0 1 0 0 4 2 2 0 0 0 0-4zM9 15a2 2 0 1 0 0 4 2 2 0 0 0 0-4z"
section = Section(
    __package__,
    router,
    menu=[Link("/settings", msg("Settings"), _ICON, ",")],
    settings=[Link("/settings", msg("Appearance")), Link("/settings/shortcuts", msg("Keyboard shortcuts"))],
)
