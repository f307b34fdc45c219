"""Documents kept in one blob and searched in memory, with no search library."""

import heapq
import math
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import zstandard
from pydantic_core import from_json, to_json

from agent_recall.kernel.errors import Unavailable
from agent_recall.kernel.ids import digest
from agent_recall.ports.blobs import Blobs
from agent_recall.ports.embedder import Vector, dot, unit
from agent_recall.ports.search import Candidate, Document, Matches, Where
from agent_recall.ports.table import Item, Key, Put, Table

_K1, _B = 1.2, 0.75


@dataclass(frozen=True, slots=True)
class Packed:
    """A document, with its vector in one byte a dimension. That moves a cosine by about a thousandth."""

    bare: Document
    steps: "array[int]" = field(default_factory=lambda: array("b"))
    length: float = 0

    @classmethod
    def of(cls, document: Document) -> "Packed":
        if not document.vector:
            return cls(document)
        scale = 127 / max(map(abs, document.vector))
        steps = array("b", (round(value * scale) for value in document.vector))
        return cls(replace(document, vector=None), steps, math.hypot(*steps))

    def document(self) -> Document:
        return replace(self.bare, vector=unit(self.steps)) if self.steps else self.bare


@dataclass(slots=True)
class Bundle:
    documents: dict[str, Packed] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)

    def without_vectors(self) -> "Bundle":
        return Bundle({name: Packed(packed.bare) for name, packed in self.documents.items()}, self.notes)

    def encode(self) -> bytes:
        rows = [
            (
                p.bare.id,
                " ".join(p.bare.terms),
                sorted(p.bare.labels),
                p.bare.at,
                p.bare.expires,
                len(p.steps),
                p.length,
            )
            for p in self.documents.values()
        ]
        vectors = b"".join(packed.steps.tobytes() for packed in self.documents.values())
        return zstandard.compress(to_json([self.notes, rows]) + b"\n" + vectors)

    @classmethod
    def decode(cls, data: bytes) -> "Bundle":
        header, _, vectors = zstandard.decompress(data).partition(b"\n")
        notes, rows = from_json(header)
        documents, start = {}, 0
        for name, terms, labels, at, expires, width, length in rows:
            bare = Document(name, terms.split(), frozenset(labels), at, expires)
            documents[name] = Packed(bare, array("b", vectors[start : start + width]), length)
            start += width
        return cls(documents, notes)


class BundleLost(Unavailable):
    def __init__(self) -> None:
        super().__init__("Part of the search index is missing. It is rebuilt in the background.")


class BundleStore:
    """Each bundle has an item, whose revision tells a warm process whether its copy still holds."""

    def __init__(self, table: Table, blobs: Blobs) -> None:
        self._table = table
        self._blobs = blobs
        self._read = lru_cache(maxsize=26)(self._fetch)

    def read(self, item: Item | None) -> Bundle:
        """The result is shared, and must not be changed."""
        return self._read(item.key, item.rev) if item else Bundle()

    def write(self, item: Item, bundle: Bundle) -> None:
        self._blobs.put(_blob(item.key), bundle.encode())
        self._table.transact(Put(item))

    def _fetch(self, key: Key, _revision: str) -> Bundle:
        try:
            return Bundle.decode(self._blobs.get(_blob(key)) or b"")
        except (zstandard.ZstdError, ValueError):
            raise BundleLost from None


def _blob(key: Key) -> str:
    return f"bundles/{digest(*key)}"


def by_terms(documents: Iterable[Packed], terms: Mapping[str, float], where: Where, limit: int) -> Matches:
    """As the engines do it: BM25, with terms counted under the labels alone."""
    labelled = Where(where.groups)
    visible = [packed.bare for packed in documents if labelled.admits(packed.bare)]
    asked = frozenset(terms)
    sharing = [(document, shared) for document in visible if (shared := asked.intersection(document.terms))]
    holding = Counter(term for _, shared in sharing for term in shared)
    weights = {
        term: terms[term] * math.log(1 + (len(visible) - n + 0.5) / (n + 0.5)) for term, n in holding.items()
    }
    usual_length = sum(len(document.terms) for document in visible) / (len(visible) or 1)

    def score(pair: tuple[Document, frozenset[str]]) -> float:
        words = pair[0].terms
        damping = _K1 * (1 - _B + _B * len(words) / usual_length)
        return sum(weights[term] / (1 + damping / words.count(term)) for term in pair[1])

    best = heapq.nlargest(limit, (pair for pair in sharing if where.admits(pair[0])), key=score)
    return Matches([Candidate(document.id, document.terms) for document, _ in best], len(visible), holding)


def by_vector(
    documents: Iterable[Packed], vector: Vector, where: Where, limit: int, found: Sequence[Candidate]
) -> list[Candidate]:
    query = vector.tolist()
    scored = {
        packed.bare.id: (dot(query, packed.steps) / packed.length, packed.bare)
        for packed in documents
        if len(packed.steps) == len(query) and where.admits(packed.bare)
    }
    known = {candidate.id: candidate for candidate in found}
    for name in (
        *heapq.nlargest(limit, scored, key=lambda name: scored[name][0]),
        *known.keys() & scored.keys(),
    ):
        known[name] = Candidate(name, scored[name][1].terms, scored[name][0])
    return list(known.values())
