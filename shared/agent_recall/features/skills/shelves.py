"""The skills that a reader may see, held in memory for as long as their shelf's revision stands.

So a list or a search costs one read of the Table, however many skills there are, and sees every change.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from heapq import merge
from math import log

from agent_recall.features.access.policy import Reader, Right, right
from agent_recall.features.skills.models import Head
from agent_recall.features.skills.store import SkillStore
from agent_recall.kernel.terms import index_terms, query_terms

_HELD_SKILLS = 10_000
_IN_NAME, _IN_TRIGGER, _IN_DESCRIPTION = 3, 2, 1


class Group:
    """Skills of one owner, access and source, so that the policy and a filter are asked once for all."""

    def __init__(self, heads: Iterable[Head]) -> None:
        self.heads = sorted(heads, key=_place)
        self.owner_id, self.access = self.heads[0].owner_id, self.heads[0].access
        self.source = self.heads[0].source

    @cached_property
    def postings(self) -> dict[str, dict[int, int]]:
        """By term, its weight in each skill that has it."""
        found: defaultdict[str, dict[int, int]] = defaultdict(dict)
        for number, head in enumerate(self.heads):
            for weight, text in (
                (_IN_DESCRIPTION, head.description),
                (_IN_TRIGGER, " ".join(head.triggers)),
                (_IN_NAME, head.name),
            ):
                for term in index_terms(text):
                    found[term][number] = weight
        return dict(found)

    @cached_property
    def named(self) -> dict[str, Head]:
        return {head.name: head for head in self.heads}


class Shelves:
    def __init__(self, store: SkillStore) -> None:
        self._store = store
        self._held: dict[str, tuple[str, int, list[Group]]] = {}
        self._loading = threading.Lock()

    def readable(self, reader: Reader) -> list[Group]:
        return [
            group
            for shelf, revision in self._store.revisions([reader.id, *reader.teams]).items()
            for group in self._groups(shelf, revision)
            if (shelf == reader.id) == (group.owner_id == reader.id)
            and right(reader, group.owner_id, group.access) >= Right.READ
        ]

    def _groups(self, shelf: str, revision: str) -> list[Group]:
        if (held := self._held.get(shelf)) and held[0] == revision:
            return held[2]
        alike = defaultdict(list)
        for head in self._store.shelved(shelf):
            alike[head.owner_id, head.source, head.access.model_dump_json()].append(head)
        groups = list(map(Group, alike.values()))
        with self._loading:
            self._held.pop(shelf, None)
            while sum(count for _, count, _ in self._held.values()) > _HELD_SKILLS:
                del self._held[next(iter(self._held))]
            self._held[shelf] = (revision, 1 + sum(map(len, alike.values())), groups)
        return groups


def _place(head: Head) -> tuple[str, str]:
    return head.name, head.id


def by_name(groups: Sequence[Group]) -> Iterator[Head]:
    return merge(*(group.heads for group in groups), key=_place)


def search(groups: Sequence[Group], words: str) -> list[Head]:
    """The best first. A term's rarity is counted in these groups alone."""
    count, weights = sum(len(group.heads) for group in groups), {}
    for term, weight in query_terms(words).items():
        if holders := sum(len(group.postings.get(term, ())) for group in groups):
            weights[term] = weight * log(1 + count / holders)
    piece, found = "-".join(words.lower().split()), []
    for group in groups:
        # Someone who is still typing a name has no whole term yet.
        scores = {n: 1000.0 * (h.name == piece) + 0.1 for n, h in enumerate(group.heads) if piece in h.name}
        for term, weight in weights.items():
            for number, there in group.postings.get(term, {}).items():
                scores[number] = scores.get(number, 0) + weight * there
        found += [
            (-score, group.heads[n].name, group.heads[n].id, group.heads[n]) for n, score in scores.items()
        ]
    return [head for *_, head in sorted(found)]
