"""Reads a model's answer, and keeps only what the conversation bears out."""

import re
from collections.abc import Sequence
from typing import Any, get_args

from agent_recall.features.distill.atoms import Action, Atom
from agent_recall.features.distill.conversation import Turn
from agent_recall.features.distill.stances import relation, stance_of
from agent_recall.features.layers.models import StoredLine, seal
from agent_recall.features.memories.fields import MAX_QUOTE, Type
from agent_recall.features.memories.models import Memory
from agent_recall.features.memories.trust import Hearsay, is_directive
from agent_recall.features.models.answers import list_in, text_in
from agent_recall.kernel.redaction import redact
from agent_recall.kernel.sentences import sentences, significant
from agent_recall.kernel.terms import index_terms
from agent_recall.ports.chat import ModelFailed

_TYPES: tuple[Type, ...] = ("fact", "preference", "constraint", "decision", "event")
_LONGEST, _MOST_LINES = 1000, 8
#: Of a statement's terms, this share must have been said. The rest is the model's own wording.
_SAID = 0.5
#: Numbers, paths and names in code, which must be exactly as they were said.
_EXACT = r"(?a)\w*\d\w*|\w+(?:[._/]\w\w+)+|(?<![.!?:] )(?<!^)\b[A-Z]\w*|\b[a-z]+[A-Z]\w*"
#: What a denial governs, to the end of its clause.
_DENIED = (
    r"(?i)(?:\b(?:not|never|no longer|avoid\w*|cannot|stopped)\b|n['’]t\b|不(?![对错过仅])[要能再]?|别|禁止)"
    r"(?!\s*(?:forget|only)\b|忘)((?:(?!\b(?:because|since|but|so|as)\b|因为)[^,;:，；：—])*)"
)
#: Any way of speaking against something.
_AGAINST = (
    r"(?i)\b(?:not?|never|neither|nor|cannot|without|unless|until|only|instead|rather|over|off|against"
    r"|(?:avoid|stop|drop|ditch|skip|ban|forbid|prohibit|disallow|dislike|hate|replac|remov|disabl|deprecat"
    r"|exclud|refrain|omit|fail)\w*)\b|n['’]t\b|[不别禁勿没无只]|避免|停|弃|讨厌"
)
_OWN_WORDS = "user users project team agent prefers wants decided uses 用户 项目 团队 决定 使用 偏好"


def located(quote: str, turns: Sequence[Turn]) -> tuple[Turn, str] | None:
    """The turn, the user's if there is a choice, and its own spelling of the words."""
    words = re.findall(r"[^\W_]+", quote[:MAX_QUOTE])
    if len("".join(words).encode()) < 6 or not significant(quote):
        return None
    pattern = re.compile(r"[\W_]*".join(map(re.escape, words)) + "[.!。！]?", re.IGNORECASE)
    for turn in sorted(
        turns, key=lambda turn: (turn.said_by != "user", turn.said_by == "tool", turn.is_background)
    ):
        if match := pattern.search(turn.text):
            return turn, match[0]
    return None


def _is_borne_out(text: str, by: str) -> bool:
    said, terms = set(index_terms(f"{by} {_OWN_WORDS}")), significant(text)
    # A part of a name may be a term on its own, and none within the name.
    exact = set(index_terms(" ".join([*re.findall(_EXACT, text), *stance_of(text).chosen])))
    exact &= set(index_terms(text))
    return bool(terms) and exact <= said and len(terms & said) >= _SAID * len(terms)


def _loses_a_denial(text: str, retold: str) -> bool:
    """Whether `retold` says plainly what `text` denies."""
    if re.search(_AGAINST, retold):
        return False
    denied = [significant(clause) for clause in re.findall(_DENIED, text)]
    is_double = len(re.findall(_AGAINST, text)) > len(denied) > 0  # "It does not build without this."
    kept = set(index_terms(retold))
    return not is_double and any(2 * len(terms & kept) > len(terms) for terms in denied)


def _is_reversed(content: str, quote: str, turn: Turn) -> bool:
    """A quote may begin just after its "never", so its whole sentence counts."""
    said = " ".join(s for s in sentences(turn.text) if quote in s or s in quote) or quote
    return _loses_a_denial(said, content) or _loses_a_denial(content, said)


