"""Gathers the console's pages for actions and the other state."""

from fastapi import APIRouter

from agent_recall.features.faces.parts import Card, Link, Section
from agent_recall.features.faces.words import msg
from agent_recall.features.state import action_pages, entry_pages

router = APIRouter()
for _pages in (action_pages, entry_pages):
    router.include_router(_pages.router)

_ICON = "M3 7l2 2 4-4M3 17l2 2 4-4M13 7h8M13 17h8"
section = Section(
    __package__,
    router,
    menu=[Link("/actions", msg("Actions"), _ICON, "a")],
    cards=[Card("actions", msg("Open actions"), "state/card.html", action_pages.unfinished, 3)],
)
