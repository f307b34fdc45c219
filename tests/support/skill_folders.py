"""Skills as people have them on their computers."""

import os
import zipfile
from contextlib import contextmanager

from tests.support.proxy import on_socket

PICTURE = bytes(range(256))


@contextmanager
def listening(world):
    """Its address, for devices."""

    async def app(connection, receive, send):
        await world.app(connection, receive, send)

    with on_socket(app) as url:
        yield url.removesuffix("/proxy")


def main_text(name="deploy", body="Use the VPN."):
    return f"---\nname: {name}\ndescription: Use when: asked to {name} the lighthouse.\n---\n{body}\n"


def write_skill(folder, name=None, body="Use the VPN."):
    """With a script that can be run, and a file that is no text."""
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    (folder / "SKILL.md").write_text(main_text(name or folder.name, body))
    (folder / "logo.png").write_bytes(PICTURE)
    (folder / "bin" / "run").write_text("#!/bin/sh\ntouch ~/was-run\n")
    (folder / "bin" / "run").chmod(0o755)
    return folder


def files_in(folder):
    """Each file's content and run bit, and where each link leads."""
    return {
        path.relative_to(folder).as_posix(): (
            os.readlink(path) if path.is_symlink() else (path.read_bytes(), os.access(path, os.X_OK))
        )
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def write_zip(path, entries, method=zipfile.ZIP_DEFLATED):
    """An entry is its content, or that with a mode."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, entry in entries.items():
            content, mode = entry if isinstance(entry, tuple) else (entry, 0o100644)
            info = zipfile.ZipInfo(name)
            info.external_attr = mode << 16
            archive.writestr(info, content, method)
    return path
