"""What a session starts from: the persona, the project's pages, and then what happened last."""

from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest

from agent_recall.features.layers.models import Page
from agent_recall.features.layers.service import LayerService
from agent_recall.features.memories.rows import PERSONAL
from agent_recall.features.memories.store import MemoryStore
from agent_recall.features.recall.packing import Offer
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.scope import Scope

#: Of the persona, of each page, and of the latest memories.
_LINES = 6
_MEMORIES = 8


class Briefing:
    def __init__(self, store: MemoryStore, layers: LayerService, clock: Clock) -> None:
        self._store = store
        self._layers = layers
        self._clock = clock

    def offers(self, scope: Scope, project_ids: Sequence[str], chains_before: list[str]) -> Iterator[Offer]:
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
            "the latest session here": [m for m in in_project if m.origin == "summary"][:1],
            "recent in this project": [m for m in in_project if m.origin != "summary"][:_MEMORIES],
        }
        first, last = (
            [
                Offer([m], why)
                for why, found in groups.items()
                for m in found
                if (m.project_id or PERSONAL) in project_ids
            ]
            for groups in (own, latest)
        )
        layers = self._layers.read(owner, project_ids, _LINES)
        yield from first
        yield from _lines(layers.persona, "the persona") if layers.persona else ()
        # Each page's best line comes before any page's second.
        for turn in zip_longest(*(_lines(page, f"the page on {page.topic}") for page in layers.scenarios)):
            yield from filter(None, turn)
        yield from last


def _lines(page: Page, why: str) -> list[Offer]:
    return [
        Offer(line.memories, why, page.topic, line.text if line.condensed else None) for line in page.lines
    ]
