"""Keyword and vector candidates under a filter. Ranking them is the features' job."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from agent_recall.ports.embedder import Vector


class Spaced(Sequence[str]):
    """Terms as one string, which is how engines take them. They are split only if something else asks."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def _terms(self) -> list[str]:
        return self.text.split()

    def __getitem__(self, position: Any) -> Any:
        return self._terms[position]

    def __iter__(self) -> Iterator[str]:
        return iter(self._terms)

    def __len__(self) -> int:
        return len(self._terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._terms == list(other)

    def __hash__(self) -> int:
        return hash(self.text)


def spaced(terms: Sequence[str]) -> str:
    return terms.text if isinstance(terms, Spaced) else " ".join(terms)


@dataclass(frozen=True, slots=True)
class Document:
    id: str
    terms: Sequence[str]
    labels: frozenset[str]
    #: Seconds since 1970, like `expires`.
    at: float
    expires: float | None = None
    vector: Vector | None = None


@dataclass(frozen=True, slots=True)
class Where:
    """A document passes when it has at least one label of every group, and lies within the times."""

    groups: tuple[frozenset[str], ...]
    since: float | None = None
    before: float | None = None
    live_at: float | None = None

    def admits(self, document: Document) -> bool:
        return (
            all(group & document.labels for group in self.groups)
            and (self.since is None or document.at >= self.since)
            and (self.before is None or document.at < self.before)
            and (self.live_at is None or document.expires is None or document.expires > self.live_at)
        )


@dataclass(frozen=True, slots=True)
class Candidate:
    id: str
    terms: Sequence[str]
    #: Cosine to the query, or None where either has no vector.
    similarity: float | None = None


@dataclass(frozen=True, slots=True)
class Matches:
    candidates: Sequence[Candidate]
    #: Counted under the filter, so that what a caller may not see has no say in a score.
    documents: int
    documents_with: Mapping[str, int]


class Finder(ABC):
    """Raises Unavailable while it cannot answer."""

    @abstractmethod
    def by_terms(self, terms: Mapping[str, float], where: Where, limit: int) -> Matches:
        """The best documents by weighted terms."""

    @abstractmethod
    def by_vector(
        self, vector: Vector, where: Where, limit: int, found: Sequence[Candidate]
    ) -> list[Candidate]:
        """Add the nearest documents to those already found, with a similarity wherever the engine has one."""


class Engine(Finder):
    """Holds documents. A remote one may sleep, and may take seconds to show a write."""

    @property
    @abstractmethod
    def epoch(self) -> str:
        """Changes when the index is lost or replaced, which tells the Table that it needs filling."""

    @abstractmethod
    def write(self, put: Sequence[Document] = (), remove: Sequence[str] = ()) -> None:
        """Replace and remove documents by id. Durable on return."""

    @abstractmethod
    def clear(self) -> None:
        """Leave an empty index that is ready for writes."""


class SearchIndex(Engine):
    """What features use. A write shows at once, and `clear` begins a new epoch."""

    def add_vectors(self, documents: Sequence[Document]) -> None:
        """For documents whose terms were written already."""
        self.write(documents)

    @abstractmethod
    def drop_vectors(self) -> None:
        """Forget all vectors, and with them their width. Keywords stay."""

    @abstractmethod
    def scrub(self) -> None:
        """Leave no trace of what was removed or replaced, as far as that is in our hands."""
