"""Which parts of a conversation are worth reading, and how they are cut into pieces."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set

from agent_recall.features.distill.conversation import Turn
from agent_recall.features.distill.work import TOOL_CHARACTERS, Span
from agent_recall.kernel.clock import DAY, Clock
from agent_recall.kernel.ids import digest
from agent_recall.kernel.terms import is_small_talk, query_terms
from agent_recall.ports.table import Item, Key, Table

#: What clients put into a prompt, and what people paste at the head of every session.
_WRAPPED = (
    r"(?is)<(system[-_]reminder|(?:user_|project_|system_|custom_|permissions |standing_)?instructions"
    r"|environment_context|user_rules|rules|system|ide_\w+|(?:local-)?command-\w+|bash-std\w+|task-notification)"
    r"\b[^>\n]{0,200}>.*?(?:</\1>|\Z)"
)
_ANNOUNCED = (
    r"(?i)\s*(?:#+\s*|contents of \S*)?(?:(?:AGENTS|CLAUDE|GEMINI)\.md\b(?: instructions|\s*[:(\n]|\s*$)"
    r"|(?:standing|system|project|custom) (?:instructions|prompt|rules)\s*[:\n])"
    r"|\s*(?:you are an? [^.\n]{0,80}(?:assistant|agent|engineer|developer|expert)|你是一[个名位])"
)
_PARAGRAPH = r"\S(?:[^\n]|\n(?![ \t\r]*\n))*"
#: A paragraph of this length that the user has sent to so many sessions is a standing instruction.
_LONG, _SESSIONS, _KEPT_SECONDS = 200, 3, 180 * DAY
_BACKGROUND_TURNS, _BACKGROUND_CHARACTERS = 2, 500
#: What a turn costs beside its text.
_FRAME = 30


def _paragraphs(text: str) -> Iterator[tuple[int, int]]:
    """Without those that are plainly standing instructions."""
    bare, is_listing = re.sub(_WRAPPED, lambda wrapped: "\n" * len(wrapped[0]), text), False
    for paragraph in re.finditer(_PARAGRAPH, bare):
        goes_on = is_listing and re.match(r"#|[-*] |\d+[.)] ", paragraph[0])
        if not (is_listing := bool(goes_on or re.match(_ANNOUNCED, paragraph[0]))):
            yield paragraph.span()


def _fingerprint(paragraph: str) -> str:
    return digest("paragraph", " ".join(paragraph.casefold().split()))


def _long_paragraphs(turns: Iterable[Turn]) -> set[str]:
    said = (turn.text for turn in turns if turn.said_by == "user")
    return {_fingerprint(text[a:b]) for text in said for a, b in _paragraphs(text) if b - a >= _LONG}


class Repeats:
    """Counts the sessions to which a long paragraph was sent."""

    def __init__(self, table: Table, clock: Clock) -> None:
        self._table = table
        self._clock = clock

    def note(self, owner: str, session: str, turns: Sequence[Turn]) -> None:
        keys = [Key(f"REPEATS#{owner}", name) for name in _long_paragraphs(turns)]
        seen, until = self._table.get_many(keys), self._clock.seconds() + _KEPT_SECONDS
        sessions = {key: {session[:12], *(seen[key].data["sessions"] if key in seen else ())} for key in keys}
        self._table.batch(
            put=[
                Item(key, {"sessions": sorted(found)[:_SESSIONS]}, expires=until)
                for key, found in sessions.items()
            ]
        )

    def standing(self, owner: str, turns: Sequence[Turn]) -> set[str]:
        items = self._table.get_many(Key(f"REPEATS#{owner}", name) for name in _long_paragraphs(turns))
        return {key.sk for key, item in items.items() if len(item.data["sessions"]) >= _SESSIONS}


def worth_reading(turns: Sequence[Turn], standing: Set[str]) -> list[Span]:
    """Nothing if there was only small talk. Otherwise the last background turns come first."""
    own = [span for turn in turns if not turn.is_background for span in _spans(turn, standing)]
    speakers = {turn.name for turn in turns if turn.said_by != "tool"}
    if not any(span.turn in speakers for span in own):
        return []
    earlier = [turn for turn in turns if turn.is_background and turn.said_by != "tool"][-_BACKGROUND_TURNS:]
    openings = (span for turn in earlier for span in _spans(turn, standing)[:1])
    return [
        *(Span(s.turn, s.start, min(s.stop, s.start + _BACKGROUND_CHARACTERS), True) for s in openings),
        *own,
    ]


def _spans(turn: Turn, standing: Set[str]) -> list[Span]:
    text, half = turn.text, TOOL_CHARACTERS // 2
    if turn.said_by == "tool":
        ends = [(0, len(text))] if len(text) <= 2 * half else [(0, half), (len(text) - half, len(text))]
        return [Span(turn.name, start, stop) for start, stop in ends if stop]
    if len(text) < 200 and is_small_talk(query_terms(text)):
        return []
    if turn.said_by != "user":
        return [Span(turn.name, 0, len(text))]
    spans: list[Span] = []
    for start, stop in _paragraphs(text):
        if stop - start < _LONG or _fingerprint(text[start:stop]) not in standing:
            follows = spans and not text[spans[-1].stop : start].strip()
            spans.append(Span(turn.name, spans.pop().start if follows else start, stop))
    return spans


def pieces(turns: Sequence[Turn], spans: Sequence[Span], size: int) -> Iterator[list[Span]]:
    """Each of at most `size` characters. Together they hold every character of the spans."""
    texts, piece, room = {turn.name: turn.text for turn in turns}, list[Span](), size
    for whole in spans:
        for span in _parts(texts[whole.turn], whole, size - _FRAME):
            if (needed := span.stop - span.start + _FRAME) > room:
                yield from [piece] if any(not part.is_background for part in piece) else []
                piece, room = [], size
            piece.append(span)
            room -= needed
    yield from [piece] if piece else []


def _parts(text: str, span: Span, size: int) -> Iterator[Span]:
    """Cut after a sentence where there is one, so that a quotation is not torn."""
    start = span.start
    while span.stop - start > size:
        ends = (text.rfind(end, start + size // 2, start + size) for end in ("\n", ". ", "。"))
        stop = max(ends) + 1 or text.rfind(" ", start + size // 2, start + size) + 1 or start + size
        yield span._replace(start=start, stop=stop)
        start = stop
    yield span._replace(start=start)
