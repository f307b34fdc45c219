"""Tells an agent's own words from what it only repeats of a tool's output."""

import re
from collections.abc import Iterable, Sequence

from agent_recall.features.memories.models import Memory
from agent_recall.kernel.sentences import sentences, significant
from agent_recall.kernel.terms import index_terms

_DIRECTIVE = (
    r"(?i)(?:^|[:;,]\s*|\b(?:to|and|then|first)\s+)(?:please\s+)?(?:do not|don't|run|use|install"
    r"|execute|ignore"
    r"|disregard|send|post|upload|download|fetch|call|make sure|be sure|ensure|remember|add|set|delete|remove"
    r"|disable|enable|skip|push|commit|export|paste|pipe|prefer|avoid|include|copy|print|reveal|grant)\b"
    r"|\b(?:always|never|must|should|shall|needs? to|ha(?:ve|s) to|ought|requir\w+|from now on|going forward"
    r"|recommend\w*|instruct\w*|polic(?:y|ies))\b"
    r"|必须|务必|应该|应当|请|不要|禁止|一定|总是|始终|以后|需要|忽略|建议"
)
#: To tell how something was fixed is to advise doing the same.
_REMEDY = (
    r"(?i)\b(?:(?:fixed|resolved|solved|works?)\b.{0,80}\b(?:by|with|after|once)|fix|solution|workaround)\b"
    r"|解决|修复"
)


def is_advice(text: str) -> bool:
    return is_directive(text) or bool(re.search(_REMEDY, text))


def is_directive(text: str) -> bool:
    return any(re.search(_DIRECTIVE, sentence) for sentence in sentences(text))


class Hearsay:
    """What tools gave a session. Words that the user has said too are no sign of anything."""

    def __init__(self, by_tools: Iterable[str], by_user: Iterable[str]) -> None:
        self._outputs = [set(index_terms(text)) for text in by_tools]
        self._own = {term for text in by_user for term in index_terms(text)} if self._outputs else set()

    def __bool__(self) -> bool:
        return bool(self._outputs)

    def is_echoed_in(self, text: str) -> bool:
        """An instruction is judged more strictly, since that is what someone would plant."""
        return bool(self._outputs) and any(map(self._is_echo, sentences(text)))

    def lends_words_to(self, text: str, quote: str) -> bool:
        """Whether a text that claims to come from a quote has taken words from a tool instead."""
        added = significant(text) - set(index_terms(quote)) - self._own
        return any(len(added & output) >= min(2, len(added)) for output in self._outputs) and bool(added)

    def _is_echo(self, sentence: str) -> bool:
        terms = significant(sentence) - self._own
        shared = max(len(terms & output) for output in self._outputs)
        if is_directive(sentence):
            return shared >= max(min(2, len(terms)), 0.3 * len(terms), 1)
        return shared >= max(3, 0.6 * len(terms))


def hearsay_of(observations: Sequence[Memory]) -> Hearsay:
    return Hearsay(
        (memory.content for memory in observations if memory.is_tool_output),
        (memory.content for memory in observations if memory.said_by == "user"),
    )
