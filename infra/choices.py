"""What a user chooses with `-c name=value`."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from agent_recall.kernel.schema import AnyCase, Schema, describe

TITAN = "amazon.titan-embed-text-v2:0"


class Choices(Schema):
    name: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9-]{2,23}$")] = "AgentRecall"
    search: Annotated[Literal["opensearch", "s3vectors"], AnyCase] = "opensearch"
    gather_minutes: Annotated[int, Field(ge=0, le=1440)] = 60
    embedder: Annotated[str, Field(pattern=r"^(bedrock|off|https://[^@\s]+)$")] = "bedrock"
    embedder_model: str | None = None
    #: The secret's name. Its value must never reach the template.
    embedder_secret: Annotated[str, Field(pattern=r"^[A-Za-z0-9_/+=.@-]+$")] | None = None
    dimensions: Annotated[int, Field(ge=1, le=4096)] | None = None
    architecture: Literal["arm64", "x86_64"] = "arm64"
    public_url: Annotated[str, Field(pattern=r"^https://[^/@\s]+/?$")] | None = None
    signup: bool = False
    skills_url: Annotated[str, Field(pattern=r"^(off|https://[^@?\s]+)$")] | None = None
    #: The ARN of the Lambda Web Adapter's layer, for a region that lacks the usual one.
    web_adapter: (
        Annotated[str, Field(pattern=r"^arn:[\w-]+:lambda:[\w-]+:\d{12}:layer:[\w-]+:\d+$")] | None
    ) = None
    email: Annotated[str, Field(pattern=r"^[^@\s]+@[^@\s]+$")] | None = None
    #: Dollars a month.
    budget: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    #: What an earlier deployment left behind.
    table: str | None = None
    bucket: str | None = None
    key_secret: (
        Annotated[str, Field(pattern=r"^arn:[\w-]+:secretsmanager:[\w-]+:\d{12}:secret:[\w/+=.@-]+-\w{6}$")]
        | None
    ) = None

    @classmethod
    def of(cls, context: Mapping[str, object]) -> "Choices":
        """CDK's own settings stand in the context too, so only a near miss counts as a mistake."""
        names = list(map(to_camel, cls.model_fields))
        for name in context.keys() - names:
            for meant in get_close_matches(name.lower(), names, 1, 0.7):
                raise SystemExit(f"There is no option -c {name}. Did you mean {meant}?")
        given = {name: context.get(name) for name in names}
        try:
            return cls.model_validate({name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            raise SystemExit(f"A -c option is wrong. {describe(error.errors())}. See docs/aws.md.") from None

    @property
    def width(self) -> int:
        return self.dimensions or (512 if self.embedder in ("bedrock", "off") else 1536)

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.embedder.startswith("https:") != bool(self.embedder_model):
            raise ValueError("embedderModel goes with a URL as embedder, and a URL needs one")
        if self.embedder == "bedrock" and self.width not in (256, 512, 1024):
            raise ValueError("Bedrock's model gives 256, 512 or 1024 dimensions")
        if self.budget and not self.email:
            raise ValueError("budget needs an email to alert")
        if bool(self.table) != bool(self.bucket):
            raise ValueError("give table and bucket together")
        return self
