"""Redaction of transcripts, where nearly all text is clean and there is a great deal of it."""

import json
import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import re2

from agent_recall.kernel.capture_rules import OPENING, without_injected
from agent_recall.kernel.redaction import redact
from agent_recall.kernel.secrets import MARK, VALUE, patterns

#: Signed or encrypted, so a match in one is chance, and a change would spoil it.
_OPAQUE = frozenset({"signature", "thinkingSignature", "thoughtSignature", "encrypted_content"})
_TEXTUAL = re.compile(r"text/|application/(?:.*\+)?(?:json|xml|x-sh|x-yaml|yaml|toml|javascript)")


@cache
def _sieve() -> Callable[..., Any]:
    """One pass that finds whatever any rule would and a little more, in text and in JSON of any depth."""

    def loosened(rule: str) -> str:
        rule = rule.replace(VALUE, r"\\*[^\s`,;&\\]")
        rule = re.sub(r"\{([01]),\d\d?\d?\}", lambda bound: "*+"[int(bound[1])], rule).replace(r"\b", "")
        rule = rule.replace(r"\\?", "").replace(r"[ \t]", r"(?:[ \t]|\\+t)")
        return rule.replace("""["']?""", r"""\\*["']?""")

    options = re2.Options()
    options.never_capture = True
    anything = "|".join([*(f"(?:{loosened(rule)})" for rule in patterns()), "(?i:<private)", OPENING])
    search: Callable[..., Any] = re2.compile(anything.encode(), options).search
    return search


def scrub(text: str) -> str:
    """Without secrets, and without what we injected."""
    return redact(without_injected(text)) if _sieve()(text.encode()) else text


#: For the names of models and tools, which recur without end.
scrub_name = lru_cache(maxsize=1000)(scrub)


def needs_scrubbing(line: bytes) -> bool:
    """Of JSON in which no letter and no slash is written as an escape."""
    return bool(_sieve()(line))


def first_suspect(data: bytes, start: int = 0) -> int | None:
    """Where the next thing that may be a secret begins."""
    return found.start() if (found := _sieve()(data, start)) else None


def scrub_json(value: Any, name: str = "") -> Any:
    """Scrub every string. A value's name counts, since that is how a password is known."""
    if isinstance(value, list):
        return [scrub_json(inner, name) for inner in value]
    if isinstance(value, dict):
        clean = {
            scrub(key): inner if key in _OPAQUE else scrub_json(inner, key) for key, inner in value.items()
        }
        if clean.get("thinking") != value.get("thinking") and value.get("type") == "thinking":
            return {"type": "text", "text": MARK}  # Its signature no longer fits, so a model would refuse it.
        return clean
    return _scrub_string(value, name) if isinstance(value, str) and value else value


def _scrub_string(text: str, name: str) -> str:
    if len(text) <= 500 and "\n" not in text:
        labelled = f'{name}="{text.replace(chr(34), "")}"'
        if not _sieve()(labelled.encode()) and '"' not in text:
            return text
        if redact(labelled) == f"{name}={MARK}":
            return MARK
    if text.startswith("{") and _sieve()(text.encode()):
        try:
            inner = json.loads(text)  # Tool arguments are JSON within JSON, and must stay JSON.
            clean = scrub_json(inner)
            return text if clean == inner else json.dumps(clean, ensure_ascii=False)
        except (ValueError, RecursionError):
            pass
    return scrub(text) or MARK


def scrub_file(data: bytes, media_type: str) -> bytes:
    if _TEXTUAL.match(media_type) and _sieve()(data):
        return scrub(data.decode(errors="replace")).encode()
    return data
