"""Lexical scopes, and which binding of a name a place in the file sees."""

from bisect import bisect_right
from operator import itemgetter
from typing import Final, Literal, NamedTuple

from agent_recall.device.analysis.facts import Expr, either

END: Final = 1 << 40
#: Deeper scopes are merged, so that a look-up takes bounded time.
DEEPEST: Final = 100
_MOST_BRANCHES: Final = 6

ScopeKind = Literal["module", "class", "function", "block"]


class Binding(NamedTuple):
    start: int
    #: Where its branch ends. From there on, earlier bindings are possible again.
    until: int
    slot: int
    #: It only tells the type inside a branch, and is gone after it.
    narrows: bool = False


class Scope:
    __slots__ = ("depth", "fields", "kind", "names", "owner", "parent", "results", "this")

    def __init__(self, parent: "Scope | None", kind: ScopeKind, owner: str) -> None:
        self.parent = parent
        self.kind = kind
        #: The symbol that code in here belongs to.
        self.owner = owner
        self.names: dict[str, list[Binding]] = {}
        #: Members of a class or module that are not in scope as names.
        self.fields: dict[str, list[Expr]] = {}
        self.depth: int = parent.depth + 1 if parent else 0
        #: The scope of the class whose instance is at hand.
        self.this: Scope | None = parent.this if parent else None
        #: Collects what is returned, where the function does not declare it.
        self.results: list[Expr] | None = parent.results if parent and kind == "block" else None


def visible(bindings: list[Binding], at: int) -> Expr:
    """The bindings that can reach a place. They are given in order, and the first comes before it."""
    if len(bindings) == 1:
        return bindings[0].slot
    end = bisect_right(bindings, at, key=itemgetter(0))
    slots: list[Expr] = []
    for binding in reversed(bindings[max(0, end - _MOST_BRANCHES * 4) : end]):
        if binding.until >= at:
            slots.append(binding.slot)
            break
        if not binding.narrows and len(slots) < _MOST_BRANCHES:
            slots.append(binding.slot)
    return either(slots)
