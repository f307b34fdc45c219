import ipaddress
import re
import shlex
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from agent_recall.kernel.addresses import is_link_local
from agent_recall.kernel.redaction import redact
from agent_recall.kernel.schema import Id, Listed, Name, Schema, text
from agent_recall.kernel.secrets import MARK
from agent_recall.kernel.wire import LONGEST_TOOL_CALL, MOST_SOURCE_TOOLS

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,128}")
_OURS = {"host", "content-length", "content-type", "transfer-encoding", "connection", "accept"}
_LARGEST_TARGET = 32_000


def _url(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or re.search(r"[\x00-\x20\x7f]", url):
        raise ValueError("should be an address such as https://tools.example.com/mcp")
    if is_link_local(parts.hostname or ""):
        raise ValueError("should not be a link-local address")
    return url


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name) or name.lower() in _OURS:
            raise ValueError("should have names such as Authorization, and none that HTTP itself sets")
        if not (value.isascii() and value.isprintable()):
            raise ValueError("should have values of one line, in ASCII")
    return {name: value.strip() for name, value in headers.items()}


def _variables(variables: dict[str, str]) -> dict[str, str]:
    if not all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.-]{0,127}", name) for name in variables):
        raise ValueError("should have names such as API_KEY")
    return variables


def _network(given: str) -> str:
    try:
        return str(ipaddress.ip_network(given, strict=False))
    except ValueError:
        raise ValueError("should be IP addresses or networks, such as 10.0.3.7 or 10.0.0.0/8") from None


Word = Annotated[str, StringConstraints(max_length=16_000, pattern=r"^[^\x00]*$")]
ToolName = Annotated[str, StringConstraints(min_length=1, max_length=128)]
Seconds = Annotated[int, Field(ge=1, le=LONGEST_TOOL_CALL)]


class Target(Schema):
    """How a source is reached: by a URL, or by a command on a device. Any part may hold a secret."""

    url: Annotated[str, text(4000), AfterValidator(_url)] | None = None
    headers: Annotated[dict[str, Word], Field(max_length=30), AfterValidator(_headers)] | None = None
    command: Annotated[Word, text(4000)] | None = None
    args: Annotated[list[Word], Field(max_length=100)] = Field(default_factory=list)
    env: Annotated[dict[str, Word], Field(max_length=100), AfterValidator(_variables)] | None = None
    #: The folder that the command starts in. Default: the home folder.
    cwd: Annotated[Word, text(4000)] | None = None
    #: Its id or name. Default: the only one.
    device: Id | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if (self.url is None) == (self.command is None):
            raise ValueError("Give either a URL or a command.")
        if self.url and (self.args or self.env or self.cwd or self.device):
            raise ValueError(
                "A URL takes headers. Arguments, variables, a folder and a device go with a command."
            )
        if self.command and self.headers:
            raise ValueError("A command takes variables. Headers go with a URL.")
        if MARK in f"{self.url} {self.command} {self.args}":
            raise ValueError(f"Write the real value in the place of {MARK}.")
        if len(self.model_dump_json().encode()) > _LARGEST_TARGET:
            raise ValueError(f"A source's definition may take {_LARGEST_TARGET // 1000} KB.")
        return self

    @property
    def secrets(self) -> dict[str, str]:
        return self.headers or self.env or {}

    @property
    def shown(self) -> str:
        """The URL or the command line, without what may be secret in it."""
        if self.url is None:
            return redact(shlex.join([self.command or "", *self.args]))
        parts = urlsplit(self.url)
        user, _, host = parts.netloc.rpartition("@")
        query = re.sub(r"=[^&]*", f"={MARK}", parts.query)
        return redact(
            parts._replace(netloc=f"{MARK}@{host}" if user else host, query=query, fragment="").geturl()
        )


class SourceDraft(Target):
    name: Annotated[Name, text(60)]
    timeout_seconds: Seconds = 60


class SourceChange(Schema):
    enabled: bool | None = None
    #: Whether each of these is on.
    tools: Annotated[dict[ToolName, bool], Field(max_length=MOST_SOURCE_TOOLS)] = Field(default_factory=dict)
    timeout_seconds: Seconds | None = None


class Source(Schema):
    id: str
    name: str
    transport: Literal["built-in", "http", "stdio"]
    enabled: bool = True
    disabled_tools: list[str] = Field(default_factory=list)
    tool_count: int = 0
    #: The URL or the command line.
    address: str | None = None
    #: Of its headers or variables. Their values are never returned.
    secret_names: list[str] = Field(default_factory=list)
    device: str | None = None
    cwd: str | None = None
    timeout_seconds: int | None = None
    #: When its catalogue was last read, and why the latest try failed, if it did.
    refreshed_at: str | None = None
    error: str | None = None


class StoredSource(Source):
    sealed: str | None = None
    #: The name of the blob that holds the catalogue.
    catalogue: str | None = None
    tool_names: list[str] = Field(default_factory=list)


class Described(Schema):
    name: ToolName
    description: str = ""
    input_schema: dict[str, Any]
    annotations: dict[str, Any] = Field(default_factory=dict)


class Catalogue(Schema):
    tools: Annotated[list[Described], Field(max_length=MOST_SOURCE_TOOLS)]


class SourceTool(Described):
    tool_ref: str
    enabled: bool


class OneSource(Schema):
    source: Source
    tools: list[SourceTool]


class SourceList(Schema):
    sources: list[Source]


class Networks(Schema):
    #: The private ones that sources may be in although the server is shared.
    allowed_networks: Annotated[
        list[Annotated[str, text(60), AfterValidator(_network)]], Field(max_length=100), Listed
    ]


class NetworkRule(Networks):
    is_shared: bool


class Listening(Schema):
    #: Less than a stopping server waits for its requests.
    wait_seconds: Annotated[float, Field(ge=0, le=4)] = 0


class RunnerCalls(Schema):
    calls: list[dict[str, Any]]


class RunnerAnswer(Schema):
    id: Id
    result: dict[str, Any] | None = None
    error: Annotated[str, StringConstraints(max_length=4000)] | None = None
