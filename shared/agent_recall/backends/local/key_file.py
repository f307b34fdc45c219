"""The secret that providers' keys are encrypted with."""

import secrets
import threading
from pathlib import Path

from agent_recall.kernel.files import write_atomically

_making = threading.Lock()


def read_or_make(path: Path) -> str:
    with _making:
        if not (path.exists() and path.read_bytes().strip()):
            write_atomically(path, secrets.token_hex(32).encode())
        return path.read_text(encoding="utf-8", errors="replace").strip()
