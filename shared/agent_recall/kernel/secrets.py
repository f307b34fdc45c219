"""What counts as a secret, for the hook and the server alike.

The hook has only `re` and the server uses RE2, so each pattern is one that both accept and that `re`
cannot take quadratic time over. Nothing is imported at run time: the hook pays for every import.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from re import Match, Pattern

MARK = "[REDACTED]"

_KEY_SHAPES = {
    "sk-": r"sk-[A-Za-z0-9_-]{16,}",
    "k_live_": r"[sr]k_live_[A-Za-z0-9]{12,}",
    "k_test_": r"[sr]k_test_[A-Za-z0-9]{12,}",
    "whsec_": r"whsec_[A-Za-z0-9+/=]{20,}",
    "arm_": r"arm_[A-Za-z0-9_-]{20,}",
    "akia": r"AKIA[A-Z0-9]{16}",
    "asia": r"ASIA[A-Z0-9]{16}",
    "aiza": r"AIza[A-Za-z0-9_-]{30,}",
    "ya29.": r"ya29\.[A-Za-z0-9_-]{20,}",
    **{f"gh{kind}_": rf"gh{kind}_[A-Za-z0-9]{{20,}}" for kind in "pousr"},
    "github_pat_": r"github_pat_[A-Za-z0-9_]{20,}",
    "glpat-": r"glpat-[A-Za-z0-9_-]{16,}",
    "xox": r"xox[abeprs]-[A-Za-z0-9-]{10,}",
    "xapp-": r"xapp-[0-9]-[A-Za-z0-9-]{10,}",
    "xai-": r"xai-[A-Za-z0-9]{30,}",
    "gsk_": r"gsk_[A-Za-z0-9]{30,}",
    "hf_": r"hf_[A-Za-z0-9]{30,}",
    "npm_": r"npm_[A-Za-z0-9]{30,}",
    "pypi-": r"pypi-[A-Za-z0-9_-]{40,}",
    "sg.": r"SG\.[A-Za-z0-9_-]{16,64}\.[A-Za-z0-9_-]{16,}",
    "eyj": r"eyJ[A-Za-z0-9_.-]{30,}",
}
_SECRET_NAME = (
    r"(?:passw(?:or)?d|passphrase|[_-]pass|[_-]pwd|secret|token|credentials?"
    r"|(?:api|access|secret|private|signing|encryption|master|auth|account)[_ -]?key)"
)
_NAME_HINTS = ("pass", "pwd", "secret", "token", "credential", "key")
VALUE = r"""("[^"\n]{1,500}"|'[^'\n]{1,500}'|[^\s"'`,;&\\，。；]+)"""
_NOT_VALUES = frozenset(
    {"true", "false", "null", "none", "nil", "undefined", "str", "string", "bytes", "required", "optional"}
)
_CODE = ("os.", "process.", "env.", "self.", "this.", "settings.", "config.", "secrets.", "request.", "req.")


def _is_reference(value: str) -> bool:
    """Whether a value says where a secret is kept, rather than being one."""
    if value.startswith("$"):
        return value[1:2] in "{(" or value[1:].replace("_", "").isupper()
    if value.startswith("/"):
        return value.count("/") > 1 and not any(character.isupper() for character in value[2:])
    called, bracket, _ = value.replace("[", "(").partition("(")
    return (
        value.startswith(("<", "{", "./", "../", "~/", "***", "=", MARK, *_CODE))
        or value.lower().rstrip(".)") in _NOT_VALUES
        or (bool(bracket) and called.replace(".", "").replace("_", "").isalpha())
    )


def _looks_random(value: str) -> bool:
    """Whether a value is unlike a word or a name in code."""
    letters = value.rstrip(".:)!?").replace("_", "").replace("-", "").replace(".", "")
    return len(value) >= 6 and letters.isascii() and (not letters.isalpha() or _has_noisy_case(letters))


def _has_noisy_case(letters: str) -> bool:
    return len(letters) >= 16 and 0.3 < sum(map(str.isupper, letters)) / len(letters) < 0.8


def _whole(match: Match[str]) -> str:
    return MARK


def _key(match: Match[str]) -> str:
    # `arm_cortex_startup_sequence` starts like a key, but no key is a chain of short lower-case words.
    words = match[0].replace("-", "_").split("_")
    is_name = all(word.isalpha() and word.islower() and len(word) < 16 for word in words)
    return match[0] if is_name else MARK


