"""Stored shards and manifests. None ever changes, so those last read are kept in memory."""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any, NamedTuple

from pydantic_core import from_json

from agent_recall.features.knowledge.models import Head
from agent_recall.kernel.code_shards import DISPATCH, Part
from agent_recall.kernel.packing import unpack
from agent_recall.ports.blobs import Blobs

#: By part, the names of its blobs. Each is a shard's id, a dot, and the upload that brought it.
Manifest = dict[Part, list[str]]
#: Bytes of memory. As objects, JSON takes about so many times its length, and a source twice.
_KEPT_BYTES, _SWELLING = 160_000_000, 6


class Outdated(Exception):
    """A newer version has taken the place of the one that was being read."""


class Link(NamedTuple):
    """What refers to a symbol."""

    is_guess: bool
    path: str
    line: int
    source: str
    kind: Any
    is_test: bool


def blob_key(head: Head, name: str) -> str:
    return f"{head.folder}/shards/{name}"


class ShardCache:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._kept: OrderedDict[str, tuple[Any, int]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def manifest(self, head: Head) -> Manifest:
        name = head.content.get("manifest")
        found: Manifest = self.get(head, name) if name else {}
        return found

    def get(self, head: Head, name: str) -> Any:
        with self._lock:
            if found := self._kept.get(key := blob_key(head, name)):
                self._kept.move_to_end(key)
                return found[0]
        return self._keep(key, name, self._blobs.get(key))

    def fetch(self, head: Head, names: Iterable[str]) -> None:
        """Several at once, for a store that is slow to answer each."""
        keys = {key: name for name in names if (key := blob_key(head, name)) not in self._kept}
        for key, data in self._blobs.get_many(list(keys)[:64]).items() if keys else ():
            self._keep(key, keys[key], data)

    def _keep(self, key: str, name: str, packed: bytes | None) -> Any:
        if packed is None:
            raise Outdated
        value = from_json(data := unpack(packed))
        if name.startswith("l"):
            value = {path: _by_target(sources) for path, sources in value.items()}
        size = 500 + len(data) * (2 if name.startswith("s") else _SWELLING)
        with self._lock:
            if key not in self._kept:
                self._kept[key] = (value, size)
                self._bytes += size
            while self._bytes > _KEPT_BYTES and len(self._kept) > 1:
                self._bytes -= self._kept.popitem(last=False)[1][1]
        return value


def _by_target(sources: dict[str, list[list[Any]]]) -> dict[str, list[Link]]:
    """What is sure comes before guesses."""
    targets: dict[str, list[Link]] = {}
    for path, rows in sources.items():
        for kind, source, line, target, is_guess, is_test in rows:
            other, _, name = source.partition("\n") if kind == DISPATCH else (path, "", source)
            targets.setdefault(target, []).append(Link(is_guess, other, line, name, kind, is_test))
    for links in targets.values():
        links.sort()
    return targets
