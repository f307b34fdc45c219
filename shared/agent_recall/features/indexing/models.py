from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from agent_recall.kernel.terms import spaced_terms
from agent_recall.ports.embedder import Vector
from agent_recall.ports.search import Document, Spaced

#: Others know a project under an id of their own, so what is shared is found by its place.
SHARED, PLACE = "shared:", "place:"
ANY_PLACE = f"{PLACE}any"
_SPAN = "~"
#: Other kinds have ids that users can choose, and that could look like a span.
_SPANNED = "history"


class Ref(NamedTuple):
    """Names one searchable thing. Its kind says which feature it belongs to."""

    owner: str
    kind: str
    id: str

    @property
    def document_id(self) -> str:
        return f"{self.owner}/{self.kind}/{self.id}"

    @classmethod
    def of(cls, document_id: str) -> "Ref":
        return cls(*document_id.split("/", 2))

    @classmethod
    def span(cls, owner: str, kind: str, name: str, start: int, stop: int) -> "Ref":
        """Stands in the backlog for the numbered documents of one thing, such as a session's passages."""
        return cls(owner, kind, f"{name}{_SPAN}{start}{_SPAN}{stop}")

    @property
    def numbered(self) -> tuple[str, int]:
        """Of one document of a span: the thing's name, and the number."""
        name, _, number = self.id.partition(_SPAN)
        return name, int(number)

    @property
    def size(self) -> int:
        return len(self._numbers()) or 1

    def documents(self) -> Iterator["Ref"]:
        if not (numbers := self._numbers()):
            return iter([self])
        name = self.id.partition(_SPAN)[0]
        return (Ref(self.owner, self.kind, f"{name}{_SPAN}{number}") for number in numbers)

    def split(self, size: int) -> Iterator["Ref"]:
        if not (numbers := self._numbers()):
            return iter([self])
        name = self.id.partition(_SPAN)[0]
        return (
            Ref.span(self.owner, self.kind, name, start, min(start + size, numbers.stop))
            for start in numbers[::size]
        )

    def _numbers(self) -> range:
        bounds = self.id.split(_SPAN)[1:] if self.kind == _SPANNED else []
        return range(*map(int, bounds)) if len(bounds) == 2 else range(0)


def shelf(owner: str, kind: str) -> str:
    """The label that every document has.

    A search must ask for it, or for shared labels, in its first group.
    """
    return f"{owner}/{kind}"


def shared_label(circle: str, who: str = "") -> str:
    """Lets others than its owner find a document. A circle is a team, one person, or an agent's readers."""
    return f"{SHARED}{circle}:{who}"


def circle_of(label: str) -> str:
    return label.split(":")[1]


class Entry(NamedTuple):
    """What a feature wants indexed."""

    ref: Ref
    text: str
    labels: frozenset[str]
    at: float
    expires: float | None = None
    wants_vector: bool = True
    #: Only so many characters are embedded, where the start speaks for the whole.
    embedded: int | None = None

    def document(self, vector: Vector | None = None, terms: str | None = None) -> Document:
        """`terms` spares the work where they are at hand."""
        labels = self.labels | {shelf(self.ref.owner, self.ref.kind)}
        return Document(
            self.ref.document_id,
            Spaced(spaced_terms(self.text) if terms is None else terms),
            labels,
            self.at,
            self.expires,
            vector,
        )


class Source(Protocol):
    """A feature that has things to index."""

    kinds: Sequence[str]

    def entries(self, refs: Sequence[Ref]) -> list[Entry]:
        """By consistent reads. What no longer exists is left out."""

    def everything(self, owner: str) -> Iterator[tuple[Ref, str]]:
        """All of one user's things, each with its time."""
