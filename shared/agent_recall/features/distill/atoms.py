"""A statement that was found in a conversation, before it is compared with what is known."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from agent_recall.features.distill.conversation import Turn
from agent_recall.features.memories.fields import Speaker, Type
from agent_recall.features.memories.models import Memory, Source
from agent_recall.kernel.ids import derived_id
from agent_recall.kernel.redaction import redact

Action = Literal["add", "merge", "supersede", "contradict", "skip"]


@dataclass(slots=True)
class Atom:
    content: str
    type: Type
    turn: Turn
    quote: str
    extractor: Literal["rules", "model"]
    #: Whose word it is, where that is not the turn's speaker.
    said_by: Speaker | None = None
    needs_review: bool = False
    is_personal: bool = False
    topic: str | None = None
    more_sources: list[Source] = field(default_factory=list)
    #: What a model advises, and the chain that it means.
    action: Action = "add"
    target: str | None = None

    def memory(self, turns: Sequence[Turn], now: str, *, is_isolated: bool) -> Memory:
        """It is dated by when it was said. Its files are taken as the last of the turns left them."""
        turn, content, said_by = self.turn, redact(self.content), self.said_by or self.turn.said_by
        chain_id = derived_id("atom", turn.client, turn.session_id, turn.at, self.quote, content)
        project_id = None if self.is_personal and not is_isolated else turn.project_id
        latest = {path: seen for other in turns for path, seen in other.checkout.files.items()}
        files = {path: latest[path] for path in latest if os.path.basename(path) in f"{content} {self.quote}"}
        facts = dict(turn.checkout) | {"files": dict(list(files.items())[:16])}
        return Memory(
            id=chain_id,
            chain_id=chain_id,
            content=content,
            origin="distilled",
            type=self.type,
            topic=self.topic,
            extractor=self.extractor,
            project_id=project_id,
            session_id=turn.session_id,
            client=turn.client,
            said_by=said_by,
            review="pending" if self.needs_review or said_by == "tool" else None,
            sources=[turn.source(self.quote), *self.more_sources],
            created_at=turn.at,
            updated_at=now,
            **(facts if project_id else {}),
        )
