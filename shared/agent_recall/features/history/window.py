"""The stretch of a session that a page shows, in a time that does not grow with the session."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice

from agent_recall.features.history.header import Header
from agent_recall.features.history.models import Message
from agent_recall.features.history.service import message_of
from agent_recall.features.history.store import HistoryStore, Stored

#: The messages in a window, those of them before a hit, and the most that are read to fill one.
_SHOWN, _LEAD, _READ = 60, 6, 3000
_CHARACTERS = 300_000


@dataclass(slots=True)
class Window:
    #: The positions that it covers, hidden messages included.
    start: int
    end: int
    messages: list[Message] = field(default_factory=list)

    def entries(self) -> list[tuple[Message, list[Message]]]:
        """Each message; a tool call with its results."""
        entries: list[tuple[Message, list[Message]]] = []
        calls: dict[str | None, list[Message]] = {}
        for message in self.messages:
            if message.kind == "result" and message.call_id in calls:
                calls[message.call_id].append(message)
            else:
                entries.append((message, []))
                if message.kind == "call" and message.call_id:
                    calls[message.call_id] = entries[-1][1]
        return entries


@dataclass(frozen=True, slots=True)
class Windows:
    store: HistoryStore
    owner: str
    header: Header
    hidden_roles: Collection[str]

    def after(self, start: int, *, pinned: int | None = None) -> Window:
        """The `pinned` message is shown whatever its role."""
        messages, last = self._take(self.store.messages(self.owner, self.header, start), _SHOWN, pinned)
        return Window(start, start if last is None else last + 1, messages)

    def before(self, end: int, count: int = _SHOWN) -> Window:
        messages, first = self._take(self._backwards(end), count, None)
        return Window(first or 0, end, messages[::-1])

    def around(self, position: int) -> Window:
        position = min(position, max(self.header.message_count - 1, 0))
        lead, rest = self.before(position, _LEAD), self.after(position, pinned=position)
        return Window(lead.start, rest.end, [*lead.messages, *rest.messages])

    def _backwards(self, end: int) -> Iterator[tuple[int, Stored]]:
        for chunk, first, _ in reversed(self.header.placed()):
            if first < end:
                stored = self.store.chunks(self.owner, [(self.header, chunk)])[chunk.name]
                yield from reversed(list(enumerate(stored[: end - first], first)))

    def _take(
        self, found: Iterator[tuple[int, Stored]], count: int, pinned: int | None
    ) -> tuple[list[Message], int | None]:
        messages, size, position = [], 0, None
        for position, stored in islice(found, _READ):
            if stored["role"] not in self.hidden_roles or position == pinned:
                messages.append(message_of(self.header, position, stored))
                size += min(len(stored["text"]), _CHARACTERS // 20)
            if len(messages) == count or size > _CHARACTERS:
                break
        return messages, position
