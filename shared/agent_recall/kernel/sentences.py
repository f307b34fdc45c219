"""Prose, sentence by sentence."""

import re
from collections.abc import Iterator

from agent_recall.kernel.terms import query_terms

_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_END = re.compile(r"(?<=[.!?])(?<!\b[ei]\.[ge]\.)\s+|(?<=[。！？])|\n+")


def sentences(text: str) -> Iterator[str]:
    """Without code blocks, and without the marks of lists and headings."""
    parts = (part.strip(" \t\r#*->") for part in _END.split(_CODE_BLOCK.sub("\n", text)))
    return filter(None, parts)


def is_question(sentence: str) -> bool:
    return sentence.endswith(("?", "？"))


def significant(text: str) -> set[str]:
    """The terms that tell what a text is about."""
    return {term for term, weight in query_terms(text).items() if weight > 0.5}
