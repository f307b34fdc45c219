"""Encrypts providers' keys. Each is bound to its user and configuration, so a copy opens nowhere else."""

import hashlib
import os
from base64 import b64decode, b64encode
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from agent_recall.kernel.errors import Conflict
from agent_recall.kernel.ids import digest

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_NONCE_BYTES = 12


def preview(key: str | None) -> str | None:
    return f"…{key[-4:] if len(key) >= 20 else ''}" if key else None


class Sealer:
    def __init__(self, secret: Callable[[], str]) -> None:
        self._secret = secret

    @cached_property
    def _cipher(self) -> "AESGCM":
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        # The secret is long and random, so a plain hash makes a key of it.
        return AESGCM(hashlib.sha256(self._secret().encode()).digest())

    def seal(self, key: str, user_id: str, config_id: str) -> str:
        nonce, bound = os.urandom(_NONCE_BYTES), digest(user_id, config_id).encode()
        return b64encode(nonce + self._cipher.encrypt(nonce, key.encode(), bound)).decode()

    def open(self, sealed: str, user_id: str, config_id: str) -> str:
        from cryptography.exceptions import InvalidTag

        data, bound = b64decode(sealed), digest(user_id, config_id).encode()
        try:
            return self._cipher.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], bound).decode()
        except InvalidTag:
            raise Conflict(
                "This model's key cannot be decrypted: the server's secret is not the one that it was saved "
                "with. Add the model again: agent-recall model add PROVIDER MODEL --default"
            ) from None
