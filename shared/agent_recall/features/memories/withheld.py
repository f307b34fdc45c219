"""Words that were forgotten or are outdated, which summaries and distillation must not bring back.

Only hashes of their terms are kept. What is said after the mark's time is news, and passes.
"""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Annotated, Self

from pydantic import Field, StringConstraints

from agent_recall.features.memories.models import Memory
from agent_recall.features.memories.rows import PERSONAL
from agent_recall.kernel.ids import digest
from agent_recall.kernel.schema import Id, Name, Schema, Stamp
from agent_recall.kernel.sentences import sentences, significant
from agent_recall.ports.table import Item, Key, Table

_WORDINGS, _TERMS = 100, 60
Hashes = Annotated[list[Annotated[str, StringConstraints(max_length=8)]], Field(max_length=_TERMS)]


def _hashed(terms: Iterable[str]) -> list[str]:
    return sorted(digest("withheld", term)[:8] for term in terms)[:_TERMS]


class Mark(Schema):
    id: Id
    project_id: Id | None = None
    upto: Stamp
    #: If it is only outdated, it may be distilled again, as history.
    is_forgotten: bool
    wordings: Annotated[list[Hashes], Field(max_length=_WORDINGS)]
    #: Where it was said. There less of a likeness is enough, or one of its `names`.
    sessions: Annotated[list[Name], Field(max_length=100)]
    names: Hashes = Field(default_factory=list)
    #: Of what took its place. A sentence with one of these is about the change.
    unless: Hashes = Field(default_factory=list)

    @classmethod
    def of(
        cls,
        versions: Sequence[Memory],
        upto: str,
        *,
        is_forgotten: bool,
        names: Iterable[str] = (),
        successor: str = "",
    ) -> Self:
        latest = versions[-1]
        quotes = [source.quote for source in latest.sources if source.said_by == latest.said_by]
        texts = [*quotes, *(version.content for version in reversed(versions))]
        said = (tuple(_hashed(significant(part))) for text in texts for part in islice(sentences(text), 200))
        sessions = {latest.session_id, *(source.session_id for source in latest.sources)}
        return cls(
            id=latest.id,
            project_id=latest.project_id,
            upto=upto,
            is_forgotten=is_forgotten,
            wordings=[list(terms) for terms in dict.fromkeys(said) if terms][:_WORDINGS],
            sessions=sorted(filter(None, sessions)),
            names=_hashed(names),
            unless=_hashed(significant(successor) - significant(latest.content)),
        )

    def item(self, owner: str) -> Item:
        return Item(key(owner, self.project_id, self.id), self.model_dump(by_alias=False))

    def covers(self, terms: set[str], *, is_home: bool) -> bool:
        if not terms.isdisjoint(self.unless):
            return False
        return (is_home and not terms.isdisjoint(self.names)) or any(
            _is_like(len(terms.intersection(wording)), len(terms), len(wording), is_home=is_home)
            for wording in self.wordings
        )


def _is_like(shared: int, said: int, marked: int, *, is_home: bool) -> bool:
    if not shared:
        return False
    if is_home:
        return 3 * shared >= said or 2 * shared >= marked
    holds_it = shared >= 0.7 * marked and (marked >= 3 or 3 * shared >= said)
    return holds_it or shared >= max(2, 0.8 * said)


def key(owner: str, project_id: str | None, mark_id: str) -> Key:
    return Key(f"WITHHELD#{owner}", f"{digest(project_id or PERSONAL)}#{digest(mark_id)}")


def items_of(table: Table, owner: str, project_ids: Iterable[str]) -> list[Item]:
    return [item for name in project_ids for item in table.query(f"WITHHELD#{owner}", prefix=digest(name))]


class Withheld:
    def __init__(self, marks: Iterable[Mark]) -> None:
        self._marks = list(marks)

    @classmethod
    def load(cls, table: Table, owner: str, project_ids: Iterable[str]) -> Self:
        """A project's marks, and the personal ones."""
        items = items_of(table, owner, {*project_ids, PERSONAL})
        return cls(Mark.model_validate(item.data) for item in items)

    def forgotten(self) -> "Withheld":
        return Withheld(mark for mark in self._marks if mark.is_forgotten)

    def covers_any(self, at: str) -> bool:
        return any(at <= mark.upto for mark in self._marks)

    def covers(self, text: str, at: str, session_id: str | None = None, *, loosely: bool = False) -> bool:
        marks = [mark for mark in self._marks if at <= mark.upto]
        terms = {digest("withheld", term)[:8] for term in significant(text)} if marks else set()
        return any(mark.covers(terms, is_home=loosely or session_id in mark.sessions) for mark in marks)
