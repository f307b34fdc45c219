"""What the index is told of sessions: a document for each passage of each message."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from agent_recall.features.history.header import KIND, NO_PROJECT, Header, spans
from agent_recall.features.history.store import HistoryStore, PartMissing
from agent_recall.features.indexing.models import Entry, Ref
from agent_recall.kernel.clock import to_seconds
from agent_recall.kernel.transcripts import client_of
from agent_recall.ports.table import until_settled

log = logging.getLogger(__name__)

SHOWN = "shown"
#: Answers and tool output are nine tenths of the text. Of those, only an answer's opening is embedded.
_OPENING = 400


def own_labels(header: Header) -> frozenset[str]:
    return frozenset(
        {
            f"project:{header.project_id or NO_PROJECT}",
            f"source:{header.source}",
            f"source:{client_of(header.source)}",
            f"environment:{(header.environment or '').casefold()}",
            f"session:{header.parent_id or header.id}",
        }
    )


def _labels(lineage: Sequence[Header]) -> frozenset[str]:
    """A sub-agent's words pass whatever filter its parents do."""
    labels = frozenset[str]().union(*map(own_labels, lineage), [f"session:{lineage[0].id}"])
    return labels if any(header.hidden for header in lineage) else labels | {SHOWN}


class HistorySource:
    kinds: Sequence[str] = (KIND,)

    def __init__(self, store: HistoryStore) -> None:
        self._store = store

    def entries(self, refs: Sequence[Ref]) -> list[Entry]:
        by_owner = defaultdict(list)
        for ref in refs:
            by_owner[ref.owner].append(ref)
        return [entry for owned in by_owner.values() for entry in self._readable(owned)]

    def everything(self, owner: str) -> Iterator[tuple[Ref, str]]:
        for header in self._store.all(owner):
            for ref in spans(owner, header.id, 0, header.passage_count, most=10_000):
                yield ref, header.last_at

    def _readable(self, refs: Sequence[Ref]) -> list[Entry]:
        """One damaged session must not hold up the index."""
        try:
            return until_settled(partial(self._entries, refs))
        except PartMissing as error:
            if len(refs) > 1:
                return [*self._readable(refs[: len(refs) // 2]), *self._readable(refs[len(refs) // 2 :])]
            log.debug("%s", error)
            return []

    def _entries(self, refs: Sequence[Ref]) -> list[Entry]:
        owner, places = refs[0].owner, {ref: ref.numbered for ref in refs}
        lineages = self._store.lineages(owner, (name for name, _ in places.values()))
        labels = {name: _labels(lineage) for name, lineage in lineages.items()}
        wanted = [(lineages[name][0], number) for name, number in places.values() if name in lineages]
        passages, entries = self._store.passages(owner, wanted), []
        for ref, (name, number) in places.items():
            if passage := passages.get((name, number)):
                message = passage.message
                text = f"{message['toolName']} {passage.text}" if "toolName" in message else passage.text
                is_prompt = message["role"] == "user"
                is_embedded = is_prompt or (message["role"] == "assistant" and passage.part == 0)
                at, length = to_seconds(message["at"]), None if is_prompt else _OPENING
                entries.append(Entry(ref, text, labels[name], at, wants_vector=is_embedded, embedded=length))
            elif number == 0 and name in lineages and (header := lineages[name][0]).caption:
                entries.append(Entry(ref, header.caption, labels[name], to_seconds(header.last_at)))
        return entries
