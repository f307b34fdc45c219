"""What a rules or memory file may be. The device checks before it uploads, and the server again."""

import hashlib
import re

from agent_recall.kernel.errors import Invalid, TooLarge
from agent_recall.kernel.ids import digest
from agent_recall.kernel.redaction import redact
from agent_recall.kernel.secret_lines import secret_line
from agent_recall.kernel.skill_folder import text_of

LARGEST_FILE, MOST_FILES, KEPT_VERSIONS = 1_000_000, 2000, 10
#: Stands for the hash of a file that was removed from the server.
REMOVED = "removed"
_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f\\:<>"|?*\ud800-\udfff]')


def id_of(project: str, name: str) -> str:
    return digest(project, name)[:32]


def hash_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def check_name(name: str) -> None:
    """It must be safe to write below a folder, on any system."""
    is_odd = _NOT_IN_A_NAME.search(name) or not all(part.strip(". ") for part in name.split("/"))
    if is_odd or len(name.encode()) > 250 or not name.lower().endswith(".md"):
        raise Invalid(
            "This name would not work on every device. It should end in .md, stay inside its folder, "
            'take at most 250 bytes, and hold none of \\ : < > " | ? *'
        )
    if redact(name) != name:
        raise Invalid("There seems to be a secret in the file's name. Rename it.")


def check_size(size: int) -> None:
    if size > LARGEST_FILE:
        raise TooLarge(f"A synced file may take {LARGEST_FILE // 10**6} MB. Shorten or split it.")


def check_content(data: bytes) -> None:
    check_size(len(data))
    if line := secret_line(text_of(data)):
        raise Invalid(
            f"Line {line} seems to hold a secret, so the file was not sent. "
            "Take it out, or write a placeholder such as $API_KEY."
        )
