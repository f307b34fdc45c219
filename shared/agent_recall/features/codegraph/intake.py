"""Takes in a device's shards, makes them the current version, and deletes what no version needs.

A blob's name holds its upload's, so a name that has once been given up never comes back. That is why
deleting needs no lock against other builds.
"""

import json
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress

from agent_recall.features.codegraph.checking import PARTS, checked
from agent_recall.features.codegraph.models import Shards, Version
from agent_recall.features.codegraph.shards import Manifest, Outdated, ShardCache, blob_key
from agent_recall.features.knowledge.builds import Builds
from agent_recall.features.knowledge.models import Head
from agent_recall.features.knowledge.service import KnowledgeService
from agent_recall.features.knowledge.store import UNKNOWN, KnowledgeStore
from agent_recall.kernel.clock import MINUTE, Clock
from agent_recall.kernel.code_shards import FORMAT, LARGEST_UPLOAD, MOST_SHARDS
from agent_recall.kernel.errors import Invalid, NotFound, TooLarge
from agent_recall.kernel.packing import pack, unpack
from agent_recall.kernel.purging import Needle
from agent_recall.kernel.scope import Scope
from agent_recall.ports.blobs import Blobs
from agent_recall.ports.table import ConditionFailed, Item, Key, Put, Table, Write, until_settled

#: For so long a version may name an upload. After twice that, what is left of it is deleted.
_UPLOAD_SECONDS = 60 * MINUTE
_LOOSE = "LOOSE#"


class CodeIntake:
    def __init__(
        self,
        table: Table,
        blobs: Blobs,
        cache: ShardCache,
        knowledge: tuple[KnowledgeStore, KnowledgeService, Builds],
        clock: Clock,
    ) -> None:
        self._table = table
        self._blobs = blobs
        self._cache = cache
        self._store, self._known, self._builds = knowledge
        self._clock = clock

    def upload(self, scope: Scope, graph_id: str, sent: Shards) -> str:
        head, upload = self._known.own(scope, graph_id, "code-graph"), secrets.token_hex(6)
        blobs, total = {}, 0
        for name, packed in sent.shards.items():
            blobs[f"{name}.{upload}"], size = checked(name, packed)
            if (total := total + size) > LARGEST_UPLOAD:
                raise TooLarge(
                    f"Unpacked, these shards are over {LARGEST_UPLOAD // 10**6} MB. Send fewer at once."
                )
        self._table.transact(Put(_loose(head, upload, blobs, self._clock.stamp())))
        self._put(head, blobs)
        return upload

    def commit(self, scope: Scope, graph_id: str, version: Version) -> list[str]:
        """Returns the shards that must be uploaded first."""
        is_whole = len(version.shards) == len(PARTS) and all(
            MOST_SHARDS % len(names) == 0 and {name[0] for name in names} == {part[0]}
            for part, names in version.shards.items()
        )

        def attempt() -> list[str]:
            head = self._known.own(scope, graph_id, "code-graph")
            if version.format != FORMAT or not is_whole:
                raise Invalid("This server reads another form of code graph. Run the same release on both.")
            return self._commit(head, version)

        return until_settled(attempt)

    def holds(self, scope: Scope, needle: Needle) -> bool:
        """In a source or a path of their own, in an unfinished build too."""
        for head in self._store.listed([scope.user_id]):
            if head.kind != "code-graph":
                continue
            facts = [
                head.name,
                head.origin.source if head.origin else "",
                *(s.path for s in self._store.skipped(head)),
            ]
            if any(map(needle.is_in, facts)):
                return True
            loose = (
                name
                for item in self._table.query(head.partition, prefix=_LOOSE)
                for name in item.data["names"]
            )
            for name in {*self._current(head).get("sources", ()), *loose}:
                if name.startswith("s") and (packed := self._blobs.get(blob_key(head, name))):
                    sources = json.loads(unpack(packed))
                    if any(map(needle.is_in, (*sources, *sources.values()))):
                        return True
        return False

    def _commit(self, head: Head, version: Version) -> list[str]:
        old = self._current(head)
        uploads = self._table.get_many({Key(head.partition, _LOOSE + name) for name in version.uploads})
        fresh = [item for item in uploads.values() if item.data["at"] > self._clock.stamp(-_UPLOAD_SECONDS)]
        names = (*(name for item in fresh for name in item.data["names"]), *_names(old))
        stored = {name.partition(".")[0]: name for name in names}
        if missing := set(_names(version.shards)) - stored.keys():
            return sorted(missing)
        new = {part: [stored[name] for name in ids] for part, ids in version.shards.items()}
        before = head.content.get("manifest", "")
        after = before if new == old else f"manifest.{secrets.token_hex(6)}"
        if after != before:
            self._put(head, {after: pack(json.dumps(new).encode())})
        live = {after, *_names(new)}

        def check(now: Head) -> Sequence[Write]:
            if now.content != head.content:
                raise Outdated
            gone = {before, *_names(old)} - live - {""}
            return [Put(_loose(head, after, gone, ""))] if gone else []

        counts = version.counts.model_dump()
        description = ", ".join(f"{n:,} {noun if n != 1 else noun[:-1]}" for noun, n in counts.items())
        content = {"manifest": after, "root": version.root, "prefix": version.prefix}
        try:
            self._builds.finish(head, description, counts, content, version.skipped, check)
        except Outdated:
            self._blobs.delete([blob_key(head, after)] if after != before else [])
            raise ConditionFailed from None
        self._sweep(head, live, uploads)
        return []

    def _current(self, head: Head) -> Manifest:
        """Empty if it has just been replaced, and then all shards count as missing."""
        with suppress(Outdated):
            return self._cache.manifest(head)
        return {}

    def _sweep(self, head: Head, live: set[str], used: Iterable[Key]) -> None:
        """A reader of the old version finds a shard gone, and begins again with the new one."""
        stale = self._clock.stamp(-2 * _UPLOAD_SECONDS)
        for item in list(self._table.query(head.partition, prefix=_LOOSE)):
            if item.key in used or item.data["at"] < stale:
                # What a later version has retired may be ours, and is due all the same.
                names = set(item.data["names"]) - (live if item.data["at"] else set())
                self._blobs.delete([blob_key(head, name) for name in names])
                self._table.batch(delete=[item.key])

    def _put(self, head: Head, blobs: dict[str, bytes]) -> None:
        self._blobs.put_many({blob_key(head, name): data for name, data in blobs.items()})
        if self._store.get(head.id) is None:
            self._store.clear(head)
            raise NotFound(UNKNOWN)


def _names(manifest: Manifest) -> list[str]:
    return [name for names in manifest.values() for name in names]


def _loose(head: Head, name: str, blobs: Iterable[str], at: str) -> Item:
    """Blobs that the current version may not need. With no time, they are due for deletion at once."""
    return Item(Key(head.partition, _LOOSE + name), {"names": sorted(blobs), "at": at})
