"""The settings that a server has wherever it runs."""

from typing import Annotated, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from agent_recall.kernel.errors import Invalid

PREFIX = "AGENT_RECALL_"


class Options(BaseModel, defer_build=True):
    #: Whether it runs in AWS.
    is_deployed: ClassVar[bool] = False

    public_url: str | None = None
    signup: bool = False
    idle_seconds: Annotated[float, Field(gt=0, le=86_400)] = 300
    #: `off`, the base URL of an OpenAI-compatible service, or what the back end itself offers.
    embedder: str
    embedder_model: str | None = None
    #: Where the proxy sends requests.
    upstream_anthropic: str = "https://api.anthropic.com"
    upstream_openai: str = "https://api.openai.com"
    #: How long a request waits there for memory.
    proxy_seconds: Annotated[float, Field(gt=0, le=60)] = 2
    #: The directory of public skills, or `off`.
    skills_url: str = "https://skills.sh"

    @property
    def embedder_is_url(self) -> bool:
        return self.embedder.startswith(("http://", "https://"))

    @field_validator("public_url")
    @classmethod
    def _origin_only(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url.strip().lower())
        if (
            parts.scheme not in ("http", "https")
            or not parts.hostname
            or parts.path.strip("/")
            or parts.username
        ):
            raise ValueError("should be a root address, such as https://recall.example.com")
        return f"{parts.scheme}://{parts.netloc}".removesuffix(":443" if parts.scheme == "https" else ":80")

    @field_validator("upstream_anthropic", "upstream_openai")
    @classmethod
    def _root(cls, url: str) -> str:
        parts = urlsplit(url := url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
            raise ValueError("should be an address such as https://api.example.com, with no user or query")
        return url.rstrip("/").removesuffix("/v1")

    @field_validator("skills_url")
    @classmethod
    def _root_or_off(cls, url: str) -> str:
        return "off" if url.strip().lower() == "off" else cls._root(url)

    @model_validator(mode="after")
    def _names_its_model(self) -> Self:
        if self.embedder_is_url and not self.embedder_model:
            raise ValueError(
                "With a URL as AGENT_RECALL_EMBEDDER, name its model in AGENT_RECALL_EMBEDDER_MODEL."
            )
        return self


def by_variable(error: ValidationError) -> Invalid:
    problems = (
        "".join(f"{PREFIX}{str(name).upper()}: " for name in problem["loc"])
        + problem["msg"].removeprefix("Value error, ")
        for problem in error.errors()
    )
    return Invalid("; ".join(problems))
