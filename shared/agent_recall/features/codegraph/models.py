from typing import Annotated, Literal

from pydantic import Field, StringConstraints, model_validator

from agent_recall.features.knowledge.models import MOST_SKIPPED, Skipped
from agent_recall.features.memories.fields import ProjectName
from agent_recall.kernel.code_shards import MOST_SHARDS, Part
from agent_recall.kernel.schema import Bytes, Id, Redacted, Schema, text

ShardId = Annotated[str, StringConstraints(pattern=r"^[a-z][0-9a-f]{31}$")]
Typed = Annotated[str, text(1000)]
Folder = Annotated[str, Field(max_length=1000)]
Diff = Annotated[str, Field(max_length=1_900_000)]
Limit = Annotated[int, Field(ge=1, le=1000)]
Depth = Annotated[int, Field(ge=1, le=20)]
Count = Annotated[int, Field(ge=0, le=10**10)]
Line = Annotated[int, Field(ge=1, le=10**9)]


class Shards(Schema):
    #: Each is JSON, packed with zstd.
    shards: Annotated[dict[ShardId, Bytes], Field(min_length=1, max_length=4 * MOST_SHARDS)]


class Upload(Schema):
    upload: str


class Counts(Schema):
    files: Count = 0
    lines: Count = 0
    symbols: Count = 0
    calls: Count = 0


class Version(Schema):
    format: int
    shards: dict[Part, Annotated[list[ShardId], Field(min_length=1, max_length=MOST_SHARDS)]]
    #: Those that hold the shards which the current version lacks.
    uploads: Annotated[list[Id], Field(max_length=2000)] = Field(default_factory=list)
    counts: Counts = Field(default_factory=Counts)
    skipped: Annotated[list[Skipped], Field(max_length=MOST_SKIPPED)] = Field(default_factory=list)
    #: The folder's name, and its path from the top of its repository.
    root: Annotated[Folder, Redacted] = ""
    prefix: Annotated[Folder, Redacted] = ""


class Missing(Schema):
    #: With none, the version is now the current one.
    missing: list[str]


class Question(Schema):
    #: Its id or its name. Default: the project's graphs, or with none there, all.
    graph: Id | None = None
    project: ProjectName = None
    limit: Limit = 200


class Search(Question):
    query: Typed
    kind: Id | None = None
    limit: Limit = 20


class OfSymbol(Question):
    symbol: Typed


class OfSource(OfSymbol):
    """`symbol` may be a file's path too."""

    from_line: Line | None = None
    limit: Limit = 5


class OfFile(Question):
    path: Typed
    limit: Limit = 1000


class OfFolder(Question):
    path: Folder = ""
    pattern: Annotated[str, text(200)] | None = None
    offset: Count = 0


class OfChange(Question):
    symbol: Typed | None = None
    diff: Diff | None = None
    depth: Depth = 10

    @model_validator(mode="after")
    def _has_one(self) -> "OfChange":
        if (self.symbol is None) == (self.diff is None):
            raise ValueError("Give either a symbol or a diff.")
        return self


class Spot(Schema):
    symbol: str
    path: str
    line: int
    #: The graph's id.
    graph: str


class Definition(Spot):
    kind: str
    first_line: int
    last_line: int
    signature: str = ""
    is_test: bool = False


class Excerpt(Definition):
    language: str
    source: str
    #: The lines that `source` holds. It ends before `last_line` if that is too far.
    from_line: int
    to_line: int


class Relation(Spot):
    """A caller with the line of its call, or a callee with the line of its definition."""

    #: The match that it calls, or that calls it, as `path:name`.
    of: str
    relation: Literal["calls", "inherits", "overrides", "imports"]
    is_guess: bool
    call_line: int


class Affected(Relation):
    #: From it to what changed, each as `path:name`.
    via: list[str]
    is_test: bool


class File(Schema):
    path: str
    graph: str
    language: str
    lines: int
    symbols: int


class MemoryLead(Schema):
    id: str
    content: str
    path: str


class SessionLead(Schema):
    #: None for one that hooks captured and that history does not hold.
    id: str | None
    native_id: str
    title: str
    at: str
    path: str


class Answer(Schema):
    #: How many results there are, beyond the limit too.
    total: int = 0
    #: What the symbol, or the diff, was taken to mean.
    matches: list[Definition] = Field(default_factory=list)
    suggestions: list[str] = Field(default_factory=list)
    notice: str | None = None
    #: By id, the names of the graphs that it comes from.
    graphs: dict[str, str] = Field(default_factory=dict)
    #: One graph was asked, and its paths count from the top of its repository.
    is_whole: bool = True


class Definitions(Answer):
    results: list[Definition]


class Excerpts(Answer):
    results: list[Excerpt]


class Relations(Answer):
    results: list[Relation]


class Files(Answer):
    results: list[File]


class Impact(Answer):
    results: list[Affected]
    tests: list[Affected] = Field(default_factory=list)
    memories: list[MemoryLead] = Field(default_factory=list)
    sessions: list[SessionLead] = Field(default_factory=list)
