"""The field types of a memory, which requests of other features use too."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from agent_recall.kernel.schema import AnyCase, Name, Redacted, Stamp, text
from agent_recall.kernel.secrets import is_blank

MAX_CONTENT = 100_000
MAX_QUOTE, MAX_SOURCES = 600, 6

Type = Annotated[
    Literal[
        "fact", "preference", "constraint", "decision", "event",
        "pattern", "architecture", "bug", "workflow", "lesson",
    ],
    AnyCase,
]  # fmt: skip
Origin = Annotated[Literal["web", "agent", "hook", "import", "summary", "distilled"], AnyCase]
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


def _to_its_end(value: object) -> object:
    is_day = isinstance(value, str) and re.fullmatch(r"\s*\d{4}-\d\d-\d\d\s*", value)
    return f"{str(value).strip()}T23:59:59.999999Z" if is_day else value


AsOf = Annotated[Stamp | None, BeforeValidator(_to_its_end), Field(description="What held on a date.")]
Content = Annotated[str, text(MAX_CONTENT), Redacted, AfterValidator(_storable)]
Tag = Annotated[str, text(48), Redacted]
Tags = Annotated[list[Tag], Field(max_length=16), AfterValidator(_distinct), BeforeValidator(_tag_list)]
ProjectName = Annotated[Name | None, Field(description="Name or id of the project.")]
