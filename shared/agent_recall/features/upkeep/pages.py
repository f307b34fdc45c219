"""Gathers the console's pages for governance."""

from fastapi import APIRouter

from agent_recall.features.faces.parts import Link, Section
from agent_recall.features.faces.words import msg
from agent_recall.features.upkeep import care_pages, deleting_pages, snapshot_pages

router = APIRouter()
for _pages in (care_pages, deleting_pages, snapshot_pages):
    router.include_router(_pages.router)

section = Section(__package__, router, settings=[Link("/settings/governance", msg("Governance"))])
