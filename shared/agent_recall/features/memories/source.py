"""What the index is told of memories."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from agent_recall.features.indexing.models import ANY_PLACE, Entry, Ref, shelf
from agent_recall.features.memories.models import Memory, MemoryFilter, tag_labels
from agent_recall.features.memories.rows import PERSONAL
from agent_recall.features.memories.service import kinds_of
from agent_recall.features.memories.shared import View
from agent_recall.features.memories.store import MemoryStore
from agent_recall.kernel.clock import to_seconds
from agent_recall.ports.search import Where

#: Every summary has these, and none is about them.
_SUMMARY_LABEL = re.compile(r"^(?:User|Tool|Agent(?:, from tool output)?|Files changed): ", re.MULTILINE)
_EPOCH = "1970-01-02T00:00:00Z"


def _seconds(stamp: str | None) -> float | None:
    return to_seconds(stamp) if stamp else None


def where(
    owner: str, wanted: MemoryFilter, project_ids: Sequence[str] | None, view: View | None, now: float
) -> Where:
    """A filter in the labels that `entry` gives."""
    shelves = frozenset(shelf(owner, kind) for kind in kinds_of(wanted))
    projects = frozenset(f"project:{project_id}" for project_id in project_ids or ())
    if view:
        shelves = view.passes if wanted.owner == "others" else shelves | view.passes
        projects |= view.place_labels if project_ids is not None else frozenset()
    groups = [
        shelves,
        projects,
        frozenset(f"origin:{origin}" for origin in wanted.origin),
        frozenset(f"type:{name}" for name in wanted.type),
        frozenset([f"session:{wanted.session_id}"] if wanted.session_id else []),
        tag_labels(wanted.tags),
    ]
    since, before = _seconds(wanted.created_after), _seconds(wanted.created_before)
    live_at = None if wanted.include_expired or wanted.include_superseded else _seconds(wanted.as_of) or now
    return Where(tuple(filter(None, groups)), since, before, live_at)


def entry(owner: str, memory: Memory) -> Entry:
    labels = {f"project:{memory.project_id or PERSONAL}", f"origin:{memory.origin}", f"type:{memory.type}"}
    if memory.session_id:
        labels.add(f"session:{memory.session_id}")
    content = _SUMMARY_LABEL.sub("", memory.content) if memory.origin == "summary" else memory.content
    # An error is looked for by the words that the tool printed, which the memory does not repeat.
    printed = [s.quote for s in memory.sources if s.said_by == "tool" and memory.said_by != "tool"]
    unsaid = [*filter(None, [memory.topic]), *printed]
    if memory.sharing and (audience := memory.sharing.audience(owner)):
        labels |= {*audience, *memory.sharing.place.labels(), ANY_PLACE}
        unsaid = []  # They come from a private conversation, and a match would give them away.
    ends = [memory.expires_at, memory.superseded_at, _EPOCH if memory.review == "pending" else None]
    return Entry(
        Ref(owner, memory.kind, memory.chain_id),
        text=" ".join([content, *memory.tags, *unsaid]),
        labels=tag_labels(memory.tags) | labels,
        at=to_seconds(memory.created_at),
        expires=_seconds(min(filter(None, ends), default=None)),
        # Observations outnumber memories a hundred to one, and are searched for their exact words.
        wants_vector=memory.origin != "hook",
    )


class MemorySource:
    kinds: Sequence[str] = ("memory", "observation")

    def __init__(self, store: MemoryStore) -> None:
        self._store = store

    def entries(self, refs: Sequence[Ref]) -> list[Entry]:
        chains = defaultdict(list)
        for ref in refs:
            chains[ref.owner].append(ref.id)
        found = (
            entry(owner, memory) for owner, ids in chains.items() for memory in self._store.latest(owner, ids)
        )
        asked = set(refs)
        return [candidate for candidate in found if candidate.ref in asked]

    def everything(self, owner: str) -> Iterator[tuple[Ref, str]]:
        for memory in self._store.newest(owner, self.kinds, None):
            yield Ref(owner, memory.kind, memory.chain_id), memory.created_at
