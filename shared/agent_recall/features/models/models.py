import re
from typing import Annotated, Literal, Self, TypeGuard, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from agent_recall.kernel.addresses import is_link_local
from agent_recall.kernel.schema import AnyCase, Id, Redacted, Schema, text
from agent_recall.ports.chat import BEDROCK_URL, LocalAgent, Provider

AnyProvider = Literal[Provider, LocalAgent]


def is_api(provider: AnyProvider) -> TypeGuard[Provider]:
    return provider in get_args(Provider)


def _address(url: str) -> str | None:
    if not url:
        return None
    # No user, query or fragment: those hold secrets, which would be stored and shown in the clear.
    if not re.fullmatch(r"(?ai)https?://([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?(/[\w./~%:@+=-]*)?", url):
        raise ValueError("should be an address such as https://api.example.com/v1, with no user or query")
    parts = urlsplit(url)
    if parts.port == 0 or is_link_local(parts.hostname or ""):
        raise ValueError("may not be a link-local or metadata address, or port 0")
    return url.rstrip("/")


_Aliased = BeforeValidator(lambda name: "anthropic" if name == "claude" else name)
ProviderName = Annotated[AnyProvider, _Aliased, AnyCase]
ModelName = Annotated[str, text(256), Redacted]
BaseUrl = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500), AfterValidator(_address)]
ApiKey = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4096, pattern=r"^\s*[!-~]*\s*$")]


class ConfigChange(Schema):
    provider: ProviderName | None = None
    model: ModelName | None = None
    #: Empty, to have none.
    api_key: ApiKey | None = Field(None, repr=False)
    base_url: BaseUrl | None = None
    #: For a local agent: the id or name of the device that runs it.
    device: Id | None = None
    is_default: bool = False


class ConfigDraft(ConfigChange):
    provider: ProviderName
    model: ModelName

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not is_api(self.provider):
            if self.api_key or self.base_url:
                raise ValueError(f"{self.provider} uses its own sign-in. Give no API key and no base URL.")
            return self
        if self.device:
            raise ValueError(f"The server itself calls {self.provider}. Give no device.")
        if self.provider == "compatible" and not self.base_url:
            raise ValueError("A compatible provider needs a base URL.")
        if not self.api_key and self.provider not in ("compatible", "bedrock"):
            raise ValueError(f"{self.provider} needs an API key.")
        is_signed = self.provider == "bedrock" and not self.api_key
        if is_signed and self.base_url and not re.fullmatch(BEDROCK_URL, self.base_url):
            raise ValueError("With no API key, the base URL is https://bedrock-runtime.REGION.amazonaws.com.")
        return self


class Config(Schema):
    id: str
    provider: AnyProvider
    model: str
    base_url: str | None
    device: str | None = None
    device_name: str | None = None
    api_key_preview: str | None
    is_default: bool
    created_at: str


class StoredConfig(Config):
    sealed_key: str | None


class OneConfig(Schema):
    config: Config


class ConfigList(Schema):
    configs: list[Config]


class Trial(Schema):
    ok: bool = True
    reply: str
    latency_ms: int


class Call(Schema):
    capability: str
    provider: str
    model: str
    #: `{input, cacheRead, cacheWrite, output}`
    usage: dict[str, int]
    total_tokens: int
    #: Dollars. None when the model has no known price.
    cost: float | None
    created_at: str


class Tally(Schema):
    calls: int = 0
    tokens: int = 0
    cost: float = 0
    #: The calls that `cost` leaves out.
    unpriced_calls: int = 0

    def plus(self, other: "Tally") -> "Tally":
        return Tally(**{name: value + getattr(other, name) for name, value in self})


class Cap(Schema):
    """The most that a user's models may be asked for in a UTC day."""

    dollars: Annotated[float, Field(ge=0, le=1_000_000)] = 5
    #: This also holds models with no known price.
    tokens: Annotated[int, Field(ge=0, le=10**12)] = 2_000_000


class Spending(Schema):
    cap: Cap
    #: Today's, with the most that calls under way can come to.
    dollars: float
    tokens: int
    resets_at: str


class Usage(Schema):
    logs: list[Call]
    total_cost: float
    total_tokens: int
    unpriced_calls: int
    by_capability: dict[str, Tally]
