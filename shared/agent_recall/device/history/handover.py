"""A session as plain turns. Tool calls become text, since each agent has tools of its own."""

from collections.abc import Callable, Iterable, Sequence

from agent_recall.device.sources.base import Turn
from agent_recall.device.sources.parser import Record
from agent_recall.kernel.transcripts import without_middle

#: In characters, at about four to a token. Compression keeps the latest whole, and a digest of the rest.
LONG = 400_000
_KEPT, _DIGEST = 60_000, 20_000
_TOOL_TEXT = 2000
_OPENING = "[This session was begun in another agent.]"
_CLOSING = "[This was not answered before the session was handed over.]"


def shortened(message: Record) -> str:
    return without_middle(message["text"], _TOOL_TEXT) if message["role"] == "tool" else str(message["text"])


def spoken(messages: Iterable[Record]) -> list[Record]:
    """What is worth handing over, each with the text that it will have."""
    kept: list[Record] = []
    for message in messages:
        role, kind, text = message["role"], message.get("kind"), message["text"]
        if message.get("undone") or message.get("sidechain"):
            continue
        if role == "tool":
            label = f"Tool call: {message.get('toolName')}" if kind == "call" else "Tool result"
            text = f"[{label}{', failed' if message.get('isError') else ''}]\n{shortened(message)}"
        elif role == "system" and not (kind == "task" or (kind == "summary" and not kept)):
            continue
        names = (file.get("name") or file["mediaType"] for file in message.get("attachments") or ())
        text = "\n".join([text, *(f"[An attachment was here: {name}]" for name in names)]).strip()
        if text:
            kept.append({**message, "text": text})
    return kept


def size(messages: Iterable[Record]) -> int:
    return sum(len(message["text"]) for message in messages)


def compressed(messages: Sequence[Record], summarise: Callable[[Record], str | None]) -> list[Record]:
    """`summarise` is given the first message that is kept, and may tell what came before it."""
    if size(messages) <= _KEPT + _DIGEST:
        return list(messages)
    cut, room = len(messages) - 1, _KEPT - len(messages[-1]["text"])
    while cut > 0 and (room := room - len(messages[cut - 1]["text"])) >= 0:
        cut -= 1
    kept = [{**message, "text": without_middle(message["text"], _KEPT)} for message in messages[cut:]]
    if not cut:
        return kept
    earlier = summarise(messages[cut]) or _digest(messages[:cut])
    first = messages[0]
    opening = (
        [{**first, "text": without_middle(first["text"], _TOOL_TEXT)}] if first["role"] == "user" else []
    )
    text = f"[The earlier part of this session, shortened]\n{earlier}"
    return [*opening, {"role": "assistant", "text": text, "at": first["at"]}, *kept]


def _digest(messages: Sequence[Record]) -> str:
    """Each prompt, and the last that the agent said to it."""
    speech = [message for message in messages if message["role"] != "tool"]
    chosen = [
        message
        for message, following in zip(speech, [*speech[1:], None], strict=False)
        if message["role"] != "assistant" or following is None or following["role"] != "assistant"
    ]
    each = max(_DIGEST // (len(chosen) or 1), 300)
    lines = (
        f"{'Agent' if m['role'] == 'assistant' else 'User'}: {without_middle(m['text'], each)}"
        for m in chosen
    )
    return without_middle("\n".join(lines), _DIGEST)


def turns(messages: Sequence[Record]) -> list[Turn]:
    """From a user's to an assistant's, alternating. Tool output is never put into the user's mouth."""
    runs: list[tuple[str, list[str], str]] = []
    for message in messages:
        role = "user" if message["role"] in ("user", "system") else "assistant"
        if not runs and role != "user":
            runs.append(("user", [_OPENING], message["at"]))
        if not runs or runs[-1][0] != role:
            runs.append((role, [], message["at"]))
        runs[-1][1].append(message["text"])
    if runs and runs[-1][0] == "user":
        runs.append(("assistant", [_CLOSING], runs[-1][2]))
    return [Turn(role, "\n\n".join(texts), at) for role, texts, at in runs]
