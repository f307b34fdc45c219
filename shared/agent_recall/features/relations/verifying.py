"""Checks a memory against what it says that it came from."""

from typing import Literal

from agent_recall.features.history.store import HistoryStore
from agent_recall.features.memories.derivations import Derivations
from agent_recall.features.memories.models import Memory, Source
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.store import MemoryStore
from agent_recall.kernel import transcripts
from agent_recall.kernel.clock import Clock, age, to_seconds
from agent_recall.kernel.schema import Schema
from agent_recall.kernel.scope import Scope

Finding = Literal["found", "changed", "gone"]
_WORDS = {"found": "found as quoted", "changed": "no longer reads so", "gone": "no longer stored"}


class CheckedSource(Source):
    finding: Finding


class Verified(Schema):
    memory: Memory
    sources: list[CheckedSource]
    #: The chains of the memories that it was made of, and whether each is still stored.
    made_of: dict[str, bool]
    #: Why not to rely on it.
    doubts: list[str]

    def text(self, now: float) -> str:
        memory = self.memory
        facts = {
            "exists": "true",
            "id": memory.id,
            "type": memory.type,
            "version": f"{memory.version} ({'latest' if memory.is_latest else 'superseded'})",
            "age": age(now - to_seconds(memory.created_at)),
            "accessCount": memory.access_count,
            "expiresAt": memory.expires_at or "never",
            "saidBy": memory.said_by,
            "doubts": "; ".join(self.doubts) or "none",
        }
        lines = [f"{name}: {value}" for name, value in facts.items()]
        lines += (
            f"source: the {s.said_by} in session {s.session_id} at {s.at[:16]}, {_WORDS[s.finding]}"
            for s in self.sources
        )
        lines += (
            f"source: memory {name}, {'stored' if is_there else _WORDS['gone']}"
            for name, is_there in self.made_of.items()
        )
        return "\n".join(lines if self.sources or self.made_of else [*lines, "source: none is recorded"])


class Verifier:
    def __init__(
        self,
        store: MemoryStore,
        memories: MemoryService,
        history: HistoryStore,
        derivations: Derivations,
        clock: Clock,
    ) -> None:
        self._store = store
        self._memories = memories
        self._history = history
        self._derivations = derivations
        self._clock = clock

    def verify(self, scope: Scope, memory_id: str) -> Verified:
        """Of another's memory, only its standing: its sources are theirs."""
        memory, owner = self._memories.get(scope, memory_id), scope.user_id
        sources = [
            CheckedSource(**dict(source), finding=self._look(owner, source)) for source in memory.sources
        ]
        chains = [] if memory.author else self._derivations.sources(owner, memory.chain_id)
        stored = self._store.existing(owner, chains)
        doubts = {
            "there is a later version": not memory.is_latest,
            "it has expired": memory.has_expired(self._clock.stamp()),
            "it waits for the user's approval": memory.review == "pending",
            "none of its sources bears it out any more": sources
            and all(s.finding != "found" for s in sources),
        }
        branch = scope.checkout.branch if scope.checkout else None
        return Verified(
            memory=memory,
            sources=sources,
            made_of={name: name in stored for name in chains},
            doubts=[*(doubt for doubt, holds in doubts.items() if holds), *memory.cautions(branch)],
        )

    def _look(self, owner: str, source: Source) -> Finding:
        texts = [m.content for m in self._store.latest(owner, filter(None, [source.observation_id]))]
        if source.position is not None and source.client and source.session_id:
            name = transcripts.session_id(source.client, source.session_id)
            for header in self._history.headers(owner, [name]).values():
                _, message = next(self._history.messages(owner, header, source.position), (0, None))
                texts += [message["text"]] if message and not header.is_undone(source.position) else []
        if not texts:
            return "gone"
        return "found" if any(_letters(source.quote) in _letters(text) for text in texts) else "changed"


def _letters(text: str) -> str:
    """A quote is cut and spaced anew."""
    return "".join(filter(str.isalnum, text))
