"""How sources and tools are named."""

import re
from urllib.parse import quote, unquote

from agent_recall.kernel.errors import Invalid
from agent_recall.kernel.wire import OWN_SOURCES


def id_for(name: str) -> str:
    """An id follows from the first name and never changes, so a toolRef is the same on every server."""
    source_id = re.sub(r"\W+", "-", name.casefold()).strip("-")
    if not source_id:
        raise Invalid("A source's name needs a letter or a digit.")
    if source_id.startswith(OWN_SOURCES):
        raise Invalid(f"Names that begin with {OWN_SOURCES} are kept for the built-in sources.")
    return source_id


def join(source_id: str, tool: str) -> str:
    return f"{quote(source_id, safe='')}/{quote(tool, safe='')}"


def split(tool_ref: str) -> tuple[str, str]:
    source_id, _, tool = tool_ref.partition("/")
    if not source_id or not tool:
        raise Invalid("A toolRef is SOURCE/TOOL. Take one from search_tools.")
    return unquote(source_id), unquote(tool)
