"""Gathers the console's pages for teams, sharing and administration."""

from fastapi import APIRouter

from agent_recall.features.faces.parts import Card, Link, Section
from agent_recall.features.faces.words import msg
from agent_recall.features.teams import access_pages, admin_pages, agent_pages, share_pages, team_pages

router = APIRouter()
for _pages in (team_pages, agent_pages, access_pages, share_pages, admin_pages):
    router.include_router(_pages.router)

_PEOPLE = "M9 4a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM3 20a6 6 0 0 1 12 0M16 4a3 3 0 0 1 0 6M18 15a6 6 0 0 1 3 5"
_ARROW = "M14 5l7 6.5-7 6.5v-4c-5 0-8 1.5-11 5 1-6 4-10 11-10z"
_SHIELD = "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6z"
section = Section(
    __package__,
    router,
    menu=[
        Link("/teams", msg("Teams"), _PEOPLE, "e"),
        Link("/sharing", msg("Sharing"), _ARROW, "s"),
        Link("/admin", msg("Admin"), _SHIELD, for_admins=True),
    ],
    cards=[Card("sharing", msg("Offered to you"), "teams/card.html", share_pages.offered)],
)
