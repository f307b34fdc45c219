"""The turns that a piece of work names, whether hooks captured them or a transcript holds them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice

from agent_recall.features.distill.work import Span, Work
from agent_recall.features.history.header import Header
from agent_recall.features.history.store import HistoryStore, Stored
from agent_recall.features.memories import rows
from agent_recall.features.memories.fields import MAX_QUOTE, Speaker
from agent_recall.features.memories.models import Memory, Source
from agent_recall.features.memories.store import MemoryStore
from agent_recall.features.memories.trust import Hearsay
from agent_recall.features.memories.withheld import Withheld
from agent_recall.kernel.scope import Checkout
from agent_recall.kernel.sentences import sentences
from agent_recall.kernel.transcripts import client_of
from agent_recall.ports.table import Table, until_settled

_ROLES: dict[str, Speaker] = {"user": "user", "assistant": "agent", "tool": "tool"}
#: So many earlier events are searched for background, and for what tools have said.
_LOOK_BACK = 100
#: Of a whole session, the last so many are read.
_MOST_TURNS = 1000


@dataclass(frozen=True, slots=True)
class Turn:
    name: str
    said_by: Speaker
    text: str
    at: str
    project_id: str | None
    session_id: str | None
    client: str | None
    checkout: Checkout
    is_in_transcript: bool = False
    is_error: bool = False
    is_background: bool = False

    def source(self, quote: str) -> Source:
        return Source(
            quote=quote[:MAX_QUOTE],
            said_by=self.said_by,
            at=self.at,
            session_id=self.session_id,
            client=self.client,
            observation_id=None if self.is_in_transcript else self.name,
            position=int(self.name) if self.is_in_transcript else None,
        )


def hearsay_of(turns: Sequence[Turn]) -> Hearsay:
    by_tools = (turn.text[:20_000] for turn in turns if turn.said_by == "tool")
    return Hearsay(by_tools, (turn.text for turn in turns if turn.said_by == "user"))


def cut(turns: Iterable[Turn], spans: Sequence[Span], forgotten: Withheld) -> list[Turn]:
    """What the spans show of the turns that are still there, without what has been forgotten."""
    by_name, shown = {turn.name: turn for turn in turns}, []
    for name, own in groupby(spans, lambda span: span.turn):
        if turn := by_name.get(name):
            parts = list(own)
            text = "\n\n".join(turn.text[span.start : span.stop] for span in parts)
            for sentence in sentences(text) if forgotten.covers_any(turn.at) else ():
                if forgotten.covers(sentence, turn.at, turn.session_id):
                    text = text.replace(sentence, "")
            if text.strip():
                shown.append(replace(turn, text=text.strip(), is_background=parts[0].is_background))
    return shown


class Conversations:
    def __init__(self, table: Table, memories: MemoryStore, history: HistoryStore) -> None:
        self._table = table
        self._memories = memories
        self._history = history

    def turns(self, owner: str, work: Work) -> list[Turn]:
        """In order, after some earlier ones as background. What was undone or forgotten is left out."""
        if work.transcript:
            return until_settled(lambda: self._of_transcript(owner, work))
        own = sorted(self._memories.latest(owner, work.chains), key=lambda memory: memory.created_at)
        if not own or not work.session_id:
            return list(map(_of_observation, own))
        undone = self._history.undone_texts(owner, work.client or "", work.session_id)
        earlier = [m for m in self._before(owner, work.session_id, own[0]) if m.chain_id not in work.chains]
        undone_turns = {memory.turn_id for memory in (*earlier, *own) if memory.content in undone} - {None}
        return [
            replace(_of_observation(memory), is_background=memory.chain_id not in work.chains)
            for memory in (*earlier, *own)
            if memory.content not in undone and memory.turn_id not in undone_turns
        ]

    def whole(self, owner: str, work: Work, first: Turn | None = None) -> list[Turn]:
        """The work's session with its tool calls, from `first` or as far back as is read."""

        def imported() -> list[Turn]:
            for header in self._history.headers(owner, [work.transcript or ""]).values():
                start = int(first.name) if first else max(header.message_count - _MOST_TURNS, 0)
                return list(spoken(header, self._history.messages(owner, header, start), with_calls=True))
            return []

        if work.transcript:
            return until_settled(imported)
        events = self._events(owner, work, None if first else _MOST_TURNS)
        said = [memory.chain_id for memory in events if memory.is_tool_output or memory.said_by != "tool"]
        return [t for t in self.turns(owner, work.model_copy(update={"chains": said})) if not t.is_background]

    def has_ended(self, owner: str, work: Work) -> bool:
        """Its summary is among a session's last events."""
        return [memory.hook for memory in self._events(owner, work, 5)][:1] == ["SessionEnd"]

    def _events(self, owner: str, work: Work, limit: int | None) -> Iterator[Memory]:
        found = self._memories.of_session(owner, work.session_id or "", newest_first=True, limit=limit)
        return (memory for memory in found if memory.origin == "hook" and memory.client == work.client)

    def holds(self, owner: str, work: Work, source: Source) -> bool:
        """Whether the words that were quoted are still stored."""
        if source.position is None:
            texts = [memory.content for memory in self._memories.latest(owner, [source.observation_id or ""])]
        else:
            one = work.model_copy(update={"start": source.position, "stop": source.position + 1})
            texts = [turn.text for turn in until_settled(lambda: self._of_transcript(owner, one, 0))]
        return any(all(word in text for word in source.quote.split()) for text in texts)

    def _before(self, owner: str, session_id: str, first: Memory) -> list[Memory]:
        partition, upto = rows.session_key(owner, session_id).pk, f"MEM#{first.created_at}"
        pointers = self._table.query(partition, prefix="MEM#", upto=upto, descending=True, limit=_LOOK_BACK)
        found = self._memories.latest(owner, [item.data["chain"] for item in pointers][::-1])
        said = (m for m in found if m.origin == "hook" and (m.is_tool_output or m.said_by != "tool"))
        return [memory for memory in said if memory.client == first.client]

    def _of_transcript(self, owner: str, work: Work, look_back: int = _LOOK_BACK) -> list[Turn]:
        first, found = max(work.start - look_back, 0), []
        for header in self._history.headers(owner, [work.transcript or ""]).values():
            messages = islice(self._history.messages(owner, header, first), work.stop - first)
            found += [replace(t, is_background=int(t.name) < work.start) for t in spoken(header, messages)]
        return found


def _of_observation(memory: Memory) -> Turn:
    return Turn(
        memory.chain_id,
        memory.said_by,
        memory.content,
        memory.created_at,
        memory.project_id,
        memory.session_id,
        memory.client,
        Checkout.model_construct(
            branch=memory.branch, commit=memory.commit, unmerged=memory.unmerged, files=memory.files
        ),
        is_error=memory.hook == "PostToolUseFailure",
    )


def spoken(
    header: Header, messages: Iterable[tuple[int, Stored]], *, with_calls: bool = False
) -> Iterator[Turn]:
    """What the system adds is nobody's word, and what a sub-agent is told is not the user's."""
    checkout, client = Checkout(branch=(header.branch or "")[:250] or None), client_of(header.source)
    for position, message in messages:
        is_call = message.get("kind") == "call"
        is_aside = header.is_undone(position) or message.get("sidechain") or (is_call and not with_calls)
        if message["role"] in _ROLES and not is_aside:
            said = (str(position), _ROLES[message["role"]], message["text"], message["at"])
            place = (header.project_id, header.native_id, client, checkout)
            yield Turn(*said, *place, is_in_transcript=True, is_error=bool(message.get("isError")))
