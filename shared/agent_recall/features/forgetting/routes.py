from typing import Annotated

from fastapi import APIRouter, Query

from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.forgetting.models import Outcome, Purge, ReceiptList, Target, Verification
from agent_recall.features.forgetting.purge import Purger
from agent_recall.features.forgetting.receipts import Receipts
from agent_recall.features.forgetting.service import Forgetter

router = APIRouter(tags=["forgetting"])
AllReceipts = Annotated[Receipts, provide(Receipts)]


@router.post("/api/forget")
def forget(
    target: Target, scope: CallerScope, forgetter: Annotated[Forgetter, provide(Forgetter)]
) -> Outcome:
    """Forget a memory, a session or a whole project, with all that was derived from it."""
    return forgetter.forget(scope, target)


@router.post("/api/purge")
def purge(request: Purge, scope: CallerScope, purger: Annotated[Purger, provide(Purger)]) -> Outcome:
    """Blank a text or an RE2 pattern in all your memories, conversations, transcripts and logs."""
    return purger.purge(scope, request)


@router.get("/api/receipts")
def list_receipts(
    scope: CallerScope, receipts: AllReceipts, limit: Annotated[int, Query(ge=1, le=500)] = 50
) -> ReceiptList:
    return ReceiptList(receipts=receipts.latest(scope, limit))


@router.get("/api/receipts/{receipt_id}")
def verify_receipt(receipt_id: str, scope: CallerScope, receipts: AllReceipts) -> Verification:
    """Look again for what it names."""
    return receipts.verify(scope, receipt_id)
