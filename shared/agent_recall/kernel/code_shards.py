"""How a code graph travels and is stored: JSON objects, spread over shards by a hash of their keys.

files    path → [language, [Symbol], [Edge]]
sources  path → text
links    path → the path that refers to it → [[kind, source, line, target, is a guess, is from a test]]
names    `name_key` → path → [[name, kind]]
paths    path → [language, lines, symbols]
"""

from hashlib import sha256
from typing import Final, Literal
from zlib import crc32

#: Raise it when a shard's shape changes.
FORMAT: Final = 1
Part = Literal["files", "sources", "links", "names", "paths"]
#: A link from a method to the one that it overrides, through which calls may reach it. It is kept with the
#: method, and its source is the other's path and name, on two lines.
DISPATCH: Final = "dispatch"

MOST_FILES, MOST_SHARDS, LONGEST_SIGNATURE = 100_000, 1024, 400
#: In bytes. Shards and uploads are counted unpacked.
LARGEST_FILE, LARGEST_FOLDER = 2_000_000, 500_000_000
LARGEST_SHARD, LARGEST_UPLOAD = 32_000_000, 64_000_000
_SOURCE_BYTES_A_SHARD = 250_000


def shard_counts(source_bytes: int) -> dict[Part, int]:
    """They grow in steps of four, since each step moves every record."""
    count = 1
    while count < MOST_SHARDS and count * _SOURCE_BYTES_A_SHARD < source_bytes:
        count *= 4
    few, fewer = max(1, count // 8), max(1, count // 32)
    return {"files": count, "sources": count, "links": count, "names": few, "paths": fewer}


def bucket(key: str) -> int:
    """Its remainder by a part's count is the key's shard."""
    return crc32(key.encode(errors="replace")) % MOST_SHARDS


def shard_id(part: Part, data: bytes) -> str:
    return part[0] + sha256(data).hexdigest()[:31]


def name_key(name: str) -> str:
    return name.rpartition(".")[2].casefold()


def is_inside(path: str) -> bool:
    return len(path) <= 4096 and {"", ".", ".."}.isdisjoint(path.split("/")) and min(path) >= " "
