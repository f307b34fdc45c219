"""Which skills a prompt asks for, by name or by its words."""

import re
from collections.abc import Sequence
from functools import lru_cache

from agent_recall.features.skills.models import Head
from agent_recall.features.skills.shelves import Group, search
from agent_recall.kernel.sentences import sentences, significant
from agent_recall.kernel.terms import index_terms

_NAME, _QUOTES = r"[a-z0-9][a-z0-9-]{0,63}", r"[\s:：`'\"“”「」]{0,4}"
#: A name alone is not enough, since `deploy` is a word too.
_BEFORE = rf"(?<![a-z0-9-])({_NAME}){_QUOTES}(?:(?<![a-z0-9-])skill\b|这个技能|技能)"
_AFTER = rf"(?:\bskill(?![a-z0-9-])|技能){_QUOTES}({_NAME})"
_CONSIDERED, _LEAST_TERMS, _SHARE = 10, 2, 0.6
#: A pasted log has a word for everything.
_READ_CHARACTERS = 1000


def named(groups: Sequence[Group], prompt: str, reader_id: str) -> list[Head]:
    """As in "use the release-notes skill". A name means the reader's own first."""
    names = dict.fromkeys(
        name for pattern in (_BEFORE, _AFTER) for name in re.findall(pattern, prompt.lower())
    )
    found = []
    for name in names:
        heads = [group.named[name] for group in groups if name in group.named]
        found += [head for head in heads if head.owner_id == reader_id] or heads
    return found


def fitting(groups: Sequence[Group], prompt: str) -> list[Head]:
    """The prompt has most of a skill's name, a trigger or a sentence of its description, or is mostly one."""
    said, found = set(index_terms(start := prompt[:_READ_CHARACTERS])), []
    asked = significant(start)
    for head in search(groups, start)[:_CONSIDERED]:
        phrases = _phrases(head.name, head.description, *head.triggers)
        shares = ((len(terms & said), min(len(terms), len(asked))) for terms in phrases)
        if any(shared >= max(_LEAST_TERMS, _SHARE * whole) for shared, whole in shares):
            found.append(head)
    return found


@lru_cache(maxsize=1000)
def _phrases(name: str, description: str, *triggers: str) -> list[set[str]]:
    return list(map(significant, [name.replace("-", " "), *triggers, *sentences(description)]))
