"""Arithmetic on the project's relative paths. The top folder is the empty string."""

import posixpath


def folders_above(path: str) -> list[str]:
    """Nearest first."""
    parts = [part for part in path.split("/")[:-1] if part]
    return ["/".join(parts[:length]) for length in range(len(parts), -1, -1)]


def within(folder: str, relative: str) -> str:
    path = posixpath.normpath(posixpath.join(folder, relative))
    return "" if path == "." else path


def nearest(paths: list[str], to: str) -> str:
    """Of several that go by one name, the one that shares the most folders with a path."""
    own = to.split("/")
    return min(
        paths, key=lambda path: (-len(posixpath.commonprefix([own, path.split("/")])), len(path), path)
    )
