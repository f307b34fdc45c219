"""The local server's settings: from `AGENT_RECALL_*` variables, or `server.env` in the data folder."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, FilePath, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from agent_recall.backends.models.cross_encoder import DEFAULT_RERANKER
from agent_recall.backends.models.onnx import DEFAULT_MODEL
from agent_recall.kernel.errors import Invalid
from agent_recall.kernel.wire import DEFAULT_PORT
from agent_recall.server.options import PREFIX, Options, by_variable


class Settings(BaseSettings, Options):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, env_file_encoding="utf-8-sig", extra="ignore"
    )

    home: Path
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = DEFAULT_PORT
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    #: Also a model on the hub, or a folder.
    embedder: str = DEFAULT_MODEL
    embedder_api_key: SecretStr | None = None
    #: A cross-encoder on the hub or in a folder, or `off`.
    reranker: str = DEFAULT_RERANKER

    @classmethod
    def load(cls, home: Path, **given: Any) -> "Settings":
        try:
            chosen = {name: value for name, value in given.items() if value is not None}
            return cls(_env_file=home / "server.env", home=home, **chosen)
        except UnicodeDecodeError:
            raise Invalid(f"{home / 'server.env'} is not UTF-8 text. Save it as UTF-8.") from None
        except ValidationError as error:
            raise by_variable(error) from None

    @model_validator(mode="after")
    def _has_both_halves(self) -> Self:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise ValueError("Set AGENT_RECALL_TLS_CERT and AGENT_RECALL_TLS_KEY together.")
        return self
