from typing import Annotated

from pydantic import Field, StringConstraints

from agent_recall.kernel.schema import Bytes, Name, Schema, Stamp

#: A git remote or a name, by which devices know the same project. Empty for a client's global files.
Project = Annotated[str, StringConstraints(max_length=1024)]


class Text(Schema):
    project: Project = ""
    #: Such as `codex/AGENTS.md`. Each device knows for itself where that is.
    name: Annotated[str, StringConstraints(max_length=1000)]
    #: In base64.
    content: Bytes
    device: Name | None = None


class Upload(Text):
    #: The hash that the server must still have: none for a new file, `removed` for one that was removed.
    base: Annotated[str, StringConstraints(max_length=64)] | None = None


class Version(Schema):
    version: int
    hash: str
    size: int
    device: str | None
    created_at: Stamp


class RuleFile(Version):
    """With its latest version."""

    id: str
    project: str
    name: str


class Listing(Schema):
    #: Changes with every write.
    revision: str
    #: Null if the caller knows this revision.
    files: list[RuleFile] | None = None
    #: The ids of removed files, which no device sends again unasked.
    removed: list[str] = Field(default_factory=list)


class OneFile(Schema):
    file: RuleFile


class Opened(OneFile):
    #: Newest first.
    versions: list[Version]
    #: That of `content`.
    version: int
    content: Bytes


class Restoring(Schema):
    version: int
