"""How two texts differ, line by line."""

import difflib

#: Comparing takes time by the square of the lines.
MOST_LINES = 5000


def unified(before: bytes, after: bytes, labels: tuple[str, str]) -> str | None:
    """None for what is not text, or is too long to compare."""
    try:
        old, new = (data.decode().splitlines(keepends=True) for data in (before, after))
    except UnicodeDecodeError:
        return None
    if b"\0" in before + after or max(len(old), len(new)) > MOST_LINES:
        return None
    lines = difflib.unified_diff(old, new, *labels)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
