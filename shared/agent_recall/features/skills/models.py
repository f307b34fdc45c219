from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from agent_recall.features.access.models import Access, Author, Visibility
from agent_recall.kernel.schema import AnyCase, Bytes, Id, Redacted, Schema
from agent_recall.kernel.skill_files import SkillFile

Source = Literal["folder", "archive", "git", "skills.sh", "session", "console", "restore"]
Number = Annotated[int, Field(ge=1, le=10**8 - 1)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)]


class File(Schema):
    #: From the top of the skill's folder, with `/` between its parts.
    path: Annotated[str, StringConstraints(max_length=1000)]
    #: In base64.
    content: Bytes
    executable: bool = False


class Provenance(Schema):
    source: Source = "folder"
    #: Such as a path, an address or a session's id. Only the skill's owner is told.
    origin: Annotated[Words, Redacted] | None = None


class Folder(Provenance):
    files: Annotated[list[File], Field(max_length=5000)]
    #: The skill's name, if its front matter has none.
    folder_name: Id | None = None

    def plain(self) -> list[SkillFile]:
        return [SkillFile(file.path, file.content, file.executable) for file in self.files]


class Entry(Schema):
    path: str
    size: int
    sha256: str
    executable: bool


class Version(Provenance):
    version: int
    description: str
    #: Of every path, content and run bit.
    hash: str
    created_at: str
    files: list[Entry]


class _Latest(Schema):
    id: str
    name: str
    description: str
    triggers: list[str]
    version: int
    hash: str
    file_count: int
    size: int
    #: Of its first version.
    source: Source
    created_at: str
    updated_at: str


class Head(_Latest):
    """A skill as it is stored."""

    owner_id: str
    access: Access = Field(default_factory=Access)
    #: The first version that others may read: the latest one when it was last opened to somebody new.
    since: int = 1


class Skill(_Latest):
    """As its latest version has it."""

    #: None for the caller's own.
    author: Author | None
    visibility: Visibility
    is_archived: bool
    use_count: int


class SkillQuery(Schema):
    #: Words of its name, description or triggers. With these the best match comes first, and not the name.
    q: Words = ""
    source: Annotated[Source, AnyCase] | None = None
    owner: Annotated[Literal["me", "others"], AnyCase] | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 20
    offset: Annotated[int, Field(ge=0, le=100_000)] = 0


class SkillList(Schema):
    skills: list[Skill]
    total: int
    #: The next page's offset.
    next: int | None


class AddedSkill(Schema):
    skill: Skill
    #: The latest version holds the same, so none was made.
    unchanged: bool


class OneSkill(Schema):
    skill: Skill
    #: The version that was asked for, or the latest, with its SKILL.md.
    shown: Version
    markdown: str
    #: Other skills of this name that the caller may read. A name means their own first.
    namesakes: list[Skill]


class VersionList(Schema):
    versions: list[Version]


class WhichVersion(Schema):
    version: Number


class Difference(Schema):
    path: str
    #: `mode`: only its run bit differs.
    change: Literal["added", "removed", "changed", "mode"]
    #: None if it is not text, or is too long to compare.
    diff: str | None


class Comparison(Schema):
    before: int
    after: int
    files: list[Difference]
