"""A shard from a device is trusted for nothing: not its size, its shape, its paths or its redaction."""

from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, Literal

import zstandard
from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import to_json

from agent_recall.kernel.code_graph import SymbolKind
from agent_recall.kernel.code_secrets import redact_code
from agent_recall.kernel.code_shards import (
    DISPATCH,
    LARGEST_SHARD,
    LONGEST_SIGNATURE,
    Part,
    is_inside,
    name_key,
    shard_id,
)
from agent_recall.kernel.errors import Invalid, TooLarge
from agent_recall.kernel.packing import pack
from agent_recall.kernel.scrubbing import needs_scrubbing

_Number = Annotated[int, Field(ge=0, le=10**8)]
_Language = Annotated[str, Field(pattern=r"^[a-z]{1,20}$")]
_Kind = Literal["calls", "inherits", "overrides", "imports"]
_Symbol = tuple[
    str, SymbolKind, _Number, _Number, _Number, Annotated[str, Field(max_length=LONGEST_SIGNATURE)], bool
]
_SHAPES: dict[Part, Any] = {
    "files": dict[str, tuple[_Language, list[_Symbol], list[tuple[_Kind, str, _Number, str, str, bool]]]],
    "sources": dict[str, str],
    "links": dict[str, dict[str, list[tuple[Literal[_Kind, "dispatch"], str, _Number, str, bool, bool]]]],
    "names": dict[str, dict[str, list[tuple[str, SymbolKind]]]],
    "paths": dict[str, tuple[_Language, _Number, _Number]],
}
PARTS = {part[0]: part for part in _SHAPES}


@cache
def _adapter(part: Part) -> TypeAdapter[dict[str, Any]]:
    return TypeAdapter(_SHAPES[part])


def checked(name: str, packed: bytes) -> tuple[bytes, int]:
    """What to store of it, and its size unpacked."""
    damaged = Invalid(f"The shard {name} is damaged. Update agent-recall on the device, and index again.")
    try:
        if not 0 <= (size := zstandard.frame_content_size(packed)) <= LARGEST_SHARD:
            raise TooLarge(
                f"A shard must state a size within {LARGEST_SHARD // 10**6} MB. Index a smaller folder."
            )
        data = zstandard.ZstdDecompressor().decompress(packed, allow_extra_data=False)
        if (part := PARTS.get(name[0])) is None or shard_id(part, data) != name:
            raise damaged
        shard = _adapter(part).validate_json(data, strict=True)
    except (zstandard.ZstdError, ValidationError):
        raise damaged from None
    if not all(map(is_inside, set(_paths(part, shard)))):
        raise Invalid(f"The shard {name} names a file outside its folder.")
    # Written anew, so that neither an escape nor a repeated key can hide anything.
    data = to_json(shard)
    if part == "sources" or (part != "paths" and needs_scrubbing(data)):
        data = to_json(_redacted(part, shard))
    return pack(data), size


def _paths(part: Part, shard: dict[str, Any]) -> Iterable[str]:
    if part != "names":
        yield from shard
    for record in shard.values():
        if part == "files":
            yield from {edge[3] for edge in record[2]}
        elif part in ("names", "links"):
            yield from record
        if part == "links":
            yield from [
                row[1].partition("\n")[0] for rows in record.values() for row in rows if row[0] == DISPATCH
            ]


def _redacted(part: Part, shard: dict[str, Any]) -> dict[str, Any]:
    def rows(found: list[tuple[Any, ...]], *texts: int) -> list[Any]:
        if not needs_scrubbing(to_json(found)):
            return found
        return [[clean(value) if at in texts else value for at, value in enumerate(row)] for row in found]

    clean = cache(redact_code)
    if part == "sources":
        return {path: redact_code(text) for path, text in shard.items()}
    if part == "files":
        return {path: (one[0], rows(one[1], 0, 5), rows(one[2], 1, 4)) for path, one in shard.items()}
    if part == "links":
        return {key: {path: rows(found, 1, 3) for path, found in one.items()} for key, one in shard.items()}
    names: dict[str, dict[str, list[Any]]] = {}
    for one in shard.values():
        for path, found in one.items():
            for row in rows(found, 0):
                names.setdefault(name_key(row[0]), {}).setdefault(path, []).append(row)
    return names
