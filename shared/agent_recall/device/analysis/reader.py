"""The walk that turns a syntax tree into facts."""

from collections import deque
from collections.abc import Callable
from functools import cache
from operator import itemgetter
from typing import Any, ClassVar, Final, cast

from tree_sitter import Language, Node, Parser

from agent_recall.device.analysis import facts as f
from agent_recall.device.analysis.facts import Body, Expr, Facts, either, joined
from agent_recall.device.analysis.scopes import DEEPEST, END, Binding, Scope, ScopeKind, visible
from agent_recall.kernel.code_graph import SymbolKind

_LONGEST_TEXT: Final = 500
_LONGEST_SIGNATURE: Final = 300
_DEEPEST_EXPRESSION: Final = 24
_LARGEST_EXPORT: Final = 60
_MOST_ALTERNATIVES: Final = 6

Handlers = dict[int, Callable[[Any, Node], Any]]


class Reader:
    """A method `on_x` visits nodes of type x, and returns true if it has dealt with their children too.

    `value_x` gives the expression for such a node, and `type_x` for an instance of the type that it names.
    """

    language: ClassVar[str]
    #: Node types with nothing of interest inside.
    opaque: ClassVar[tuple[str, ...]] = ()
    #: Node types that are a scope and nothing else.
    blocks: ClassVar[tuple[str, ...]] = ()
    #: Node types that stand for their last child, as a value or as a type.
    wrappers: ClassVar[tuple[str, ...]] = ()
    #: Node types that are values of a built-in type.
    literals: ClassVar[tuple[str, ...]] = ()
    #: Methods of containers that pass each element to a function.
    each_methods: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, path: str, source: bytes, grammar: Language) -> None:
        self.path = path
        self.source = source
        self._grammar = grammar
        self._visitors, self._values, self._types = _handlers(cast(Any, type(self)), grammar)
        self.module = self.scope = Scope(None, "module", "")
        self.until = END
        self.symbols: dict[str, list[Any]] = {}
        self.slots: list[Expr] = []
        #: The interface, while it still refers to slots.
        self.exports: dict[str, Expr] = {}
        self.offers: set[tuple[str, str]] = set()
        #: The scopes whose names other files can see.
        self.namespaces: list[Scope] = []
        self._uses: list[tuple[int, tuple[str, str, int, Expr]]] = []
        self._work: deque[tuple[Scope, int, list[Node]]] = deque()
        self._references: list[tuple[int, Scope, str, int]] = []
        self._rebound: list[list[Binding]] = []
        self._results: dict[str, list[Expr]] = {}
        self._first_arguments: dict[int, Expr] = {}
        self._members: dict[str, Scope] = {}
        self._pending: dict[int, int] = {}
        self._depth = 0
        self._room = 0

    def read(self) -> Facts:
        end = self.parsable_length()
        root = Parser(self._grammar).parse(self.source[:end]).root_node
        cut_line = self.source.count(b"\n", 0, end) + 1 if end < len(self.source) else None
        self.begin()
        self._walk(root)
        for bindings in self._rebound:
            bindings.sort()
        self.finish()
        for slot, scope, name, at in self._references:
            self.slots[slot] = self.look_up(scope, name, at)
        self._uses.sort(key=itemgetter(0))
        symbols = sorted(map(tuple, self.symbols.values()), key=itemgetter(2, 0))
        body = Body(symbols, self.slots, [use for _, use in self._uses], _error_line(root) or cut_line)
        return Facts(self._interface(), self.offers, body)

    def parsable_length(self) -> int:
        return len(self.source)

    def begin(self) -> None:
        self.namespaces.append(self.module)

    def finish(self) -> None:
        """Runs when every binding is known."""

    def _walk(self, root: Node) -> None:
        work, visitor_of = self._work, self._visitors.get
        self.visit(self.module, root)
        while work:
            self.scope, self.until, nodes = work.popleft()
            # The list grows as it is read: no recursion, however deep the source nests.
            for node in nodes:
                visitor = visitor_of(node.kind_id)
                if visitor is None or (visitor is not _skip and not visitor(self, node)):
                    nodes += node.named_children

    def visit(self, scope: Scope, *nodes: Node | None, until: int = END) -> None:
        self._work.append((scope, until, [node for node in nodes if node is not None]))

    def open(self, kind: ScopeKind, owner: str | None = None) -> Scope:
        parent = self.scope
        if parent.depth >= DEEPEST and parent.parent:
            return Scope(parent.parent, kind, parent.owner)
        scope = Scope(parent, kind, parent.owner if owner is None else owner)
        if kind == "class":
            scope.this = scope
            self.namespaces.append(scope)
        return scope

    def members_of(self, owner: str) -> Scope:
        """Where the members of a symbol are collected, if they are written in several places."""
        if owner not in self._members:
            self._members[owner] = Scope(None, "class", owner)
            self.namespaces.append(self._members[owner])
        return self._members[owner]

    def add_member(self, owner: str, name: str, value: Expr) -> None:
        self.members_of(owner).fields.setdefault(name, []).append(value)

    def _block(self, node: Node) -> bool:
        self._work.append((self.open("block"), END, node.named_children))
        return True

    def text(self, node: Node | None) -> str:
        if node is None:
            return ""
        start, end = node.byte_range
        if end - start > _LONGEST_TEXT:
            end = start + _LONGEST_TEXT
        return self.source[start:end].decode("utf-8", "replace")

    def field_text(self, node: Node, field: str) -> str:
        return self.text(node.child_by_field_name(field))

    def slot(self, value: Expr) -> int:
        self.slots.append(value)
        return len(self.slots) - 1

    def result_of(self, node: Node) -> int:
        """The slot for a node's value, which its visitor fills. This keeps a chain of calls linear."""
        slot = self._pending.get(node.id)
        if slot is None:
            slot = self._pending[node.id] = self.slot(None)
        return slot

    def reference(self, name: str, at: int, scope: Scope | None = None) -> int:
        slot = len(self.slots)
        self.slots.append(None)
        self._references.append((slot, scope or self.scope, name, at))
        return slot

    def named(self, node: Node) -> Expr:
        return self.reference(self.text(node), node.start_byte)

    def bind(self, name: str, value: Expr, at: int = 0, scope: Scope | None = None) -> None:
        until = self.until if scope is None else END
        self.add_binding(scope or self.scope, name, Binding(at, until, self.slot(value)))

    def hoist(self, name: str, value: Expr, scope: Scope | None = None) -> None:
        """Bind a name throughout a scope, beside its other bindings there."""
        self.add_binding(scope or self.scope, name, Binding(0, -1, self.slot(value)))

    def bind_type_parameter(self, name: str, bound: Expr, position: int | None) -> None:
        """A class's parameter has a position, by which an instance fills it in."""
        self.hoist(name, bound if position is None else (f.TYPE_VARIABLE, bound, position))

    def add_binding(self, scope: Scope, name: str, binding: Binding) -> None:
        bindings = scope.names.setdefault(name, [])
        bindings.append(binding)
        if len(bindings) == 2:
            self._rebound.append(bindings)

    def look_up(self, scope: Scope, name: str, at: int) -> Expr:
        current: Scope | None = scope
        while current:
            bindings = current.names.get(name)
            if bindings and bindings[0].start <= at and (current.kind != "class" or current is scope):
                return visible(bindings, at)
            if current.kind == "function":
                # A function runs later, when the scopes around it are complete.
                at = END
            current = current.parent
        return (f.GLOBAL, name)

    def value(self, node: Node | None) -> Expr:
        return self._convert(self._values, node)

    def type(self, node: Node | None) -> Expr:
        return self._convert(self._types, node)

    def _convert(self, handlers: Handlers, node: Node | None) -> Expr:
        handler = handlers.get(node.kind_id) if node else None
        if node is None or handler is None or self._depth > _DEEPEST_EXPRESSION:
            return None
        self._depth += 1
        expression = handler(self, node)
        self._depth -= 1
        return expression

    def use(self, kind: str, target: Expr, node: Node, source: str | None = None) -> None:
        """Note an edge, on the line where the node ends."""
        if target is not None:
            owner = self.scope.owner if source is None else source
            self._uses.append((node.end_byte, (kind, owner, node.end_point[0] + 1, target)))

    def call(self, node: Node, callee: Expr, named_by: Node) -> None:
        self.use("calls", callee, named_by)
        self.slots[self.result_of(node)] = (f.CALL, callee)

    def pass_elements(self, receiver: Expr, method: str, arguments: Node | None) -> None:
        if method in self.each_methods and (function := child(arguments, 0)):
            self._first_arguments[function.id] = (f.ITEM, receiver)

    def first_argument(self, function: Node) -> Expr:
        """What an anonymous function is called with, if the call that takes it tells."""
        return self._first_arguments.get(function.id)

    def define(
        self,
        name: str,
        kind: SymbolKind,
        node: Node,
        named_by: Node,
        body: Node | None,
        owner: str | None = None,
    ) -> str:
        """Add a symbol that spans a node, and return its full name."""
        symbol = joined(self.scope.owner if owner is None else owner, name)
        if self.scope.depth >= DEEPEST or not name:
            return self.scope.owner
        row, column = node.end_point
        first, last = node.start_point[0] + 1, max(row + (column > 0), named_by.start_point[0] + 1)
        line = named_by.start_point[0] + 1
        signature = self._signature(node, named_by, body)
        known = self.symbols.setdefault(symbol, [symbol, kind, line, first, last, signature, False])
        if known[1] == "variable" and kind != "variable":
            known[1:6] = kind, line, first, last, signature
        elif known[1] == kind != "variable":
            if line < known[2]:
                known[2], known[5] = line, signature
            known[3:5] = min(first, known[3]), max(last, known[4])
        return symbol

    def extend_symbol(self, symbol: str, first: Node) -> None:
        """Take in an attribute or a decorator that stands before the symbol's node."""
        if fields := self.symbols.get(symbol):
            fields[3] = min(fields[3], first.start_point[0] + 1)

    def _signature(self, node: Node, named_by: Node, body: Node | None) -> str:
        start = max(node.start_byte, named_by.start_byte - min(named_by.start_point[1], 100))
        end = min(body.start_byte if body else node.end_byte, start + _LONGEST_SIGNATURE * 4)
        head = self.source[start:end].decode("utf-8", "replace")
        if body is None:
            head = head.partition("\n")[0]
        return " ".join(head.split()).rstrip(":{; ")[:_LONGEST_SIGNATURE]

    def mark_test(self, symbol: str) -> None:
        if symbol in self.symbols:
            self.symbols[symbol][6] = True

    def offer_method(self, name: str, symbol: str) -> None:
        # These files mostly repeat what another one defines.
        if not self.path.endswith((".d.ts", ".d.mts", ".d.cts", ".pyi")):
            self.offers.add((f"{f.METHOD}{self.language}:{name}", symbol))

    def returns(self, symbol: str, declared: Expr, scope: Scope | None = None) -> None:
        """Note a function's result. What it returns inside `scope`, if one is given, is added."""
        results = self._results.setdefault(symbol, [])
        if declared is not None:
            results.append(declared)
        if scope:
            scope.results = results

    def inherit(self, symbol: str, bases: list[tuple[Expr, Node]]) -> None:
        """Note the bases of a class, each as an instance."""
        for base, node in bases:
            self.use("inherits", base, node, symbol)
        if bases:
            known = self.exports.get(symbol + f.BASES, (f.EITHER,))
            self.exports[symbol + f.BASES] = (*known[:32], *(base for base, _ in bases))

    def import_all(self, module: Expr, owner: str = "") -> None:
        key = joined(owner, f.STARS)
        self.exports[key] = (*self.exports.get(key, (f.EITHER,))[:1000], module)

    def _interface(self) -> dict[str, Expr]:
        entries: dict[str, Expr] = {f.EXISTS: None}
        for scope in self.namespaces:
            for name, bindings in scope.names.items():
                entries[joined(scope.owner, name)] = visible(bindings, END)
            for name, values in scope.fields.items():
                key = joined(scope.owner, name)
                entries[key] = either([entries.get(key), *values[:_MOST_ALTERNATIVES]])
        for symbol, results in self._results.items():
            if results:
                entries[symbol + f.RETURNS] = either(results[:_MOST_ALTERNATIVES])
        for symbol, fields in self.symbols.items():
            if fields[1] in ("variable", "type") and "." not in symbol:
                entries[symbol + f.DECLARED] = None
        entries |= self.exports
        for key, value in entries.items():
            self._room = _LARGEST_EXPORT * (len(value) if key.endswith((f.STARS, f.BASES)) and value else 1)
            entries[key] = self._without_slots(value, 0)
        return entries

    def _without_slots(self, value: Expr, depth: int) -> Expr:
        while type(value) is int and self._room > 0:
            self._room -= 1
            value = self.slots[value]
        if value is None or self._room <= 0 or depth > _DEEPEST_EXPRESSION:
            return None
        operator = value[0]
        if operator <= f.FOREIGN or value is f.PLAIN:
            return value
        if operator <= f.TYPE_VARIABLE:
            return (operator, self._without_slots(value[1], depth + 1), value[2])
        return (operator, *[self._without_slots(inner, depth + 1) for inner in value[1:]])


