from typing import Annotated, Self

from pydantic import StringConstraints, model_validator

from agent_recall.features.memories.erasing import Receipt
from agent_recall.kernel.schema import Cursor, Id, Name, Schema, text

Words = Annotated[str, text(2000)]


class Target(Schema):
    memory_id: Id | None = None
    #: The client's id of a session.
    session_id: Name | None = None
    #: With all its memories, sessions and transcripts.
    project: Name | None = None
    cursor: Cursor = ""

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if [self.memory_id, self.session_id, self.project].count(None) != 2:
            raise ValueError("give one of memoryId, sessionId and project")
        return self


class Purge(Schema):
    """It is not redacted, since a secret is what people purge. It is never stored."""

    text: Words | None = None
    pattern: Annotated[str, StringConstraints(min_length=1, max_length=2000)] | None = None
    #: Only count.
    dry_run: bool = False
    cursor: Cursor = ""

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.text is None) == (self.pattern is None):
            raise ValueError("give either text or pattern")
        return self


class Outcome(Schema):
    receipt: Receipt
    #: While there is one, send the same request again with it as `cursor`.
    next: str | None = None


class Verification(Schema):
    """What the store and the index say now."""

    receipt: Receipt
    #: Items that still hold something of it, and removals that the index has yet to take.
    stored: int
    pending_index: int
    verified: bool


class ReceiptList(Schema):
    receipts: list[Receipt]
