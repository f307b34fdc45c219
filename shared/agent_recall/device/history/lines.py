"""The lines of a file that is still being written, in bounded memory."""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

LONGEST_LINE = 24_000_000
_BLOCK = 1 << 20


class Line(NamedTuple):
    #: None for one that is too long to hold.
    data: bytes | None
    size: int
    #: Only a file's last line can lack its end.
    is_ended: bool


def lines(file: BinaryIO, expected: int) -> Iterator[Line]:
    """`expected` is about how much is left. JSON holds no raw carriage return, so that ends a line too."""
    step = min(max(expected, 8192), _BLOCK)
    parts: list[bytes] = []
    size = 0
    while block := file.read(step):
        while block.endswith(b"\r") and (following := file.read(1)):
            block += following
        for part in block.splitlines(keepends=True):
            size += len(part)
            parts = [*parts, part] if size <= LONGEST_LINE else []
            if part.endswith((b"\n", b"\r")):
                line, parts, size = Line(b"".join(parts) or None, size, is_ended=True), [], 0
                yield line
    if size:
        yield Line(b"".join(parts) or None, size, is_ended=False)
