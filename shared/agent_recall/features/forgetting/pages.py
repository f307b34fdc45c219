"""Purging, and receipts."""

from fastapi import APIRouter, Response

from agent_recall.features.faces.page import SignedIn, checked
from agent_recall.features.faces.parts import Link, Section
from agent_recall.features.faces.words import msg
from agent_recall.features.forgetting.models import Purge
from agent_recall.features.forgetting.purge import Purger
from agent_recall.features.forgetting.receipts import Receipts

router = APIRouter()
_HERE = "/settings/forgetting"


@router.get(_HERE)
def forgetting(page: SignedIn) -> Response:
    return page.render("forgetting/forgetting.html", receipts=page[Receipts].latest(page.scope, 30))


@router.post(_HERE)
def purge(page: SignedIn) -> Response:
    """It counts first. The answer asks for the next part by itself, or for the user's word."""
    sent = {name: page.get(name) for name in ("csrf", "words", "kind", "confirmed", "cursor")}
    wanted = {"pattern" if sent["kind"] == "pattern" else "text": sent["words"]}
    request = checked(Purge, wanted | {"dry_run": not sent["confirmed"], "cursor": sent["cursor"]})
    outcome = page[Purger].purge(page.scope, request)
    if outcome.next or request.dry_run:
        return page.render("forgetting/purging.html", outcome=outcome, sent=sent)
    return page.go(f"/receipts/{outcome.receipt.id}")


@router.get("/receipts/{receipt_id}")
def receipt(receipt_id: str, page: SignedIn) -> Response:
    return page.render("forgetting/receipt.html", found=page[Receipts].verify(page.scope, receipt_id))


section = Section(__package__, router, settings=[Link(_HERE, msg("Forgetting"))])
