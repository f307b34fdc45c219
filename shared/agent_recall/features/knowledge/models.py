from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from agent_recall.features.access.models import Access, Author, Visibility
from agent_recall.features.memories.fields import ProjectName
from agent_recall.features.memories.sharing import Place
from agent_recall.kernel.schema import Id, Name, Redacted, Schema, text

Kind = Literal["wiki", "code-graph"]
Status = Literal["queued", "building", "ready", "failed"]
Sentence = Annotated[str, text(10_000), Redacted, AfterValidator(lambda words: words[:500])]
MOST_SKIPPED = 50_000


class Origin(Schema):
    """What it was last built from."""

    #: A folder, or a git URL.
    source: Annotated[str, text(4096), Redacted]
    ref: Name | None = None
    device: Id | None = None


class Wanted(Schema):
    kind: Kind
    name: Name
    project: ProjectName = None
    origin: Origin | None = None


class Progress(Schema):
    text: Sentence
    done: Annotated[int, Field(ge=0)] = 0
    total: Annotated[int, Field(ge=0)] = 0


class Failure(Schema):
    reason: Sentence


class Skipped(Schema):
    path: Annotated[str, Field(max_length=4096), Redacted]
    cause: Sentence


class _Facts(Schema):
    id: str
    kind: Kind
    name: str
    #: What it holds, in a sentence.
    description: str = ""
    #: Of the latest build. An earlier one can be read meanwhile, and after a failure.
    status: Status = "queued"
    progress: Progress | None = None
    reason: str | None = None
    #: 0 until it has first been built.
    version: int = 0
    counts: dict[str, int] = Field(default_factory=dict)
    skipped_count: int = 0
    #: Only its owner is told.
    origin: Origin | None = None
    created_at: str
    updated_at: str


class Head(_Facts):
    owner_id: str
    access: Access = Field(default_factory=Access)
    project_id: str | None = None
    place: Place = Field(default_factory=Place)
    #: The key that keeps its name unique.
    claim: str
    #: Where its kind finds the current version's content.
    content: dict[str, str] = Field(default_factory=dict)
    #: The runner's job that is to build it.
    job_id: str | None = None
    #: When the build last gave a sign of life.
    heard_at: str

    @property
    def partition(self) -> str:
        """All of its kind's items go here, and all blobs below `folder`, so that they are removed with it."""
        return f"CONTENT#{self.id}"

    @property
    def folder(self) -> str:
        return f"knowledge/{self.owner_id}/{self.id}"


class Knowledge(_Facts):
    project: str | None
    #: None for the caller's own.
    author: Author | None
    visibility: Visibility
    is_archived: bool
    use_count: int


class OneKnowledge(Schema):
    knowledge: Knowledge


class KnowledgeList(Schema):
    knowledge: list[Knowledge]


class SkippedList(Schema):
    skipped: list[Skipped]
