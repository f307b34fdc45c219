"""Which headers go on. Ours and those about one connection do not."""

from collections.abc import Iterable, Mapping

from agent_recall.features.faces.http import COOKIE
from agent_recall.features.proxy.upstreams import Destination
from agent_recall.kernel.errors import Unauthorized
from agent_recall.kernel.wire import TOKEN_HEADER

Raw = list[tuple[bytes, bytes]]

_OURS = "arm_"
_KEYS = ("authorization", "x-api-key", "api-key")
_HOP = {b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade"}
#: The last three are put on by a Function URL and by a reverse proxy, and tell of our deployment.
_NOT_UP = (
    *(b"host", b"content-length", b"expect", b"proxy-", b"x-agent-recall-"),
    *(b"x-amzn-", b"x-forwarded-", b"forwarded"),
)


def _key_in(headers: Mapping[str, str], name: str) -> str:
    return headers.get(name, "").rpartition(" ")[2]


def token_in(headers: Mapping[str, str]) -> str:
    as_key = (key for name in _KEYS if (key := _key_in(headers, name)).startswith(_OURS))
    if not (token := _key_in(headers, TOKEN_HEADER) or next(as_key, "")):
        raise Unauthorized(f"The proxy needs our token, `arm_…`: in {TOKEN_HEADER}, or as the API key.")
    return token


def needs_stored_key(headers: Mapping[str, str]) -> bool:
    keys = [key for name in _KEYS if (key := _key_in(headers, name))]
    return bool(keys) and all(key.startswith(_OURS) for key in keys)


def passed(headers: Iterable[tuple[bytes, bytes]]) -> Raw:
    lowered = [(name.lower(), value) for name, value in headers]
    named = (part for name, value in lowered if name == b"connection" for part in value.split(b","))
    dropped = _HOP | {part.strip().lower() for part in named}
    return [(name, value) for name, value in lowered if name not in dropped]


def for_upstream(headers: Raw, token: str, to: Destination) -> Raw:
    """The stored key takes our token's place. No other header may hold a token of ours."""
    sent, keyed = [], {}
    for name, value in passed(headers):
        if name.decode() in _KEYS and value.rpartition(b" ")[2].startswith(_OURS.encode()):
            keyed[to.key_header or name.decode()] = to.key
        elif not name.startswith(_NOT_UP) and token.encode() not in value and COOKIE.encode() not in value:
            sent.append((name, value))
    return sent + [
        (name.encode(), f"{'Bearer ' * (name == 'authorization')}{key}".encode())
        for name, key in keyed.items()
        if key
    ]