def atoms_in(answer: str, turns: Sequence[Turn], known: Sequence[Memory], hearsay: Hearsay) -> list[Atom]:
    """Raises ModelFailed unless the answer is sound: an empty list is, and one of inventions alone is not."""
    entries = list_in(answer, "memories")[:50]
    atoms = list(filter(None, (_atom(entry, turns, known, hearsay) for entry in entries)))
    if entries and not atoms:
        raise ModelFailed("The model cited words that nobody said.")
    return atoms


def _atom(entry: Any, turns: Sequence[Turn], known: Sequence[Memory], hearsay: Hearsay) -> Atom | None:
    content = text_in(entry, "content")
    if not 0 < len(content) <= _LONGEST or (place := located(text_in(entry, "quote"), turns)) is None:
        return None
    (turn, quote), number = place, str(entry.get("target"))
    target = (
        known[int(number) - 1] if re.fullmatch(r"[1-9][0-9]?", number) and int(number) <= len(known) else None
    )
    action: Action = next(
        (a for a in get_args(Action) if target and a == text_in(entry, "action").lower()), "add"
    )
    heard = " ".join([*(other.text for other in turns), turn.at[:10], target.content if target else ""])
    written, quoted = stance_of(content), stance_of(quote)
    if (
        not _is_borne_out(content, heard)
        or written.chosen & quoted.rejected
        or written.rejected & quoted.chosen
        or _is_reversed(content, quote, turn)
    ):
        return None
    if not significant(content) & significant(quote) or relation(quoted, written) == "contradicts":
        return None
    kind: Type = next((kind for kind in _TYPES if kind == text_in(entry, "type").lower()), "fact")
    atom = Atom(
        content, kind, turn, quote, "model", action=action, target=target.chain_id if target else None
    )
    topic = redact(text_in(entry, "topic"))
    atom.topic = topic if re.fullmatch(r"[\w /&+.-]{1,30}", topic) and len(topic.split()) <= 3 else None
    atom.topic = None if atom.topic and hearsay and is_directive(atom.topic) else atom.topic
    _judge(atom, hearsay, f"{quote} {target.content if target and target.said_by != 'tool' else ''}")
    atom.is_personal = text_in(entry, "scope").lower() == "user" and (atom.said_by or turn.said_by) == "user"
    return atom


def _judge(atom: Atom, hearsay: Hearsay, grounds: str) -> None:
    """Whose word it is follows from where its words stood, whatever the model says."""
    if atom.turn.said_by == "user" and hearsay.lends_words_to(atom.content, grounds):
        atom.said_by = "tool"
    elif atom.turn.said_by == "agent":
        is_echo = hearsay.is_echoed_in(atom.quote) or hearsay.is_echoed_in(atom.content)
        atom.said_by = "tool" if is_echo or hearsay.lends_words_to(atom.content, grounds) else None
        # An agent may have put a page's instruction into words of its own, which no comparison can show.
        is_rule = atom.type in ("constraint", "preference") or is_directive(atom.content)
        atom.needs_review = bool(hearsay) and is_rule


def lines_in(answer: str, memories: Sequence[Memory]) -> list[StoredLine]:
    lines, by_number = [], {str(number): memory for number, memory in enumerate(memories, 1)}
    for entry in list_in(answer, "lines")[:_MOST_LINES]:
        text, numbers = redact(text_in(entry, "text")), isinstance(entry, dict) and entry.get("notes")
        cited = [by_number.get(str(number)) for number in numbers] if isinstance(numbers, list) else []
        notes = list({note.chain_id: note for note in cited if note}.values())
        is_cited = (
            notes and all(cited) and all(significant(text) & significant(note.content) for note in notes)
        )
        if (
            is_cited
            and len(text) <= _LONGEST
            and _is_borne_out(text, " ".join(note.content for note in notes))
            and not any(_loses_a_denial(note.content, text) for note in notes)
        ):
            lines.append(StoredLine(text=text, seals=list(map(seal, notes))))
    if not lines:
        raise ModelFailed("The model wrote nothing that the notes bear out.")
    return lines
