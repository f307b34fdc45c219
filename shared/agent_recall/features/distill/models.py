from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from agent_recall.features.memories.fields import ProjectName
from agent_recall.features.memories.models import Memory
from agent_recall.features.models.models import Spending
from agent_recall.kernel.schema import AnyCase, Redacted, Schema, Stamp

Prompt = Annotated[str, StringConstraints(strip_whitespace=True, max_length=8000), Redacted]


class Settings(Schema):
    #: Off, conversations are captured and summarised, and nothing is distilled from them.
    enabled: bool = True
    #: Off, or with no model, the rules alone distil.
    use_model: bool = True
    #: Whether the model also drafts skills from sessions that finish.
    draft_skills: bool = True
    #: Each replaces our guidance to the model. Empty for ours.
    extract_prompt: Prompt = ""
    scenario_prompt: Prompt = ""
    persona_prompt: Prompt = ""
    #: How much of a conversation one call reads, how long its answer may be, and how long it may take.
    piece_characters: Annotated[int, Field(ge=1000, le=100_000)] = 12_000
    answer_tokens: Annotated[int, Field(ge=100, le=32_000)] = 4000
    seconds: Annotated[float, Field(ge=0.1, le=200)] = 120


class SettingsReply(Settings):
    default_prompts: dict[str, str]


class Hold(Schema):
    """Why no model is asked just now."""

    cause: Literal["cap", "rate_limit", "unavailable", "configuration"]
    message: str
    until: str
    #: How long it waits this time.
    seconds: float = Field(default=0, exclude=True)


class Failure(Schema):
    kind: str
    session_id: str | None
    client: str | None
    project_id: str | None
    attempts: int
    problem: str | None


class Progress(Schema):
    #: Sessions whose latest turns wait for a trigger, and work that waits for its turn. Each counts to 1,000.
    gathering: int
    waiting: int
    failed: int
    hold: Hold | None


class Status(Progress):
    #: The model that distils, if any.
    model: str | None
    captured: int
    distilled: int
    to_review: int
    failures: list[Failure]
    spending: Spending


class Counts(Schema):
    project_id: str
    project: str
    #: The id of its folder, if it is a chosen one.
    folder: str | None
    #: Events, and memories.
    captured: int
    distilled: int


class CountList(Schema):
    projects: list[Counts]


class Backfill(Schema):
    project: ProjectName = None
    #: Only sessions that were active since.
    since: Stamp | None = None
    use_model: bool = True


class Estimate(Schema):
    """Of what has not been distilled yet. With no model it costs nothing."""

    sessions: int
    messages: int
    model: str | None
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    #: None when the model has no known price.
    dollars: float | None = 0
    #: At the present cap. None if that allows no call.
    days: int | None = 1


class Case(Schema):
    reason: Literal["tool_output", "agent_instruction", "contradiction"]
    #: Of a contradiction the later, and the earlier.
    memory: Memory
    rival: Memory | None = None


class Inbox(Schema):
    cases: list[Case]


class Ruling(Schema):
    """`keep` supersedes the memory's rival.

    `restore` undoes a supersession, and `confirm` a warning from git.
    """

    action: Annotated[Literal["approve", "reject", "keep", "keep-both", "restore", "confirm"], AnyCase]
