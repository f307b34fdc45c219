from typing import Annotated

from fastapi import APIRouter

from agent_recall.features.capture.service import CaptureService
from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.memories.models import OneMemory
from agent_recall.features.records.models import OneSnapshot, Restore, Restored, SnapshotDraft, SnapshotList
from agent_recall.features.records.snapshots import Snapshots

router = APIRouter(tags=["records"])
Kept = Annotated[Snapshots, provide(Snapshots)]


@router.post("/api/sessions/{session_id:path}/crystallize")
def crystallize(
    session_id: str, scope: CallerScope, capture: Annotated[CaptureService, provide(CaptureService)]
) -> OneMemory:
    return OneMemory(memory=capture.crystallise(scope, session_id))


@router.get("/api/snapshots")
def list_snapshots(scope: CallerScope, snapshots: Kept) -> SnapshotList:
    return SnapshotList(snapshots=snapshots.all(scope))


@router.post("/api/snapshots", status_code=201)
def create_snapshot(scope: CallerScope, snapshots: Kept, draft: SnapshotDraft | None = None) -> OneSnapshot:
    return OneSnapshot(snapshot=snapshots.create(scope, draft or SnapshotDraft()))


@router.post("/api/snapshots/{snapshot_id}/restore")
def restore_snapshot(
    snapshot_id: str, scope: CallerScope, snapshots: Kept, request: Restore | None = None
) -> Restored:
    """An import of the snapshot, so later memories stay."""
    return snapshots.restore(scope, snapshot_id, request or Restore())


@router.delete("/api/snapshots/{snapshot_id}", status_code=204)
def delete_snapshot(snapshot_id: str, scope: CallerScope, snapshots: Kept) -> None:
    snapshots.delete(scope, snapshot_id)
