"""A code graph's tools under `/v3/tools`."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Annotated, Literal

from pydantic import Field

from agent_recall.features.codegraph.models import (
    Answer,
    Depth,
    Folder,
    Limit,
    Line,
    OfChange,
    OfFolder,
    OfSource,
    OfSymbol,
    Search,
    Typed,
)
from agent_recall.features.codegraph.service import CodeService
from agent_recall.features.faces.tools import NoArguments, ToolCall
from agent_recall.features.knowledge.http_tools import Data, HttpTools
from agent_recall.features.knowledge.models import Head
from agent_recall.features.knowledge.service import KnowledgeService
from agent_recall.kernel import code_words
from agent_recall.kernel.schema import Id, Schema
from agent_recall.kernel.sentences import significant

tools = HttpTools()
_EMPTY = {"text": "", "isError": False}
_LONGEST_EXPLORATION, _MOST_WORDS = 60_000, 8


class Query(Schema):
    query: Typed
    kind: (
        Literal["function", "method", "class", "interface", "type", "variable", "route", "component"] | None
    ) = None
    limit: Limit = 10


class Exploration(Schema):
    query: Typed
    max_files: Limit = 12


class Neighbours(Schema):
    symbol: Typed
    limit: Limit = 20


class Change(Schema):
    symbol: Typed
    depth: Depth = 2


class Symbol(Schema):
    symbol: Typed
    include_code: bool = False
    file: Annotated[str, Field(max_length=500)] = ""
    line: Line | None = None


class Listing(Schema):
    path: Folder = ""
    pattern: Id | None = None
    format: Literal["tree", "flat", "grouped"] = "tree"


def _text(text: str, reply: Answer | None = None) -> Data:
    """It is an error if the symbol that was named is unknown."""
    return {"text": text, "isError": reply is not None and not reply.matches}


@tools.add(None)
def get_info(_: NoArguments, head: Head, call: ToolCall) -> Data:
    """Its name, status and size."""
    return call.services[KnowledgeService].show(call.scope, head).model_dump()


@tools.add(_EMPTY)
def search(asked: Query, head: Head, call: ToolCall) -> Data:
    """Find symbols by a name, or by words that a name holds."""
    reply = call.services[CodeService].find(call.scope, Search(graph=head.id, **dict(asked)))
    return _text(code_words.definitions(reply.model_dump()))


@tools.add(_EMPTY)
def explore(asked: Exploration, head: Head, call: ToolCall) -> Data:
    """The source of the symbols that some names or words lead to, each with its callers."""
    code, words = call.services[CodeService], re.findall(r"\w[\w.:/]{2,}", asked.query)[:_MOST_WORDS]
    # Of prose, the stems: `redirects` is to find `redirect_url`, and `are` nothing.
    words = [term for w in words for term in (sorted(significant(w)) if w.isalpha() and w.islower() else [w])]
    found = code.find(call.scope, Search(graph=head.id, query=asked.query, limit=8)).results or [
        one
        for word in words
        for one in code.find(call.scope, Search(graph=head.id, query=word, limit=3)).results
    ]
    paths, parts = list(dict.fromkeys(one.path for one in found))[: asked.max_files], list[str]()
    for name in dict.fromkeys(f"{one.path}:{one.symbol}"[:1000] for one in found if one.path in paths):
        if sum(map(len, parts)) < _LONGEST_EXPLORATION:
            read = code.source(call.scope, OfSource(graph=head.id, symbol=name, limit=1))
            calls = code.callers(call.scope, OfSymbol(graph=head.id, symbol=name, limit=10))
            parts += [
                code_words.sources(read.model_dump()),
                code_words.relations(calls.model_dump(), "Callers"),
            ]
    return _text("\n\n".join(parts) or "No symbol has any of these words in its name.")


@tools.add(_EMPTY)
def callers(asked: Neighbours, head: Head, call: ToolCall) -> Data:
    """The calls of a symbol."""
    reply = call.services[CodeService].callers(call.scope, OfSymbol(graph=head.id, **dict(asked)))
    return _text(code_words.relations(reply.model_dump(), "Callers"), reply)


@tools.add(_EMPTY)
def callees(asked: Neighbours, head: Head, call: ToolCall) -> Data:
    """What a symbol calls."""
    reply = call.services[CodeService].callees(call.scope, OfSymbol(graph=head.id, **dict(asked)))
    return _text(code_words.relations(reply.model_dump(), "Callees"), reply)


@tools.add(_EMPTY)
def impact(asked: Change, head: Head, call: ToolCall) -> Data:
    """What a change of a symbol affects, with the tests, and your memories and sessions of those files."""
    reply = call.services[CodeService].impact(call.scope, OfChange(graph=head.id, **dict(asked)))
    return _text(code_words.impact(reply.model_dump()), reply)


@tools.add(_EMPTY)
def node(asked: Symbol, head: Head, call: ToolCall) -> Data:
    """A symbol's place and signature, or its source. A file and a line choose among those of one name."""
    symbol = f"{asked.file}:{asked.symbol}"[:1000] if asked.file else asked.symbol
    reply = call.services[CodeService].source(call.scope, OfSource(graph=head.id, symbol=symbol, limit=12))
    if there := [one for one in reply.results if one.first_line <= (asked.line or 0) <= one.last_line]:
        reply.results, reply.matches, reply.total, reply.notice = there, [*there], len(there), None
    words = code_words.sources if asked.include_code else code_words.definitions
    return _text(words(reply.model_dump()), reply)


@tools.add(None)
def status(_: NoArguments, head: Head, call: ToolCall) -> Data:
    """How the latest build stands."""
    one = call.services[KnowledgeService].show(call.scope, head)
    facts = (one.status, one.reason, one.description, one.skipped_count and f"{one.skipped_count} skipped")
    return _text(f"{one.name}: {'; '.join(fact for fact in facts if fact)}")


@tools.add(_EMPTY)
def files(asked: Listing, head: Head, call: ToolCall) -> Data:
    """The indexed files, as a tree, as a list, or grouped by language."""
    wanted = OfFolder(graph=head.id, path=asked.path, pattern=asked.pattern, limit=1000)
    reply = call.services[CodeService].files(call.scope, wanted)
    if asked.format == "flat" or not reply.results:
        return _text(code_words.files(reply.model_dump()))
    if asked.format == "tree":
        lines = list(_tree([file.path for file in reply.results]))
    else:
        groups = groupby(sorted(reply.results, key=lambda file: file.language), lambda file: file.language)
        lines = ["\n  ".join([f"{name}:", *(file.path for file in group)]) for name, group in groups]
    left = reply.total - len(reply.results)
    return _text("\n".join(lines + [f"{left:,} more are not shown."] * bool(left)))


def _tree(paths: list[str]) -> Iterator[str]:
    before: list[str] = []
    for *folders, name in (path.split("/") for path in paths):
        for depth, folder in enumerate(folders):
            if folders[: depth + 1] != before[: depth + 1]:
                yield f"{'  ' * depth}{folder}/"
        yield "  " * len(before := folders) + name
