"""The field types of a memory, which requests of other features use too."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from agent_recall.kernel.schema import AnyCase, Name, Redacted, text
from agent_recall.kernel.secrets import is_blank

MAX_CONTENT = 100_000

Type = Annotated[
    Literal["fact", "preference", "pattern", "architecture", "bug", "workflow", "lesson"], AnyCase
]
Origin = Annotated[Literal["web", "agent", "hook", "import", "summary"], AnyCase]
Speaker = Literal["user", "agent", "tool", "import"]


def _storable(content: str) -> str:
    if len(content) > MAX_CONTENT:
        raise ValueError(f"has more than {MAX_CONTENT} characters once its secrets are replaced")
    if is_blank(content):
        raise ValueError("nothing is left once secrets and private text are removed")
    return content


def _distinct(tags: list[str]) -> list[str]:
    return list(dict.fromkeys(tags))


def _tag_list(value: object) -> object:
    if isinstance(value, str):
        return [tag for tag in value.replace("，", ",").split(",") if tag.strip()]
    return value or []


Content = Annotated[str, text(MAX_CONTENT), Redacted, AfterValidator(_storable)]
Tag = Annotated[str, text(48), Redacted]
Tags = Annotated[list[Tag], Field(max_length=16), AfterValidator(_distinct), BeforeValidator(_tag_list)]
ProjectName = Annotated[Name | None, Field(description="Name or id of the project.")]
