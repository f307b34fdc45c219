"""Takes back what was distilled from words that are gone."""

from collections.abc import Callable, Iterable
from functools import partial

from agent_recall.features.memories import withheld
from agent_recall.features.memories.models import Memory, Source
from agent_recall.features.memories.store import Change, Head, MemoryStore
from agent_recall.kernel.ids import derived_id
from agent_recall.ports.table import Delete, until_settled


def withdraw(
    store: MemoryStore, owner: str, memories: Iterable[Memory], is_gone: Callable[[Source], bool]
) -> list[Memory]:
    """Return those that were removed. What was also said elsewhere goes on in the words said there."""

    def attempt(chain_id: str) -> Memory | None:
        head = store.head(owner, chain_id)
        if (memory := head.memory) is None or not any(map(is_gone, memory.sources)):
            return None
        left = [source for source in memory.sources if not is_gone(source)]
        has_its_words = memory.version > 1 or is_gone(memory.sources[0])
        if memory.origin != "distilled" or not has_its_words:
            store.commit(owner, [store.amended(head, sources=left)])
            return None
        heirs = [source for source in left if source.said_by == memory.said_by]
        store.commit(owner, [Change(head, None), *([Change(Head(), _heir(memory, heirs))] if heirs else [])])
        return memory

    return list(filter(None, (until_settled(partial(attempt, memory.chain_id)) for memory in memories)))


def restore(store: MemoryStore, owner: str, chain_id: str, by: str | None = None) -> None:
    """Let a superseded memory hold again; with `by`, only if that is what superseded it."""

    def attempt() -> None:
        head = store.head(owner, chain_id)
        if (memory := head.memory) and memory.superseded_at and by in (None, memory.superseded_by):
            mark = Delete(withheld.key(owner, memory.project_id, memory.id))
            store.commit(owner, [store.amended(head, superseded_at=None, superseded_by=None)], mark)

    until_settled(attempt)


def _heir(memory: Memory, sources: list[Source]) -> Memory:
    first = sources[0]
    chain_id = derived_id("heir", memory.chain_id)
    lineage = {"id": chain_id, "chain_id": chain_id, "version": 1, "parent_id": None, "created_at": first.at}
    place = {
        "session_id": first.session_id,
        "client": first.client,
        "branch": None,
        "commit": None,
        "unmerged": False,
    }
    words = {"content": first.quote, "sources": sources, "extractor": "rules", "topic": None, "tags": []}
    return memory.model_copy(
        update=lineage | place | words | {"files": {}, "stale_files": [], "sharing": None}
    )
