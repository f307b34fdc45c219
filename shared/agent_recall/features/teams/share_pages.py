"""What was offered to the caller and by them, the feed, and their own log."""

from functools import partial

from fastapi import APIRouter, Response

from agent_recall.features.faces.page import Page, SignedIn
from agent_recall.features.faces.words import msg
from agent_recall.features.memories.models import Paging
from agent_recall.features.teams.log_lines import page_of_log
from agent_recall.features.teams.shares import ShareService
from agent_recall.features.teams.showing import page_of, render

router = APIRouter()


def offered(page: Page) -> dict[str, object]:
    return {"pending": page[ShareService].incoming(page.scope, Paging())}


@router.get("/sharing")
def received(page: SignedIn) -> Response:
    accepted = partial(page[ShareService].incoming, page.scope, status="accepted")
    return render(page, "received", **page_of("accepted", page, accepted), **offered(page))


@router.get("/sharing/sent")
def sent(page: SignedIn) -> Response:
    return render(page, "sent", **page_of("shares", page, partial(page[ShareService].outgoing, page.scope)))


@router.get("/sharing/feed")
def feed(page: SignedIn) -> Response:
    return render(page, "feed", **page_of("memories", page, partial(page[ShareService].feed, page.scope)))


@router.get("/sharing/log")
def log(page: SignedIn) -> Response:
    return render(page, "own_log", **page_of_log(page))


@router.post("/sharing/accept")
def accept(page: SignedIn) -> Response:
    page[ShareService].accept(page.scope, page.get("id"))
    return page.done("/sharing", msg("Accepted. Your agents can now recall it."))


@router.post("/sharing/reject")
def reject(page: SignedIn) -> Response:
    page[ShareService].reject(page.scope, page.get("id"))
    return page.done("/sharing", msg("Rejected."))


@router.post("/sharing/withdraw")
def withdraw(page: SignedIn) -> Response:
    page[ShareService].withdraw(page.scope, page.get("id"))
    return page.done("/sharing/sent", msg("Withdrawn."))
