"""The workbench: every feature's cards, in the user's order."""

from collections.abc import Iterator, Mapping
from typing import Literal

from fastapi import APIRouter, Response

from agent_recall.features.faces.page import Page, SignedIn
from agent_recall.features.faces.parts import Card, Link, Section
from agent_recall.features.faces.words import msg
from agent_recall.features.history.cards import PERIODS, period_of
from agent_recall.features.preferences.models import Preferences
from agent_recall.features.preferences.service import PreferenceService
from agent_recall.kernel.errors import AppError, NotFound
from agent_recall.kernel.schema import Schema
from agent_recall.server.console.shell import preferences, shell_of

router = APIRouter()


class Rearrangement(Schema):
    action: Literal["earlier", "later", "onto", "hide", "show", "reset"]
    card: str = ""
    #: The card that it was dropped onto.
    target: str = ""


def _layout(page: Page, chosen: Preferences) -> tuple[list[str], list[str]]:
    """The cards that are shown, and those that are hidden."""
    cards = shell_of(page).cards
    order = [name for name in dict.fromkeys([*chosen.card_order, *cards]) if name in cards]
    return [n for n in order if n not in chosen.hidden_cards], [n for n in order if n in chosen.hidden_cards]


def _loaded(page: Page, names: list[str]) -> Iterator[tuple[Card, Mapping[str, object]]]:
    for card in map(shell_of(page).cards.__getitem__, names):
        try:
            yield card, card.load(page)
        except AppError as error:  # One store that is away must not take the whole page with it.
            yield card, {"problem": str(error)}


def _render(page: Page, template: str, chosen: Preferences) -> Response:
    shown, hidden = _layout(page, chosen)
    values = {"period": period_of(page), "periods": PERIODS, "hidden": hidden}
    return page.render(template, cards=list(_loaded(page, shown)), **values)


@router.get("/dashboard")
def workbench(page: SignedIn) -> Response:
    return _render(page, "console/workbench.html", page.once(preferences))


@router.post("/dashboard/cards")
def rearrange(page: SignedIn) -> Response:
    change, (shown, hidden) = page.read(Rearrangement), _layout(page, page.once(preferences))
    if change.action == "reset":
        shown, hidden = [], []
    elif change.card not in shell_of(page).cards:
        raise NotFound("There is no such card.")
    else:
        place = shown.index(change.card) if change.card in shown else len(shown)
        places = {"earlier": max(place - 1, 0), "later": place + 1}
        place = shown.index(change.target) if change.target in shown else places.get(change.action, place)
        shown, hidden = ([name for name in names if name != change.card] for names in (shown, hidden))
        (hidden if change.action == "hide" else shown).insert(place, change.card)
    layout = Preferences(card_order=[*shown, *hidden], hidden_cards=hidden)
    chosen = page[PreferenceService].change(page.scope, layout)
    return _render(page, "console/cards.html", chosen) if page.is_partial else page.go("/dashboard")


_ICON = "M4 4h7v9H4zM13 4h7v5h-7zM13 11h7v9h-7zM4 15h7v5H4z"
section = Section(__package__, router, menu=[Link("/dashboard", msg("Workbench"), _ICON, "d")])
