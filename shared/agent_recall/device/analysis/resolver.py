"""Evaluates expressions across files. Each language says how its modules and its built-in types work."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import chain
from typing import Any, ClassVar, Final

from agent_recall.device.analysis import facts as f
from agent_recall.device.analysis import values as v
from agent_recall.device.analysis.facts import Expr, joined
from agent_recall.device.analysis.store import Need, Store
from agent_recall.device.analysis.values import Value, Values, merged

_DEEPEST: Final = 70
_MOST_ANCESTORS: Final = 64


class Resolver(ABC):
    """Serves one file, so that where a cycle is cut never depends on the order of the files."""

    language: ClassVar[str]
    constructor: ClassVar[str | None] = None
    #: The method that runs when an object is called.
    call_method: ClassVar[str | None] = None
    #: Methods of built-in types, whose names suggest nothing.
    common_methods: ClassVar[frozenset[str]]
    #: Outside types that behave as their first argument.
    transparent: ClassVar[frozenset[str]] = frozenset()
    #: Methods of outside containers that give one element, and those that give the same elements again.
    element_methods: ClassVar[frozenset[str]] = frozenset()
    sequence_methods: ClassVar[frozenset[str]] = frozenset()
    #: Outside functions and types that may stand for anything, including the project's own objects.
    untyped: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, store: Store, root_name: str, slots: list[Expr]) -> None:
        self.root_name = root_name
        self.needs: set[Need] = set()
        self._store = store
        self._slots = slots
        self._slot_values: list[Values | None] = [None] * len(slots)
        self._memo: dict[tuple[Any, ...], Any] = {}
        self._depth = 0

    @abstractmethod
    def find_module(self, path: str, written: str) -> Values:
        """The module that a file means by an import."""

    @abstractmethod
    def find_global(self, path: str, name: str) -> Values:
        """A name that the file does not bind."""

    @abstractmethod
    def module_member(self, module: Value, name: str) -> Values | None:
        """None if the module has no such name."""

    def module_files(self, module: Value) -> list[str]:
        return [module.path]

    def own_member(self, owner: Value, name: str) -> Values | None:
        return self.entry(owner.path, f"{owner.name}.{name}")

    def bases(self, owner: Value) -> Values:
        return self.listed(owner.path, owner.name + f.BASES)

    def supertypes(self, owner: Value, method: str) -> Values:
        """The types in which a class's method may replace one."""
        return self.bases(owner)

    def fact(self, path: str, key: str) -> Expr:
        """An entry of an interface as it is written, or () if there is none."""
        self.needs.add((path, key))
        return self._store.interface(path).get(key, ())

    def exists(self, path: str) -> bool:
        return self.fact(path, f.EXISTS) is None

    def offers(self, name: str) -> list[tuple[str, str]]:
        self.needs.add(("", name))
        return self._store.offers(name)

    def once(self, compute: Callable[..., Any], *arguments: Any) -> Any:
        """Remember a result. It is None while it is computed, which ends a cycle."""
        key = (compute.__name__, *arguments)
        memo = self._memo
        if key not in memo:
            if self._depth > _DEEPEST:
                return None
            memo[key] = None
            self._depth += 1
            memo[key] = compute(*arguments)
            self._depth -= 1
        return memo[key]

    def shared(self, compute: Callable[..., Any], *arguments: Any) -> Any:
        """Like `once`, for all files. It is only for a search that evaluates nothing, and so has no cycle."""
        key = (self.language, compute.__name__, *arguments)
        known = self._store.shared.get(key)
        if known is None:
            outer, self.needs = self.needs, set()
            known = self._store.shared[key] = compute(*arguments), self.needs
            self.needs = outer
        self.needs |= known[1]
        return known[0]

    def entry(self, path: str, key: str) -> Values | None:
        if self.fact(path, key) == ():
            return None
        found: Values | None = self.once(self._entry, path, key)
        return found

    def _entry(self, path: str, key: str) -> Values:
        return self.evaluate(self.fact(path, key), path)

    def listed(self, path: str, key: str) -> Values:
        """Like `entry`, for a list of any length."""
        return self.once(self._listed, path, key) or ()

    def _listed(self, path: str, key: str) -> Values:
        return tuple(value for item in self.fact(path, key)[1:] for value in self.evaluate(item, path))

    def from_stars(self, path: str, owner: str, name: str) -> Values | None:
        key = joined(owner, f.STARS)
        if not (written := self.fact(path, key)):
            return None
        # One by one, since a star may name a module that an earlier one brings.
        stars = (self.once(self._star, path, key, n) or () for n in range(1, len(written)))
        for module in chain.from_iterable(stars):
            if module.kind == v.MODULE:
                found: Values | None = self.once(self.starred_member, module, name)
            else:
                found = self.member(module, name) if module.kind == v.CLASS else None
            if found is not None:
                return found
        return None

    def _star(self, path: str, key: str, position: int) -> Values:
        return self.evaluate(self.fact(path, key)[position], path)

    def starred_member(self, module: Value, name: str) -> Values | None:
        return self.module_member(module, name)

    def evaluate(self, expression: Expr, path: str) -> Values:
        if expression is None or self._depth > _DEEPEST:
            return ()
        self._depth += 1
        if type(expression) is int:
            found = self._slot_values[expression]
            if found is None:
                self._slot_values[expression] = ()
                found = self._slot_values[expression] = self.evaluate(self._slots[expression], path)
        elif expression[0] <= f.FOREIGN:
            found = self._leaf(expression[0], expression[1], path)
        elif operation := _ON_EACH.get(expression[0]):
            operands = self.evaluate(expression[1], path)
            if len(operands) == 1:
                found = getattr(self, operation)(operands[0], *expression[2:])
            else:
                found = merged([getattr(self, operation)(operand, *expression[2:]) for operand in operands])
        else:
            found = self._compound(expression, path)
        self._depth -= 1
        return found

    def _leaf(self, operator: int, name: str, path: str) -> Values:
        if operator == f.GLOBAL:
            return self.once(self.find_global, path, name) or ()
        if operator == f.IMPORT:
            return self.once(self.find_module, path, name) or ()
        if operator == f.FOREIGN:
            return v.outside(name)
        return (Value(v.CLASS if operator == f.CLASS_DEF else v.FUNCTION, path, name),)

    def _compound(self, expression: Expr, path: str) -> Values:
        operator = expression[0]
        if operator == f.INSTANCE:
            arguments = tuple([v.shallow(self.evaluate(inner, path)) for inner in expression[2:]])
            return merged([self.instance(kind, arguments) for kind in self.evaluate(expression[1], path)])
        if operator == f.EITHER:
            return merged([self.evaluate(inner, path) for inner in expression[1:]])
        if operator == f.EXCEPT:
            excluded = {value[:3] for value in self.evaluate(expression[2], path)}
            return tuple(value for value in self.evaluate(expression[1], path) if value[:3] not in excluded)
        if operator == f.TYPE_VARIABLE:
            bounds = [one for one in self.evaluate(expression[1], path) if one.kind != v.VARIABLE]
            return (
                Value(v.VARIABLE, "", "", (expression[2], tuple(one._replace(extra=()) for one in bounds))),
            )
        for inner in expression[1:]:
            if found := self.evaluate(inner, path):
                return found
        return ()

    def instance(self, kind: Value, arguments: tuple[Values, ...]) -> Values:
        if kind.kind == v.CLASS:
            return (Value(v.OBJECT, kind.path, kind.name, arguments or kind.extra),)
        if kind.kind != v.OUTSIDE:
            # An alias or a type variable is bound to an instance already.
            return (kind,) if kind.kind in (v.OBJECT, v.OUTSIDE_OBJECT, v.VARIABLE) else ()
        if kind.name in self.transparent:
            return arguments[0] if arguments else ()
        return () if kind.name in self.untyped else (Value(v.OUTSIDE_OBJECT, "", kind.name, arguments),)

    def attribute(self, owner: Value, name: str) -> Values:
        kind = owner.kind
        if kind == v.MODULE:
            return self.once(self.module_member, owner, name) or ()
        if kind in (v.OUTSIDE, v.OUTSIDE_OBJECT):
            return (Value(v.OUTSIDE, "", name, owner if kind == v.OUTSIDE_OBJECT else ()),)
        if kind == v.VARIABLE:
            return merged([self.attribute(bound, name) for bound in owner.extra[1]])
        found = None if kind == v.FUNCTION else self.member(owner, name)
        return merged([self._taken_from(owner, value) for value in found]) if found else ()

    def _taken_from(self, owner: Value, value: Value) -> Values:
        if value.kind == v.FUNCTION:
            return (value if value.extra else Value(v.FUNCTION, value.path, value.name, owner),)
        return _filled(value, owner.extra) if owner.extra else (value,)

    def member(self, owner: Value, name: str) -> Values | None:
        found: Values | None = self.once(self._member, owner.path, owner.name, name, owner.kind == v.PARENT)
        return found

    def _member(self, path: str, symbol: str, name: str, inherited_only: bool) -> Values | None:
        if not inherited_only and (found := self.own_member(Value(v.CLASS, path, symbol), name)) is not None:
            return found
        for ancestor in self.ancestors(path, symbol):
            if (found := self.own_member(ancestor, name)) is not None:
                return merged([self._inherited(ancestor, value) for value in found])
        return None

    def _inherited(self, ancestor: Value, value: Value) -> Values:
        if not ancestor.extra:
            return (value,)
        return self._taken_from(ancestor, value)

    def ancestors(self, path: str, symbol: str) -> Values:
        """The project's classes above one, nearest first."""
        return self.once(self._ancestors, path, symbol) or ()

    def _ancestors(self, path: str, symbol: str) -> Values:
        order: dict[tuple[str, str], Value] = {}
        for base in self.bases(Value(v.CLASS, path, symbol)):
            if base.kind == v.OBJECT:
                for ancestor in (base, *self.ancestors(base.path, base.name)):
                    # A shared ancestor comes after all that inherit from it.
                    order.pop((ancestor.path, ancestor.name), None)
                    order[ancestor.path, ancestor.name] = ancestor
        order.pop((path, symbol), None)
        return tuple(order.values())[:_MOST_ANCESTORS]

    def result(self, callee: Value) -> Values:
        kind = callee.kind
        if kind == v.CLASS:
            return (Value(v.OBJECT, callee.path, callee.name, callee.extra),)
        if kind == v.OUTSIDE:
            return self.outside_result(callee.name, callee.extra or None)
        if kind == v.OBJECT and self.call_method:
            return self.method_result(callee, self.call_method)
        if kind == v.OUTSIDE_OBJECT:
            return callee.extra[-1] if callee.name == "Callable" and callee.extra else ()
        if kind != v.FUNCTION:
            return ()
        results = self.entry(callee.path, callee.name + f.RETURNS) or ()
        return merged([_returned(value, callee.extra) for value in results])

    def method_result(self, owner: Value, name: str) -> Values:
        return merged(
            [self.result(method) for method in self.attribute(owner, name) if method.kind == v.FUNCTION]
        )

    def outside_result(self, name: str, receiver: Value | None) -> Values:
        if receiver and name in self.element_methods:
            return self.element(receiver)
        if receiver and name in self.sequence_methods:
            return (receiver,)
        if receiver and name == "values":
            return v.container("list", self.element(receiver))
        return () if name in self.untyped else v.container("")

    def item(self, sequence: Value) -> Values:
        if sequence.kind != v.OUTSIDE_OBJECT or not sequence.extra:
            return ()
        found: Values = merged(list(sequence.extra)) if sequence.name == "tuple" else sequence.extra[0]
        return found

    def element(self, sequence: Value) -> Values:
        if sequence.kind != v.OUTSIDE_OBJECT or not sequence.extra:
            return ()
        found: Values = sequence.extra[-1]
        return self.item(sequence) if sequence.name == "tuple" else found

    def part(self, whole: Value, position: int) -> Values:
        if whole.kind != v.OUTSIDE_OBJECT or whole.name != "tuple":
            return self.item(whole)
        found: Values = whole.extra[position] if position < len(whole.extra) else ()
        return found

    def self_of(self, owner: Value) -> Values:
        return (
            (Value(v.OBJECT, owner.path, owner.name, None),)
            if owner.kind in (v.CLASS, v.OBJECT)
            else (owner,)
        )

    def parent_of(self, owner: Value) -> Values:
        return (Value(v.PARENT, owner.path, owner.name, None),)

    def class_of(self, instance: Value) -> Values:
        if instance.kind == v.OBJECT:
            return (Value(v.CLASS, instance.path, instance.name, None if instance.extra is None else ()),)
        return v.outside(instance.name) if instance.kind == v.OUTSIDE_OBJECT else ()


_ON_EACH: Final = {
    f.ATTRIBUTE: "attribute",
    f.PART: "part",
    f.CALL: "result",
    f.SELF: "self_of",
    f.SUPER: "parent_of",
    f.ITEM: "item",
    f.INDEX: "element",
    f.CLASS_OF: "class_of",
}


def _returned(value: Value, receiver: Value | None) -> Values:
    if not receiver:
        return (value,)
    if value.kind == v.OBJECT and value.extra is None:
        return (Value(v.OBJECT, receiver.path, receiver.name, receiver.extra),)
    return _filled(value, receiver.extra) if receiver.extra else (value,)


def _filled(value: Value, arguments: tuple[Values, ...]) -> Values:
    """A value with the type variables of its class replaced."""
    if value.kind == v.VARIABLE:
        position: int = value.extra[0]
        return (position < len(arguments) and arguments[position]) or (value,)
    if value.kind not in (v.OBJECT, v.OUTSIDE_OBJECT) or not value.extra:
        return (value,)
    inner = [v.shallow(merged([_filled(one, arguments) for one in group])) for group in value.extra]
    return (value._replace(extra=tuple(inner)),)
