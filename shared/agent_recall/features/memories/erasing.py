"""Forgetting, as the faces see it. It reaches into every feature, so `features/forgetting` does the work."""

from abc import ABC, abstractmethod
from typing import Literal

from pydantic import Field

from agent_recall.kernel.schema import Schema
from agent_recall.kernel.scope import Scope


class Removed(Schema):
    memories: int = 0
    #: Of those memories, the latest included.
    versions: int = 0
    observations: int = 0
    transcripts: int = 0
    log_entries: int = 0
    #: Memories that were distilled from it, and summaries that were written anew without it.
    derived: int = 0
    summaries: int = 0
    #: Texts that stay, with the words blanked.
    blanked: int = 0


class Receipt(Schema):
    """It holds ids and counts, and none of the words."""

    id: str
    kind: Literal["memory", "session", "project", "purge"]
    at: str
    removed: Removed = Field(default_factory=Removed)
    #: The sessions whose conversation still holds the words. Forgetting those, or a purge, removes them.
    said_in: list[str] = Field(default_factory=list)
    #: What holds the words and was not changed: a name that things are known by, or a snapshot.
    kept: list[str] = Field(default_factory=list)
    #: False while more requests are needed.
    is_complete: bool = True


class Eraser(ABC):
    @abstractmethod
    def memory(self, scope: Scope, memory_id: str) -> Receipt: ...

    @abstractmethod
    def session(self, scope: Scope, session_id: str) -> Receipt:
        """By the client's id, with its transcript."""

    @abstractmethod
    def transcript(self, scope: Scope, name: str) -> Receipt:
        """By any id that history knows it under, with what its hooks captured."""
