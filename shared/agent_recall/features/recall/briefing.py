"""What a session starts from: the persona, the project's pages, what others share, and then what happened
last."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest

from agent_recall.features.layers.models import Page
from agent_recall.features.layers.service import LayerService
from agent_recall.features.memories.models import Memory
from agent_recall.features.memories.rows import is_in
from agent_recall.features.memories.shared import Chain, SharedMemories, View
from agent_recall.features.memories.store import MemoryStore
from agent_recall.features.recall.packing import Offer
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.scope import Scope, is_agent

#: Of the persona, of each page, and of the latest memories.
_LINES = 6
_MEMORIES = 8
#: Of what is bound to an agent, and how far a list of what is shared is read.
_BOUND, _READ = 12, 100


class Briefing:
    def __init__(
        self, store: MemoryStore, shared: SharedMemories, layers: LayerService, clock: Clock
    ) -> None:
        self._shared = shared
        self._store = store
        self._layers = layers
        self._clock = clock

    def offers(
        self,
        scope: Scope,
        project_ids: Sequence[str],
        view: View | None,
        chains_before: list[str],
        shared_before: list[Chain],
    ) -> Iterator[Offer]:
        owner, session_id, now = scope.user_id, scope.session_id, self._clock.stamp()
        listed = (
            memory.chain_id for memory in islice(self._store.newest(owner, ["memory"], project_ids), 200)
        )
        # A list may lag behind what was forgotten.
        recent = [memory for memory in self._store.latest(owner, listed) if memory.holds(now)]
        in_project = [memory for memory in recent if memory.project_id]
        before = self._store.latest(owner, chains_before[::-1][:50])
        own = {
            "given before the context was compacted": [memory for memory in before if memory.holds(now)],
            "saved earlier in this session": [m for m in recent if session_id and m.session_id == session_id],
        }
        latest = {
            "a standing preference": [m for m in recent if m.type == "preference"][:_MEMORIES],
            "the latest session here": [m for m in in_project if m.origin == "summary" and not m.is_digest][
                :1
            ],
            "recent in this project": [m for m in in_project if m.origin != "summary"][:_MEMORIES],
        }
        first, last = (
            [Offer([m], why) for why, found in groups.items() for m in found if is_in(m, project_ids)]
            for groups in (own, latest)
        )
        layers = self._layers.read(owner, project_ids, _LINES)
        yield from first
        shared: list[Offer] = []
        if view:
            given = self._shared.readable(view, shared_before[::-1][:50]).values() if shared_before else ()
            yield from (Offer([m], "given before the context was compacted") for m in given if m.holds(now))
            bound = _holding(self._shared.bound(view), now, _BOUND) if is_agent(owner) else ()
            yield from (Offer([m], "bound to this agent", "Bound to you") for m in bound)
            latest_shared = _holding(self._shared.newest(view, with_chats=False), now, _LINES)
            shared = [Offer([m], "shared lately", "Shared with the user") for m in latest_shared]
        yield from _lines(layers.persona, "the persona") if layers.persona else ()
        # Each page's best line comes before any page's second.
        pages = (_lines(page, f"the page on {page.topic}") for page in layers.scenarios)
        for turn in zip_longest(shared, *pages):
            yield from filter(None, turn)
        yield from last


def _holding(memories: Iterable[Memory], now: str, most: int) -> list[Memory]:
    return list(islice((memory for memory in islice(memories, _READ) if memory.holds(now)), most))


def _lines(page: Page, why: str) -> list[Offer]:
    return [
        Offer(line.memories, why, page.topic, line.text if line.condensed else None) for line in page.lines
    ]
