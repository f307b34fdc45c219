"""A summary would repeat what was distilled from its session, and without that memory's cautions."""

from collections.abc import Iterator, Sequence

from agent_recall.features.memories.rows import is_in
from agent_recall.features.memories.store import MemoryStore
from agent_recall.features.recall.packing import Offer
from agent_recall.kernel.sentences import sentences


def with_memories_for_their_words(
    store: MemoryStore, owner: str, offers: Iterator[Offer], project_ids: Sequence[str] | None, now: str
) -> Iterator[Offer]:
    """A sentence that became a memory is given as that memory. Those that may be stale come last."""
    stale: list[Offer] = []
    for offer in offers:
        summary = offer.memories[0]
        if summary.origin != "summary" or summary.author or offer.condensed or not summary.session_id:
            yield offer
            continue
        text = summary.content
        for memory in store.citing(owner, summary.session_id):
            if not (memory.holds(now) and is_in(memory, project_ids)):
                continue
            quotes = (source.quote for source in memory.sources if source.session_id == summary.session_id)
            if (rest := _without(text, {part for quote in quotes for part in sentences(quote)})) != text:
                text, instead = rest, offer._replace(memories=[memory])
                if memory.stale_files:
                    stale.append(instead)
                else:
                    yield instead
        if text:
            yield offer._replace(memories=[summary.model_copy(update={"content": text})])
    yield from stale


def _without(summary: str, quoted: set[str]) -> str:
    """Each line is a speaker and their sentences."""
    lines = []
    for line in summary.split("\n"):
        speaker, _, words = line.partition(": ")
        if quoted.isdisjoint(said := list(sentences(words))):
            lines.append(line)
        elif left := [sentence for sentence in said if sentence not in quoted]:
            lines.append(f"{speaker}: {' '.join(left)}")
    return "\n".join(lines)
