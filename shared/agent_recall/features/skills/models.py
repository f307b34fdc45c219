from base64 import b64decode, b64encode
from typing import Annotated

from pydantic import BeforeValidator, Field, PlainSerializer, StringConstraints

from agent_recall.kernel.schema import Id, Schema


def _decoded(value: object) -> object:
    try:
        return b64decode(value, validate=True) if isinstance(value, str) else value
    except ValueError:
        raise ValueError("should be base64") from None


class File(Schema):
    #: From the top of the skill's folder, with `/` between its parts.
    path: Annotated[str, StringConstraints(max_length=1000)]
    #: In base64.
    content: Annotated[
        bytes, BeforeValidator(_decoded), PlainSerializer(lambda data: b64encode(data).decode(), str)
    ]
    executable: bool = False


class Folder(Schema):
    files: Annotated[list[File], Field(max_length=5000)]
    #: The skill's name, if its front matter has none.
    folder_name: Id | None = None


class Entry(Schema):
    path: str
    size: int
    sha256: str
    executable: bool


class Version(Schema):
    version: int
    description: str
    #: Of every path, content and run bit.
    hash: str
    created_at: str
    files: list[Entry]


class Skill(Schema):
    """As its latest version has it."""

    id: str
    name: str
    description: str
    version: int
    hash: str
    file_count: int
    size: int
    created_at: str
    updated_at: str


class SkillList(Schema):
    skills: list[Skill]


class AddedSkill(Schema):
    skill: Skill
    #: The latest version holds the same, so none was made.
    unchanged: bool


class OneSkill(Schema):
    skill: Skill
    markdown: str


class VersionList(Schema):
    versions: list[Version]
