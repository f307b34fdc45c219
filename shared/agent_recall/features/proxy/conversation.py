"""One request's messages as turns, and the same request with memory added to some of them."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256

from agent_recall.features.proxy import speech
from agent_recall.features.proxy.dialects import Dialect, Message, texts_of, word
from agent_recall.features.proxy.spans import Span, members
from agent_recall.kernel.ids import new_id

MOST_MESSAGES = 20_000
_SYSTEM = ("system", "developer")


@dataclass(frozen=True, slots=True)
class Turn:
    #: Stands for its prompt and all before it. Answers do not count, as clients prune them.
    key: str
    position: int
    #: Empty for the summary that a compacted conversation goes on from.
    prompt: str


class Conversation:
    """Raises ValueError or RecursionError for a body that is not a request of this dialect."""

    def __init__(self, dialect: Dialect, body: bytes) -> None:
        self.dialect, self._text = dialect, body.decode()
        found = members(self._text, 0, dialect.listed)
        listed = found.pop(dialect.listed, Span(None, 0, 0))
        self._spans: list[Span] = [listed] if isinstance(listed.value, str) else listed.value
        if not isinstance(self._spans, list) or len(self._spans) > MOST_MESSAGES:
            raise ValueError("no messages, or too many")
        self.fields = {name: span.value for name, span in found.items()}
        self.messages = [self._read(span.value) for span in self._spans]
        #: The provider holds what came before, under this id.
        self.follows = word(self.fields, "previous_response_id")
        self.is_partial = bool(self.follows or self.fields.get("conversation"))
        #: What the turns' keys start from.
        self.seed = self.follows or (new_id() if self.is_partial else "")
        self.turns: list[Turn] = []
        #: How many of the turns came before the latest compaction, if there was one.
        self.compacted_after: int | None = None
        self._find_turns()

    @property
    def has_tools(self) -> bool:
        return bool(self.fields.get("tools")) or any(m.role == "additional_tools" for m in self.messages)

    @property
    def new_turn(self) -> Turn | None:
        """The last one, if the model has yet to answer it. The start of an answer may be given."""
        if not self.turns:
            return None
        after = [m for m in self.messages[self.turns[-1].position + 1 :] if m.role not in _SYSTEM]
        is_answered = any(m.calls or m.results for m in after) or any(m.role != "user" for m in after[:-1])
        return None if is_answered else self.turns[-1]

    @property
    def step(self) -> int:
        """How often the model has spoken in the last turn. A retry is at the same step."""
        start = self.turns[-1].position if self.turns else 0
        return sum(message.role == "assistant" for message in self.messages[start:])

    def instructions(self) -> Iterator[str]:
        yield from texts_of(self.fields.get(self.dialect.system))
        yield from (text for message in self.messages if message.role in _SYSTEM for text in message.texts)

    def texts_of_user(self) -> Iterator[str]:
        return (text for message in self.messages if message.role == "user" for text in message.texts)

    def new_results(self) -> Iterator[tuple[str, str, object, object]]:
        """The id, tool, arguments and result of each call since the model last spoke."""
        last = max((at for at, m in enumerate(self.messages) if m.role == "assistant"), default=-1)
        calls = {name: call for message in self.messages for name, call in message.calls.items()}
        for message in self.messages[last + 1 :]:
            for name, result in message.results.items():
                yield name, *calls.get(name, ("tool", "")), result

    def with_added(self, additions: Mapping[str, str]) -> bytes:
        """Each text goes at the end of the prompt of the turn that has its key."""
        parts, done = [], 0
        for turn in (turn for turn in self.turns if turn.key in additions):
            content = self._spans[turn.position]
            if isinstance(content.value, dict):
                content = self._place(content)
            parts += [self._text[done : content.start], self._extended(content, additions[turn.key])]
            done = content.end
        return "".join([*parts, self._text[done:]]).encode()

    def _place(self, message: Span) -> Span:
        """Its content, or the lone text in it where that must come out as a plain text does."""
        content = members(self._text, message.start, "content")["content"]
        parts = content.value if isinstance(content.value, list) else []
        if len(parts) == 1 and not self.dialect.takes_parts:
            return members(self._text, parts[0].start)["text"]
        return content

    def _extended(self, content: Span, addition: str) -> str:
        spelt = self._text[content.start : content.end]
        part = json.dumps({"type": self.dialect.text_part, "text": addition}, ensure_ascii=False)
        if isinstance(content.value, list):
            return f"{spelt[:-1]},{part}]"
        if self.dialect.takes_parts:
            return f'[{{"type":"text","text":{spelt}}},{part}]'
        return spelt[:-1] + json.dumps(f"\n\n{addition}", ensure_ascii=False)[1:]

    def _read(self, entry: object) -> Message:
        if isinstance(entry, dict):
            return self.dialect.message(entry)
        is_prompt = isinstance(entry, str) and len(self._spans) == 1
        return Message("user", [str(entry)]) if is_prompt else Message("")

    def _find_turns(self) -> None:
        key = self.seed
        for position, message in enumerate(self.messages):
            is_summary = message.role == "user" and speech.is_summary(message.texts)
            if is_summary or message.role == "compaction":
                self.compacted_after = len(self.turns)
            if message.role != "user" or not message.texts:
                continue
            prompt = speech.typed(message.texts, follows_tool=bool(message.results))
            if prompt or is_summary:
                words = f"{key}\0{prompt or message.texts}".encode(errors="replace")
                key = sha256(words).hexdigest()[:32]
                self.turns.append(Turn(key, position, prompt))
