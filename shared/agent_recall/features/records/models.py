from typing import Annotated

from pydantic import Field, StringConstraints

from agent_recall.features.memories.models import ImportResult, Strategy
from agent_recall.kernel.schema import Redacted, Schema


class SnapshotDraft(Schema):
    note: Annotated[str, StringConstraints(strip_whitespace=True, max_length=500), Redacted] | None = None


class Snapshot(Schema):
    id: str
    note: str | None
    memory_count: int
    created_at: str


class OneSnapshot(Schema):
    snapshot: Snapshot


class SnapshotList(Schema):
    snapshots: list[Snapshot]


class Restore(Schema):
    strategy: Strategy = "skip"
    cursor: Annotated[int, Field(ge=0)] = 0


class Restored(ImportResult):
    #: While there is one, send the request again with it as `cursor`.
    next: int | None = None
