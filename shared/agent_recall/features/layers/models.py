from typing import Literal

from pydantic import Field

from agent_recall.features.memories.models import Memory
from agent_recall.kernel.ids import digest
from agent_recall.kernel.schema import Schema

PERSONA = "About the user"


def seal(memory: Memory) -> str:
    """Stands for a memory with just these words."""
    return digest(memory.id, memory.content)[:16]


class StoredLine(Schema):
    """A model's sentence. It is shown only while all that it rests on still holds, word for word."""

    text: str
    seals: list[str]


class StoredPage(Schema):
    topic: str
    #: The most important first.
    chains: list[str]
    lines: list[StoredLine] = Field(default_factory=list)
    #: What a model was last shown.
    shown: list[str] = Field(default_factory=list)


class Line(Schema):
    text: str
    #: Whether a model wrote it. If not, it is the one memory's own text.
    condensed: bool
    memories: list[Memory]


class Page(Schema):
    layer: Literal["L2", "L3"]
    topic: str
    lines: list[Line]


class Layers(Schema):
    persona: Page | None
    scenarios: list[Page]
