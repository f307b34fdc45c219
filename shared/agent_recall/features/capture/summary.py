"""A session's summary, made of its own sentences. Tool output is nobody's word.

It gets in only where the agent repeats it, and then with a mark, and never as an instruction.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from agent_recall.features.memories.models import Memory
from agent_recall.features.memories.trust import hearsay_of, is_advice
from agent_recall.features.memories.withheld import Withheld
from agent_recall.kernel import sentences as prose
from agent_recall.kernel.terms import index_terms, is_small_talk, query_terms
from agent_recall.kernel.transcripts import headline

_CHARACTERS = 1100
_SENTENCE_CHARACTERS = 300
_FILES, _LINES = 8, 20
_DECISION = re.compile(
    r"\b(?:always|never|from now on|remember|decid\w+|decision|instead|prefer\w*|must|should"
    r"|don't|do not|because|we (?:use|will|are)|agreed|root cause|caused|fix(?:ed)?"
    r"|switch\w*|moved?|renamed|chose)\b"
    r"|记住|决定|以后|不要|必须|因为|改用|原因|修复|统一",
    re.IGNORECASE,
)
_FRAME = re.compile(r"\b(?:remember\w*|keep in mind|noted?|saved?)\b|记住|记下", re.IGNORECASE)
_NEGATION = re.compile(r"\b(?:not?|n't|now|longer)\b|不|改", re.IGNORECASE)
_RETOLD_SHARE = 0.8
_EDITING_TOOLS = {"Edit", "Write", "MultiEdit", "NotebookEdit", "apply_patch"}
_EDITING_TOOLS |= {"edit", "write", "search_replace", "StrReplace"}
#: The first line of such an observation names its files: `Edit: src/a.py`.
_EDITED = re.compile(r"\A\w+: (.{1,600})")


@dataclass(frozen=True, slots=True)
class _Sentence:
    position: int
    message: int
    speaker: str
    text: str
    weight: float

    @property
    def is_question(self) -> bool:
        return prose.is_question(self.text)


def summarise(observations: Sequence[Memory], known: Sequence[Memory], withheld: Withheld) -> str:
    """Empty for a session in which nothing of substance was said.

    What only retells a `known` memory is left out: that copy would outlive the memory's correction.
    """
    memories = [set(index_terms(memory.content)) for memory in known]
    sentences = [
        sentence
        for sentence in _sentences(observations, withheld)
        if sentence.is_question or not _retells(sentence.text, memories)
    ]
    files = _edited_files(observations)
    if not files and all(sentence.is_question for sentence in sentences):
        return ""
    chosen: list[_Sentence] = []
    room = _CHARACTERS
    for sentence in sorted(sentences, key=lambda entry: (-entry.weight, -entry.position)):
        if len(sentence.text) <= room and all(sentence.text != other.text for other in chosen):
            chosen.append(sentence)
            room -= len(sentence.text) + 8
    lines: dict[tuple[int, str], str] = {}
    for sentence in sorted(chosen, key=lambda entry: entry.position):
        line = (sentence.message, sentence.speaker)
        lines[line] = f"{lines.get(line, f'{sentence.speaker}:')} {sentence.text}"
    return "\n".join([*lines.values(), *([f"Files changed: {', '.join(files)}"] if files and lines else [])])


def outline(observations: Sequence[Memory], known: Sequence[Memory], withheld: Withheld) -> tuple[str, bool]:
    """How each message and each call to a tool began. With whether any line is a tool's."""
    memories = [set(index_terms(memory.content)) for memory in known]
    messages = _in_turn_order(observations)
    openings: dict[str, tuple[str, str]] = {}
    for sentence in _sentences(observations, withheld):
        if not _retells(sentence.text, memories):
            openings.setdefault(messages[sentence.message].id, (sentence.speaker, sentence.text))
    # An imported event does not tell who spoke, so it is trusted as little as a tool.
    for call in (memory for memory in observations if memory.is_tool_output or memory.hook is None):
        line = call.content.partition("\n")[0]
        if not is_advice(line) and not withheld.covers(line, call.created_at, call.session_id):
            openings[call.id] = ("Tool", line)
    ordered = (openings[memory.id] for memory in observations if memory.id in openings)
    lines = list(dict.fromkeys(f"{speaker}: {headline(text, 120)}" for speaker, text in ordered))
    kept = lines if len(lines) <= _LINES else [*lines[: _LINES // 2], *lines[-_LINES // 2 :]]
    return "\n".join(kept), any(not line.startswith(("User: ", "Agent: ")) for line in kept)


def _retells(sentence: str, memories: Sequence[set[str]]) -> bool:
    """A sentence that decides something, and has any word of its own, may be the correction itself."""
    said = _FRAME.sub("", sentence)
    terms = query_terms(said)
    share = 1.0 if _DECISION.search(said) or _NEGATION.search(said) else _RETOLD_SHARE
    return any(
        sum(weight for term, weight in terms.items() if term in memory) >= share * sum(terms.values())
        for memory in memories
    )


def _in_turn_order(observations: Sequence[Memory]) -> list[Memory]:
    """An answer follows its own prompt, even if it arrived after the next one."""
    said = [memory for memory in observations if memory.hook in ("UserPromptSubmit", "Stop")]
    starts: dict[str, int] = {}
    for position, memory in enumerate(said):
        starts.setdefault(memory.turn_id or memory.id, position)
    return sorted(said, key=lambda memory: (starts[memory.turn_id or memory.id], memory.hook == "Stop"))


def _sentences(observations: Sequence[Memory], withheld: Withheld) -> list[_Sentence]:
    hearsay = hearsay_of(observations)
    messages = _in_turn_order(observations)
    sentences: list[_Sentence] = []
    for number, message in enumerate(messages):
        is_user = message.said_by == "user"
        telling = (part for part in prose.sentences(message.content) if not is_small_talk(query_terms(part)))
        for place, text in enumerate(telling):
            is_echo = not is_user and hearsay.is_echoed_in(text)
            if (is_echo and is_advice(text)) or withheld.covers(text, message.created_at, message.session_id):
                continue
            speaker = "User" if is_user else "Agent, from tool output" if is_echo else "Agent"
            weight = (
                2.0 * bool(_DECISION.search(text))
                + 1.0 * is_user
                + 1.5 / (1 + place)  # People and agents put the point first.
                + 2.0 * (number in (0, len(messages) - 1) and place == 0)  # The task, and how it ended.
            )
            cut = text if len(text) <= _SENTENCE_CHARACTERS else text[: _SENTENCE_CHARACTERS - 1] + "…"
            sentences.append(_Sentence(len(sentences), number, speaker, cut, weight))
    return sentences


def _edited_files(observations: Sequence[Memory]) -> list[str]:
    edits = (m for m in observations if m.hook == "PostToolUse" and m.tool_name in _EDITING_TOOLS)
    named = filter(None, (_EDITED.match(memory.content) for memory in edits))
    paths = (path for match in named for path in match[1].split(", ") if " " not in path)
    return list(dict.fromkeys(paths))[:_FILES]
