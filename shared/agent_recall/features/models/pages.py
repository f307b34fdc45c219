from typing import get_args

from fastapi import APIRouter, Response

from agent_recall.features.faces.page import Page, SignedIn
from agent_recall.features.faces.parts import Card, Link, Section
from agent_recall.features.faces.words import msg
from agent_recall.features.models.models import Cap, ConfigChange, ConfigDraft
from agent_recall.features.models.service import ModelService
from agent_recall.ports.chat import Provider

router = APIRouter()
_HERE = "/settings/models"


@router.get(_HERE)
def models(page: SignedIn) -> Response:
    configs, usage = page[ModelService].all(page.scope), page[ModelService].usage(page.scope, 30, 1)
    providers = {name: name for name in get_args(Provider)}
    return page.render(
        "models/models.html", configs=configs, usage=usage, providers=providers, **_spending(page)
    )


@router.post(_HERE)
def add(page: SignedIn) -> Response:
    page[ModelService].add(page.scope, page.read(ConfigDraft))
    return page.done(_HERE, msg("Saved."))


@router.post(_HERE + "/cap")
def set_cap(page: SignedIn) -> Response:
    page[ModelService].set_cap(page.scope, page.read(Cap))
    return page.done(_HERE, msg("Saved."))


@router.post(_HERE + "/{config_id}/default")
def make_default(config_id: str, page: SignedIn) -> Response:
    page[ModelService].change(page.scope, config_id, ConfigChange(is_default=True))
    return page.done(_HERE, msg("Saved."))


@router.post(_HERE + "/{config_id}/test")
def test(config_id: str, page: SignedIn) -> Response:
    trial = page[ModelService].test(page.scope, config_id)
    return page.done(_HERE, page.t("It answered in {time} ms.", time=trial.latency_ms))


@router.post(_HERE + "/{config_id}/remove")
def remove(config_id: str, page: SignedIn) -> Response:
    page[ModelService].remove(page.scope, config_id)
    return page.done(_HERE, msg("Removed."))


def _spending(page: Page) -> dict[str, object]:
    return {"spending": page[ModelService].spending(page.scope)}


section = Section(
    __package__,
    router,
    settings=[Link(_HERE, msg("Models"))],
    cards=[Card("spend", msg("Spent on models today"), "models/spending.html", _spending)],
)