def _after_label(match: Match[str]) -> str:
    return match[0] if _is_reference(match[2].strip("\"'")) else match[1] + MARK


def _if_random(match: Match[str]) -> str:
    value = match[2].strip("\"'`")
    return _after_label(match) if _looks_random(value) or len(value) >= 32 else match[0]


def _assignment(match: Match[str]) -> str:
    label, value = match[1], match[2]
    is_password = "pass" in label.lower() or "pwd" in label.lower()
    ends_line = match.string[match.end() : match.end() + 1] in ("", "\n", "\r")
    is_literal = value[0] in "\"'" or label.endswith("=") or (is_password and ends_line)
    if is_literal and len(value) >= (4 if is_password else 8):
        return _after_label(match)
    return _if_random(match)


def _url_password(match: Match[str]) -> str:
    before_slash, slash, _ = match[2].partition("/")
    is_port_and_path = bool(slash) and before_slash.isdigit()
    if is_port_and_path or _is_reference(match[2]):  # The match may have run on over another URL.
        return match[1] + match.re.sub(_url_password, f"{match[2]}@")
    return f"{match[1]}{MARK}@"


#: Lower-case hints, one of which a text must hold for the pattern to be worth compiling; the pattern;
#: and what replaces a match.
_RULES: list[tuple[tuple[str, ...], str, Callable[[Match[str]], str]]] = [
    (("-----begin",), r"(?s)-----BEGIN [A-Z0-9 ]{1,40}-----.*?(?:-----END [A-Z0-9 ]{1,40}-----|$)", _whole),
    (("://",), r"(://[^\s:/@\[]{0,128}:)([^\s\"]{1,256})@", _url_password),
    (("curl ",), rf"""( (?:-u|--user) ["']?[^\s:]{{1,64}}:){VALUE}""", _if_random),
    *(((hint,), rf"\b{shape}", _key) for hint, shape in _KEY_SHAPES.items()),
    (("hooks.slack",), r"(hooks\.slack\.com/services/)([A-Za-z0-9/]{20,})", _after_label),
    (
        ("authorization",),
        r"""(?i)(authorization["']?[:=] ?["']?(?:bearer|basic|token) +)([A-Za-z0-9._~+/=-]{8,})""",
        _after_label,
    ),
    (("bearer",), r"(?i)(\bbearer[ \t]{1,8})([A-Za-z0-9._~+/=-]{12,})", _if_random),
    (
        _NAME_HINTS,
        rf"""(?i)({_SECRET_NAME}\\?["']?[ \t]{{0,8}}(?::=|=>|[:=])[ \t]{{0,8}}\\?){VALUE}""",
        _assignment,
    ),
    (_NAME_HINTS, rf"(?i)({_SECRET_NAME} is `?|--(?:password|token|api-key) ){VALUE}", _if_random),
    (("密码", "密钥", "令牌"), rf"((?:密码|密钥|令牌) ?(?:是|为|：|:|=) ?){VALUE}", _if_random),
]


def patterns() -> list[str]:
    return [pattern for _, pattern, _ in _RULES]


class Redactor:
    def __init__(self, compile_pattern: Callable[[str], Pattern[str]]) -> None:
        self._compile = compile_pattern
        self._compiled: dict[str, Pattern[str]] = {}

    def __call__(self, text: str) -> str:
        lowered = text.lower()
        # A tag in backticks that nothing closes is being talked about.
        if "</private" in lowered or "<private" in lowered.replace("`<private>`", ""):
            text = self._without_private(text)
        for hints, pattern, replace in _RULES:
            if any(hint in lowered for hint in hints):
                text = self._pattern(pattern).sub(replace, text)
        return text

    def _pattern(self, source: str) -> Pattern[str]:
        if source not in self._compiled:
            self._compiled[source] = self._compile(source)
        return self._compiled[source]

    def _without_private(self, text: str) -> str:
        """Blocks may nest, and one that is never closed runs to the end."""
        kept, depth, position = [], 0, 0
        for tag in self._pattern(r"(?i)<(/?)private(?: [^<>]{0,80})?>").finditer(text):
            if not tag[1]:
                if not depth:
                    kept += [text[position : tag.start()], MARK]
                depth += 1
            elif depth:
                depth -= 1
                position = tag.end()
        return "".join(kept) + ("" if depth else text[position:])


def is_blank(redacted: str) -> bool:
    """Whether redaction left nothing worth keeping."""
    return not redacted.replace(MARK, "").strip()
