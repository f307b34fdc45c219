"""A bundle of memories for each user or circle and project, so that giving context never wakes the search
engine."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from agent_recall.features.indexing import bundle
from agent_recall.features.indexing.bundle import Bundle, BundleLost, BundleStore, Packed
from agent_recall.features.indexing.models import ANY_PLACE, PLACE, SHARED, circle_of
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.ids import digest
from agent_recall.ports.embedder import Vector
from agent_recall.ports.search import Candidate, Document, Finder, Matches, Where
from agent_recall.ports.table import Item, Key, Table

#: A hook must fetch and search a pack within its time, also on a cold start.
MOST_DOCUMENTS, _MOST_TERMS = 10_000, 1_000_000
#: Past this a memory is too long to be injected anyway.
_TERMS_OF_A_DOCUMENT = 10_000
#: A search across projects, and one of what is shared, takes those that were written last.
_MOST_PACKS = 12

_SHELF, _PROJECT, _GOES_FIRST = "/memory", "project:", "origin:summary"


class Packs(Finder):
    def __init__(self, table: Table, bundles: BundleStore, clock: Clock) -> None:
        self._table = table
        self._bundles = bundles
        self._clock = clock

    def by_terms(self, terms: Mapping[str, float], where: Where, limit: int) -> Matches:
        return bundle.by_terms(self._documents(where), terms, where, limit)

    def by_vector(
        self, vector: Vector, where: Where, limit: int, found: Sequence[Candidate]
    ) -> list[Candidate]:
        return bundle.by_vector(self._documents(where), vector, where, limit, found)

    def write(self, put: Sequence[Document], remove: Sequence[str]) -> bool:
        """For one writer at a time. Return whether a pack turned out to be lost."""
        homes = {document.id: keys for document in put if (keys := _homes(document))}
        before = self._table.get_many(map(_pointer, (*homes, *remove)))
        changes: defaultdict[Key, dict[str, Document | None]] = defaultdict(dict)
        for item in before.values():
            for key in (item.data["pack"], *item.data.get("more", ())):
                changes[Key(*key)][item.data["id"]] = None
        for document in put:
            for key in homes.get(document.id, ()):
                changes[key][document.id] = document
        lost = [self._change(key, documents) for key, documents in changes.items()]
        self._table.batch(
            put=[
                Item(_pointer(name), {"id": name, "pack": own, "more": more})
                for name, (own, *more) in homes.items()
            ],
            delete=before.keys() & map(_pointer, remove),
        )
        return any(lost)

    def drop_vectors(self) -> None:
        for item in self._table.query("PACKS", index="gsi1"):
            with suppress(BundleLost):
                self._save(item.key, self._bundles.read(self._table.get(item.key)).without_vectors())

    def _documents(self, where: Where) -> Iterator[Packed]:
        labels = {label for group in where.groups for label in group}
        shelves = [f"PACKS#{shelf}" for shelf in where.groups[0] if shelf.endswith(_SHELF)]
        projects, places = (
            {label for label in labels if label.startswith(kind)} for kind in (_PROJECT, PLACE)
        )
        named = [Key(pk, project) for pk in shelves for project in projects]
        named += [Key(pk, place) for pk in _circles(labels) for place in places if ANY_PLACE not in places]
        whole = [
            *([] if projects or places else shelves),
            *(_circles(labels) if not places or ANY_PLACE in places else []),
        ]
        items = [*self._table.get_many(named).values(), *(i for pk in whole for i in self._table.query(pk))]
        items.sort(key=lambda item: item.gsi1 or (), reverse=True)
        own = [item for item in items if item.key.pk in shelves]
        shared = [item for item in items if item.key.pk not in shelves]
        documents: dict[str, Packed] = {}
        for item in (*(own if projects else own[:_MOST_PACKS]), *shared[:_MOST_PACKS]):
            with suppress(BundleLost):
                documents |= self._bundles.read(item).documents
        return iter(documents.values())

    def _change(self, key: Key, changes: Mapping[str, Document | None]) -> bool:
        try:
            documents, lost = dict(self._bundles.read(self._table.get(key)).documents), False
        except BundleLost:
            documents, lost = {}, True
        for name, document in changes.items():
            old = documents.pop(name, None)
            if document:
                new = Packed.of(replace(document, terms=list(document.terms[:_TERMS_OF_A_DOCUMENT])))
                # While the index is rebuilt, keywords come first. The vector that is here still holds.
                keeps_vector = old and not new.steps and old.bare.terms == new.bare.terms
                documents[name] = replace(old, bare=new.bare) if old and keeps_vector else new
        self._save(key, Bundle(_bounded(documents)))
        return lost

    def _save(self, key: Key, content: Bundle) -> None:
        self._bundles.write(Item(key, gsi1=Key("PACKS", self._clock.stamp())), content)


def _circles(labels: Iterable[str]) -> set[str]:
    return {f"PACKS#{SHARED}{circle_of(label)}" for label in labels if label.startswith(SHARED)}


def _homes(document: Document) -> list[Key]:
    """Its owner's pack, and then those of whom it is shared with."""
    shelf = document.id.partition("/")[0] + _SHELF
    project = next((label for label in document.labels if label.startswith(_PROJECT)), None)
    if not project or shelf not in document.labels:
        return []
    places = [label for label in document.labels - {ANY_PLACE} if label.startswith(PLACE)]
    return [
        Key(f"PACKS#{shelf}", project),
        *(Key(pk, place) for pk in _circles(document.labels) for place in places),
    ]


def _pointer(document_id: str) -> Key:
    """Says which packs hold a document, since neither a removal nor a move does."""
    return Key(f"PACKED#{digest(document_id)}", "PACK")


def _bounded(documents: Mapping[str, Packed]) -> dict[str, Packed]:
    """Session summaries make way first, and then the oldest memories."""
    kept: dict[str, Packed] = {}
    room = _MOST_TERMS
    for packed in sorted(documents.values(), key=lambda p: (_GOES_FIRST in p.bare.labels, -p.bare.at)):
        if (room := room - len(packed.bare.terms)) < 0 or len(kept) == MOST_DOCUMENTS:
            break
        kept[packed.bare.id] = packed
    return kept