def children(node: Node | None) -> list[Node]:
    """A node's named children, without comments."""
    return [child for child in node.named_children if not child.is_extra] if node else []


def child(node: Node | None, position: int) -> Node | None:
    if position == 0 and node and node.named_child_count:
        first = node.named_child(0)
        if first and not first.is_extra:
            return first
    found = children(node)
    return found[position] if -len(found) <= position < len(found) else None


def child_of_type(node: Node | None, *types: str) -> Node | None:
    return next((inner for inner in node.children if inner.type in types), None) if node else None


def _skip(reader: Reader, node: Node) -> bool:
    return True


@cache
def _handlers(reader: Any, grammar: Language) -> tuple[Handlers, Handlers, Handlers]:
    visitors: Handlers = {}
    values: Handlers = {}
    types: Handlers = {}
    for kind in range(grammar.node_kind_count):
        name = grammar.node_kind_for_id(kind)
        if not grammar.node_kind_is_named(kind):
            continue
        if name in reader.opaque:
            visitors[kind] = _skip
        if name in reader.blocks:
            visitors[kind] = reader._block
        if name in reader.literals:
            values[kind] = types[kind] = lambda self, node: f.PLAIN
        if name in reader.wrappers:
            values[kind] = lambda self, node: self.value(child(node, -1))
            types[kind] = lambda self, node: self.type(child(node, -1))
        for prefix, handlers in ("on", visitors), ("value", values), ("type", types):
            if handler := getattr(reader, f"{prefix}_{name}", None):
                handlers[kind] = handler
    return visitors, values, types


def _error_line(node: Node) -> int | None:
    if not node.has_error:
        return None
    while inner := next((inner for inner in node.children if inner.has_error), None):
        node = inner
        if node.is_error:
            break
    return node.start_point[0] + 1
