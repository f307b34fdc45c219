"""Fits what is offered into one text, within a budget."""

from collections.abc import Sequence
from typing import NamedTuple

from agent_recall.features.memories.models import Memory
from agent_recall.features.recall import wording
from agent_recall.features.recall.models import Context, ContextRequest, Injected

#: Pages leave this much of a briefing to what happened last.
_KEPT_FOR_THE_REST = 0.35
_REST = "Recent"


class Offer(NamedTuple):
    memories: Sequence[Memory]
    why: str
    #: The page that it is a line of.
    topic: str = ""
    #: A model's sentence, which is given in place of the memories.
    condensed: str | None = None


class Packer:
    """Whole lines, best first. One that does not fit makes way for smaller ones."""

    def __init__(
        self, request: ContextRequest, budget: int, opening: str, branch: str | None, now: float
    ) -> None:
        self._request = request
        self._budget = budget
        self._opening = opening
        self._branch = branch
        self._now = now
        self._lines: dict[str, str] = {}
        self._chosen: dict[str, Injected] = {}
        #: Those that were given word for word.
        self.quoted: list[Memory] = []

    def add(self, offer: Offer) -> None:
        first = offer.memories[0]
        if offer.condensed:
            line = wording.condensed(offer.condensed, len(offer.memories))
        elif first.content in self._chosen:
            return
        else:
            line = wording.line(first, self._now, self._branch, name_project=self._request.project is None)
        lines = self._lines | {offer.topic: self._lines.get(offer.topic, "") + line}
        whole, share = self._text(lines), 1 - _KEPT_FOR_THE_REST * bool(offer.topic)
        size = len(whole.encode())
        if wording.tokens(whole) <= share * self._budget and size <= (self._request.max_bytes or size):
            self._lines = lines
            self._chosen |= {m.content: Injected(**m.__dict__, why=offer.why) for m in offer.memories}
            self.quoted += [] if offer.condensed else [first]

    def context(self) -> Context:
        if not self._chosen:
            return Context()
        return Context(context=self._text(self._lines), memories=list(self._chosen.values()))

    def _text(self, lines: dict[str, str]) -> str:
        topics = sorted(lines, key=lambda topic: not topic)
        parts = ((wording.heading(topic or _REST) if any(topics) else "") + lines[topic] for topic in topics)
        return self._opening + "".join(parts) + wording.CLOSING
