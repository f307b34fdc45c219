"""One piece of work. It holds ids and offsets and never text, so that forgetting need not reach it."""

from typing import Literal, NamedTuple

from pydantic import Field

from agent_recall.kernel.schema import Schema

#: Work that needs no model has a lane of its own, so that a slow model holds none of it up.
Lane = Literal["rules", "model"]
LANES: tuple[Lane, ...] = ("rules", "model")
Kind = Literal[
    "check",
    "undone",
    "summaries",
    "new",
    "rules",
    "history",
    "pages",
    "extract",
    "condense",
    "sharing",
    "erase",
    "finished",
    "skill",
]
#: Of a tool's output, so many characters are read: the rest is most of a session, and says the least.
TOOL_CHARACTERS = 800


class Span(NamedTuple):
    #: An observation's chain id, or a position in the transcript.
    turn: str
    start: int
    stop: int
    #: It was read before, and is shown so that what follows makes sense.
    is_background: bool = False


class Work(Schema):
    kind: Kind
    #: Orders work of one kind. Work of the same kind and name is done once. It may be a chain's or a
    #: project's id.
    name: str
    client: str | None = None
    session_id: str | None = None
    project_id: str | None = None
    #: Of observations.
    chains: list[str] = Field(default_factory=list)
    size: int = 0
    #: Of imported history: the session, and the positions of its messages.
    transcript: str | None = None
    start: int = 0
    stop: int = 0
    spans: list[Span] = Field(default_factory=list)
    #: For a walk over history: the projects, the earliest time, and how far it has come.
    project_ids: list[str] | None = None
    since: str = ""
    cursor: str = ""
    use_model: bool = True
    #: The digest of a page's topic.
    topic: str = ""

    opened_at: str = ""
    due: str = ""
    attempts: int = 0
    problem: str | None = None

    @property
    def lane(self) -> Lane:
        return "model" if self.kind in ("extract", "condense", "skill") else "rules"

    @property
    def rank(self) -> int:
        """What was just said comes before imported history, and pages after both.

        All that is `new` is looked at before any of it is distilled, to see what sessions have in common.
        """
        live = ["check", "undone", "summaries", "new", "rules", "extract", "history", "finished", "skill"]
        imported = {"new": 10, "rules": 11, "extract": 12}
        if self.kind in ("erase", "sharing"):
            return 0
        if self.transcript and self.kind in imported:
            return imported[self.kind]
        return live.index(self.kind) if self.kind in live else 20
