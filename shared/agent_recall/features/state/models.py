import json
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints

from agent_recall.features.memories.fields import ProjectName
from agent_recall.features.memories.models import Memory
from agent_recall.kernel.schema import AnyCase, Cursor, Id, Listed, Name, Redacted, Schema, text
from agent_recall.kernel.scrubbing import scrub_json

MAX_VALUE_BYTES, _DEPTH, MOST_STEPS = 100_000, 32, 50
TOO_LARGE = f"A value takes at most {MAX_VALUE_BYTES // 1000} KB as JSON."


def size_of(value: Any) -> int:
    return len(json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode())


def _storable(value: Any) -> Any:
    level = [value]
    for _ in range(_DEPTH):
        holders = (inner for inner in level if isinstance(inner, dict | list))
        level = [part for one in holders for part in (one.values() if isinstance(one, dict) else one)]
    if level:
        raise ValueError(f"is nested more than {_DEPTH} deep")
    try:
        size = size_of(value)
    except ValueError:
        raise ValueError("holds a number or a character that JSON cannot carry") from None
    if size > MAX_VALUE_BYTES:
        raise ValueError(TOO_LARGE)
    return scrub_json(value)


def _key(name: str) -> str:
    if not re.fullmatch(r"[\w.:-]+", name, re.ASCII):
        raise ValueError("should have only the letters a to z, digits and _ . : - and hold no secret")
    return name


Value = Annotated[Any, AfterValidator(_storable)]
Namespace = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{1,31}$")]
KeyName = Annotated[Name, AfterValidator(_key), Field(description="Letters, digits and _ . : -")]
Seconds = Annotated[int, Field(ge=1, le=31_536_000)]
Title = Annotated[str, text(300), Redacted]
Detail = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4000), Redacted]
Status = Annotated[Literal["open", "done", "blocked"], AnyCase]
Priority = Annotated[int, Field(ge=0, le=10, description="Higher comes first.")]
Needs = Annotated[
    list[Annotated[str, text(140)]],
    Field(max_length=MOST_STEPS, description="Ids of actions, or sentinel:NAME."),
    Listed,
]


class Entry(Schema):
    namespace: str
    key: str
    value: Any
    expires_at: str | None = None
    created_at: str
    updated_at: str


class OneEntry(Schema):
    entry: Entry | None


class EntryList(Schema):
    entries: list[Entry]
    next: str | None = None


class EntryPaging(Schema):
    limit: Annotated[int, Field(ge=1, le=500)] = 100
    cursor: Cursor = ""


class Appended(Schema):
    value: Value
    ttl_seconds: Seconds | None = None


class EntryDraft(Appended):
    if_absent: bool = False


class Named(Schema):
    name: KeyName


class ActionDraft(Schema):
    title: Title
    detail: Detail | None = None
    depends_on: Needs = Field(default_factory=list)
    priority: Priority = 5
    project: ProjectName = None


class ActionChange(Schema):
    """What is left out stays."""

    status: Status | None = None
    title: Title | None = None
    detail: Detail | None = None
    depends_on: Needs | None = None
    priority: Priority | None = None


class StoredAction(Schema):
    title: str
    detail: str | None = None
    status: Status = "open"
    depends_on: list[str] = Field(default_factory=list)
    priority: int = 5
    project_id: str | None = None
    #: The routine that started it.
    routine: str | None = None


class Action(StoredAction):
    id: str
    project: str | None
    #: Those of `dependsOn` that are not done or have not fired.
    waiting_for: list[str]
    #: Who has the lease `action:ID`.
    held_by: str | None
    created_at: str
    updated_at: str

    @property
    def is_ready(self) -> bool:
        return self.status == "open" and not self.waiting_for and self.held_by is None


class ActionList(Schema):
    actions: list[Action]


class Frontier(ActionList):
    memories: list[Memory]


class LeaseName(Named):
    team: Annotated[Id | None, Field(description="Share it with a team. A team's agent always does.")] = None


class LeaseRequest(LeaseName):
    ttl_seconds: Seconds
    holder: Annotated[Name | None, Field(description="Your name, which others see.")] = None
    lease_id: Annotated[Id | None, Field(description="To renew a lease that you have.")] = None


class LeaseReturn(LeaseName):
    lease_id: Id


class Acquired(Schema):
    acquired: Literal[True] = True
    entry: Entry
    lease_id: str


class Taken(Schema):
    acquired: Literal[False] = False
    holder: Entry


class Released(Named):
    released: bool


class Step(Schema):
    title: Title
    detail: Detail | None = None
    after: Annotated[
        list[Annotated[int, Field(ge=1)]] | None,
        Field(max_length=MOST_STEPS, description="Numbers of earlier steps. Default: the one before."),
    ] = None


Steps = Annotated[list[Title | Step], Field(min_length=1, max_length=MOST_STEPS)]


class Run(Named, ActionList):
    steps: list[Any]


class NoSteps(Named):
    value: Any
    notice: str = "This routine has no `steps`, so nothing was started."
