"""Blobs as files."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agent_recall.kernel.files import write_atomically
from agent_recall.ports.blobs import Blobs, check_key


class FileBlobs(Blobs):
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, key: str, data: bytes) -> None:
        write_atomically(self._root / check_key(key), data)

    def get(self, key: str) -> bytes | None:
        try:
            return (self._root / check_key(key)).read_bytes()
        except FileNotFoundError:
            return None

    def delete(self, keys: Sequence[str]) -> None:
        for key in keys:
            (self._root / check_key(key)).unlink(missing_ok=True)

    def delete_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._root / check_key(folder))
