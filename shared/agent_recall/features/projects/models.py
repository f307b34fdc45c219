from typing import Annotated

from pydantic import Field

from agent_recall.kernel.schema import Id, Listed, Name, Redacted, Schema, text

Alias = Annotated[str, text(4500), Redacted]
ProjectTags = Annotated[list[Annotated[str, text(48), Redacted]], Field(max_length=16), Listed]


class PortableProject(Schema):
    """What an export carries of a project."""

    id: Id
    name: Name
    #: `remote:HOST/PATH`, `path:DEVICE:FOLDER` and `folder:ID`. With none, it is known by its name alone.
    aliases: Annotated[list[Alias], Field(max_length=40)] = Field(default_factory=list)
    tags: ProjectTags = Field(default_factory=list)


class Project(PortableProject):
    created_at: str
    #: Projects that were merged into this one. Their memories keep the old id, so a merge moves nothing.
    merged_ids: list[str] = Field(default_factory=list)
    paused_at: str | None = None
    resumed_at: str | None = None

    @property
    def ids(self) -> list[str]:
        return [self.id, *self.merged_ids]

    @property
    def folder(self) -> str | None:
        """The id of the chosen folder that it is."""
        return next(
            (alias.removeprefix("folder:") for alias in self.aliases if alias.startswith("folder:")), None
        )

    @property
    def isolated(self) -> bool:
        return self.folder is not None

    @property
    def paused(self) -> bool:
        return self.paused_at is not None and self.resumed_at is None

    def was_paused(self, at: str) -> bool:
        return self.paused or (self.paused_at or "~") <= at < (self.resumed_at or "")


class OneProject(Schema):
    project: Project


class ProjectList(Schema):
    projects: list[Project]


class ProjectChange(Schema):
    #: The project's name or id.
    project: Name
    name: Name | None = None
    paused: bool | None = None
    tags: ProjectTags | None = None


class ProjectMerge(Schema):
    project: Name
    into: Name


class ProjectNames(Schema):
    projects: list[str]
