"""Answers are plain text, which costs a model far fewer tokens than JSON."""

from typing import Any

from agent_recall.features.codegraph.models import (
    Depth,
    Diff,
    Folder,
    Line,
    OfChange,
    OfFile,
    OfFolder,
    OfSource,
    OfSymbol,
    Search,
    Typed,
)
from agent_recall.features.codegraph.service import CodeService
from agent_recall.features.faces.tools import ToolCall, ToolSet
from agent_recall.kernel import code_words
from agent_recall.kernel.errors import Invalid
from agent_recall.kernel.schema import Id, Schema

tools = ToolSet()
_MOST = 60


class InGraph(Schema):
    graph: Id | None = None

    def of(self, call: ToolCall) -> dict[str, Any]:
        return {name: value for name, value in self if value is not None} | {"project": call.project}


class Named(InGraph):
    symbol: Typed


class Read(Named):
    from_line: Line | None = None


class Words(InGraph):
    query: Typed


class File(InGraph):
    path: Typed


class Below(InGraph):
    path: Folder = ""
    pattern: Id | None = None


class Change(InGraph):
    symbol: Typed | None = None
    diff: Diff | None = None
    depth: Depth | None = None


@tools.add("agent", "reads")
def code_symbol(asked: Read, call: ToolCall) -> str:
    """Read a symbol's source from the code graph. Name it as send, Client.send or path:name."""
    reply = call.services[CodeService].source(call.scope, OfSource(**asked.of(call), limit=3))
    return code_words.sources(reply.model_dump())


@tools.add("agent", "reads")
def code_callers(asked: Named, call: ToolCall) -> str:
    """List the calls of a symbol, resolved through imports and types."""
    reply = call.services[CodeService].callers(call.scope, OfSymbol(**asked.of(call), limit=_MOST))
    return code_words.relations(reply.model_dump(), "Callers")


@tools.add("agent", "reads")
def code_impact(asked: Change, call: ToolCall) -> str:
    """Before changing code: what a symbol or a unified diff affects, with tests, memories and sessions."""
    if bool(asked.symbol) == bool(asked.diff):
        raise Invalid("Give either a symbol or a diff.")
    change = OfChange(**asked.of(call) | {"diff": asked.diff or None}, limit=_MOST)
    return code_words.impact(call.services[CodeService].impact(call.scope, change).model_dump())


@tools.add("full", "reads")
def code_callees(asked: Named, call: ToolCall) -> str:
    """List what a symbol calls, or what a file imports."""
    reply = call.services[CodeService].callees(call.scope, OfSymbol(**asked.of(call), limit=_MOST))
    return code_words.relations(reply.model_dump(), "Callees")


@tools.add("full", "reads")
def code_find(asked: Words, call: ToolCall) -> str:
    """Find symbols by a name, or by words that a name holds."""
    return code_words.definitions(
        call.services[CodeService].find(call.scope, Search(**asked.of(call))).model_dump()
    )


@tools.add("full", "reads")
def code_outline(asked: File, call: ToolCall) -> str:
    """List a file's symbols, with their lines and signatures."""
    reply = call.services[CodeService].outline(call.scope, OfFile(**asked.of(call), limit=300))
    return code_words.outline(reply.model_dump())


@tools.add("full", "reads")
def code_files(asked: Below, call: ToolCall) -> str:
    """List the indexed files, below a folder or by a pattern such as *.go."""
    return code_words.files(
        call.services[CodeService].files(call.scope, OfFolder(**asked.of(call))).model_dump()
    )
