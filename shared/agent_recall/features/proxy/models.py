from typing import Annotated

from pydantic import Field, StringConstraints

from agent_recall.features.models.models import ApiKey, BaseUrl
from agent_recall.kernel.schema import AnyCase, Schema

UpstreamName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9-]{1,40}$")]


class UpstreamDraft(Schema):
    #: As a client would have it. If it is left out, the present one stays.
    base_url: BaseUrl | None = None
    #: For clients that give our token as their key. If it is left out, one for the same address stays.
    api_key: ApiKey | None = Field(None, repr=False)


class NamedUpstream(UpstreamDraft):
    name: Annotated[UpstreamName, AnyCase]


class Upstream(Schema):
    name: str
    base_url: str
    has_key: bool
    #: Else it is one that the server gives every user.
    is_stored: bool


class OneUpstream(Schema):
    upstream: Upstream


class ProxyFacts(Schema):
    #: A client's base URL is this, a slash, and an upstream's name.
    url: str
    upstreams: list[Upstream]
