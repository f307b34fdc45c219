"""Each version of a wiki is one blob, which its head names. Imports wait beside it until they are built."""

import json
import threading
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

from pydantic import TypeAdapter

from agent_recall.features.knowledge.models import Head
from agent_recall.features.knowledge.store import UNKNOWN, KnowledgeStore
from agent_recall.features.wiki.content import Content, Link
from agent_recall.features.wiki.index import Index
from agent_recall.features.wiki.wiki import Wiki
from agent_recall.kernel import terms
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.errors import NotFound, Unavailable
from agent_recall.kernel.ids import new_id
from agent_recall.kernel.packing import pack, unpack
from agent_recall.ports.blobs import Blobs
from agent_recall.ports.table import ConditionFailed, Item, Key, Put, Table, Write, until_settled

#: Of unpacked blobs. The latest is kept whatever its size.
_CACHE_BYTES = 40_000_000
Change = Callable[[Wiki], tuple[Content, Sequence[Write]]]


class Overtaken(Exception):
    """The wiki has changed since it was read."""


def _dump(wiki: Wiki) -> bytes:
    parts = [wiki.content.model_dump_json().encode(), json.dumps(wiki.links).encode(), *wiki.index.dump()]
    return b"".join([json.dumps([terms.VERSION, *map(len, parts)]).encode(), b"\n", *parts])


def _load(data: bytes) -> Wiki:
    version, *sizes = json.loads(data[: (start := data.index(b"\n") + 1)])
    content, links, *index = (data[a:b] for a, b in pairwise(accumulate(sizes, initial=start)))
    made = (Index.load(index), TypeAdapter(list[Link]).validate_json(links))
    return Wiki(Content.model_validate_json(content), made if version == terms.VERSION else None)


def _described(wiki: Wiki) -> tuple[str, dict[str, int]]:
    kinds = [page.kind for page in wiki.pages.values()]
    pages, documents = len(kinds), len(wiki.content.sources)
    counts = {
        "pages": pages,
        "documents": documents,
        "links": len(wiki.edges),
        "topics": kinds.count("topic"),
    }
    return f"{pages:,} page{'s' * (pages != 1)} from {documents:,} document{'s' * (documents != 1)}", counts


class WikiStore:
    def __init__(self, table: Table, blobs: Blobs, heads: KnowledgeStore, clock: Clock) -> None:
        self._table = table
        self._blobs = blobs
        self._heads = heads
        self._clock = clock
        #: By id, the least recently used first: a version's name, its size, and itself.
        self._cache: dict[str, tuple[str, int, Wiki]] = {}
        self._lock = threading.Lock()

    def head(self, wiki_id: str) -> Head:
        if (head := self._heads.get(wiki_id)) is None:
            raise NotFound(UNKNOWN)
        return head

    def read(self, head: Head) -> Wiki:
        """The version that this head names, or a later one if that has just been replaced."""
        if not (name := head.content.get("blob")):
            return Wiki(Content())
        if (held := self._cache.get(head.id)) and held[0] == name:
            return self._hold(head, *held)
        if packed := self._blobs.get(f"{head.folder}/versions/{name}"):
            return self._hold(head, name, len(data := unpack(packed)), _load(data))
        if (later := self.head(head.id)).content == head.content:
            raise Unavailable(
                "This wiki's pages are missing. Restore a backup, or remove it and import again."
            )
        return self.read(later)

    def change(self, wiki_id: str, change: Change) -> Wiki:
        """`change` gives the new content, and what to commit with it. It may run again."""

        def attempt() -> Wiki:
            content, writes = change(before := self.read(head := self.head(wiki_id)))
            if content != before.content:
                return self._publish(head, Wiki(content), writes)
            if writes:
                self._table.transact(*writes)
            return before

        return until_settled(attempt, patience=25)

    def add_import(self, head: Head, slices: Sequence[bytes]) -> None:
        """In one commit with the status, so that no earlier build can call the wiki ready."""
        start = f"{self._clock.stamp()} {new_id()}"
        names = [f"{start} {number:03}" for number in range(len(slices))]
        items = [Item(Key(head.partition, f"IMPORT#{name}"), {"blob": new_id()}) for name in names]
        blobs = {self._import_key(head, item): pack(data) for item, data in zip(items, slices, strict=True)}

        def edit(now: Head) -> Sequence[Write]:
            now.status, now.progress, now.reason, now.job_id = "queued", None, None, None
            now.heard_at = self._clock.stamp()
            return list(map(Put, items))

        self._blobs.put_many(blobs)
        try:
            self._heads.change(head.id, edit)
        except NotFound:
            self._blobs.delete(list(blobs))
            raise

    def imports(self, head: Head) -> list[Item]:
        """The earliest first."""
        return list(self._table.query(head.partition, prefix="IMPORT#"))

    def import_data(self, head: Head, item: Item) -> bytes | None:
        packed = self._blobs.get(self._import_key(head, item))
        return unpack(packed) if packed else None

    def drop_import(self, head: Head, item: Item) -> None:
        self._table.batch(delete=[item.key])
        self._blobs.delete([self._import_key(head, item)])

    def notice(self, head: Head) -> str | None:
        item = self._table.get(Key(head.partition, "NOTICE"))
        return item.data["text"] if item else None

    def notice_write(self, head: Head, text: str | None) -> Write:
        return Put(Item(Key(head.partition, "NOTICE"), {"text": text}))

    def scrub(self) -> None:
        self._blobs.scrub()

    def _import_key(self, head: Head, item: Item) -> str:
        return f"{head.folder}/imports/{item.data['blob']}"

    def _publish(self, head: Head, wiki: Wiki, writes: Sequence[Write]) -> Wiki:
        def edit(now: Head) -> Sequence[Write]:
            if now.content != head.content:
                raise Overtaken
            now.content, now.version, now.updated_at = {"blob": name}, now.version + 1, self._clock.stamp()
            now.description, now.counts = described
            if not head.version and not now.job_id and now.status != "building" and not self.imports(now):
                now.status, now.reason = "ready", None  # Its first pages were written or moved here.
            return writes

        name, data, described = new_id(), _dump(wiki), _described(wiki)
        self._blobs.put(key := f"{head.folder}/versions/{name}", pack(data))
        try:
            self._heads.change(head.id, edit)
        except Overtaken:
            # A commit whose answer was lost is tried again, and then finds itself.
            if self.head(head.id).content.get("blob") != name:
                self._blobs.delete([key])
                raise ConditionFailed from None
        except NotFound:
            self._blobs.delete([key])
            raise
        if head.content:
            self._blobs.delete([f"{head.folder}/versions/{head.content['blob']}"])
        return self._hold(head, name, len(data), wiki)

    def _hold(self, head: Head, name: str, size: int, wiki: Wiki) -> Wiki:
        with self._lock:
            self._cache.pop(head.id, None)
            while self._cache and size + sum(held[1] for held in self._cache.values()) > _CACHE_BYTES:
                del self._cache[next(iter(self._cache))]
            self._cache[head.id] = (name, size, wiki)
        return wiki
