"""What the stack tells each function, in `AGENT_RECALL_*` variables."""

import os
from typing import ClassVar, Literal

from pydantic import ValidationError

from agent_recall.server.options import PREFIX, Options, by_variable


class AwsSettings(Options):
    is_deployed: ClassVar[bool] = True

    table: str
    bucket: str
    queue_url: str
    dead_queue_url: str
    state_machine: str
    indexer: str
    search: Literal["opensearch", "s3vectors"]
    #: The collection's endpoint, or the index's ARN.
    search_address: str
    gather_seconds: float
    dimensions: int
    #: The ARN of the secret that providers' keys are encrypted with.
    key_secret: str
    #: The name of a secret in Secrets Manager.
    embedder_secret: str | None = None
    mcp_url: str | None = None
    proxy_url: str | None = None

    @classmethod
    def load(cls) -> "AwsSettings":
        given = {name: os.environ.get(PREFIX + name.upper()) for name in cls.model_fields}
        try:
            return cls.model_validate({name: value for name, value in given.items() if value})
        except ValidationError as error:
            raise by_variable(error) from None
