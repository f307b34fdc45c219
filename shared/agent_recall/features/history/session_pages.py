"""Reading one session."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from agent_recall.features.faces.page import Page, SignedIn
from agent_recall.features.faces.words import msg
from agent_recall.features.history.header import Header
from agent_recall.features.history.models import PageRequest
from agent_recall.features.history.portable import Count, Role
from agent_recall.features.history.service import HistoryService
from agent_recall.features.history.store import HistoryStore
from agent_recall.features.history.window import Window, Windows
from agent_recall.features.memories.sessions import SessionService
from agent_recall.features.models.service import ModelService
from agent_recall.features.runners.pages import devices, labels
from agent_recall.kernel.errors import NotFound
from agent_recall.kernel.schema import Listed, Schema
from agent_recall.kernel.transcripts import RECEIVERS

router = APIRouter()
_ROLES = {"user": msg("You"), "assistant": msg("Agent"), "tool": msg("Tool calls"), "system": msg("System")}


class _Place(Schema):
    """At most one of the positions. With none, a live session opens at its end and another at its start."""

    at: Count | None = None
    after: Count | None = None
    before: Count | None = None
    hide: Annotated[list[Role], Listed] = Field(default_factory=list)


def _stretch(page: Page, header: Header) -> dict[str, object]:
    place, session = page.read(_Place), page[HistoryService].present(page.scope, [header])[0]
    windows = Windows(page[HistoryStore], page.scope.user_id, header, place.hide)
    window: Window
    if place.at is not None:
        window = windows.around(place.at)
    elif place.before is not None or (place.after is None and session.is_active):
        window = windows.before(min(place.before or header.message_count, header.message_count))
    else:
        window = windows.after(place.after or 0)
    return {"session": session, "window": window, "wanted": place, "roles": _ROLES}


def _last_prompt(page: Page, header: Header) -> str | None:
    prompts = Windows(page[HistoryStore], page.scope.user_id, header, _ROLES.keys() - {"user"})
    return next((message.text for message in prompts.before(header.message_count, 1).messages), None)


@router.get("/history/{name}")
def session(name: str, page: SignedIn) -> Response:
    history, store, owner = page[HistoryService], page[HistoryStore], page.scope.user_id

    def read(header: Header) -> Response:
        shown = history.present(page.scope, [header])[0]
        kin = store.headers(owner, filter(None, [shown.parent_id, shown.continues_id]))
        has_timeline = False
        with suppress(NotFound):
            has_timeline = bool(page[SessionService].timeline(page.scope, header.native_id, limit=0))
        return page.render(
            "history/session.html",
            last_prompt=_last_prompt(page, header) if header.conflict else None,
            **_stretch(page, header),
            parent=kin.get(shown.parent_id or ""),
            earlier=kin.get(shown.continues_id or ""),
            subagents=store.children(owner, header.id),
            own_title=header.name,
            has_timeline=has_timeline,
            has_model=page[ModelService].is_configured(page.scope),
            devices=page.once(devices),
            labels=labels(page),
            receivers={target: page.formats.agent(target) for target in RECEIVERS},
        )

    return history.reading(page.scope, name, read)


@router.get("/history/{name}/messages")
def messages(name: str, page: SignedIn) -> Response:
    def read(header: Header) -> Response:
        if page.get("following") and page.read(_Place).after == header.message_count:
            return Response(status_code=204)
        return page.render("history/messages.html", **_stretch(page, header), is_addition=not page.get("at"))

    return page[HistoryService].reading(page.scope, name, read)


@router.get("/history/{name}/messages/{position}")
def whole_message(name: str, position: str, page: SignedIn) -> Response:
    request = page.read(PageRequest, cursor=position, limit=1)
    if not (found := page[HistoryService].messages(page.scope, name, request)).messages:
        raise NotFound("This session has no such message.")
    return page.render("history/whole.html", session=found.session, message=found.messages[0])


@router.get("/history/{name}/link")
def link_to(name: str, page: SignedIn) -> Response:
    """For the pages of other features: a link if the session is here, and else nothing."""
    return page.render(
        "history/link.html", found=list(page[HistoryStore].headers(page.scope.user_id, [name[:64]]))
    )
