"""From what a file uses to the edges of its graph."""

from collections.abc import Iterator

from agent_recall.device.analysis import facts as f
from agent_recall.device.analysis import values as v
from agent_recall.device.analysis.facts import Body, Expr
from agent_recall.device.analysis.resolver import Resolver
from agent_recall.device.analysis.values import Value, Values
from agent_recall.kernel.code_graph import Edge

#: A path, a symbol, and whether it is a guess.
Target = tuple[str, str, bool]


def edges_of(resolver: Resolver, path: str, body: Body) -> list[Edge]:
    edges: dict[Edge, None] = {}
    for kind, source, line, expression in body.uses:
        for target_path, target, is_guess in _TARGETS[kind](resolver, path, expression):
            if kind == "calls" or (target_path, target) != (path, source):
                edges[Edge(kind, source, line, target_path, target, is_guess)] = None  # type: ignore[arg-type]
    return list(edges)


def _called(resolver: Resolver, path: str, expression: Expr) -> Iterator[Target]:
    callees = resolver.evaluate(expression, path)
    for callee in callees:
        if callee.kind == v.FUNCTION:
            yield callee.path, callee.name, False
        elif callee.kind == v.CLASS:
            yield callee.path, callee.name, False
            yield from _methods(resolver, callee, resolver.constructor)
        elif callee.kind == v.OBJECT:
            yield from _methods(resolver, callee, resolver.call_method)
    if not callees and type(expression) is tuple and expression[0] == f.ATTRIBUTE:
        yield from _guessed(resolver, resolver.evaluate(expression[1], path), expression[2])


def _methods(resolver: Resolver, owner: Value, name: str | None) -> Iterator[Target]:
    for method in (name and resolver.member(owner, name)) or ():
        if method.kind == v.FUNCTION:
            yield method.path, method.name, False


def _guessed(resolver: Resolver, receivers: Values, name: str) -> Iterator[Target]:
    if any(receiver.kind != v.VARIABLE for receiver in receivers):
        return
    if name.partition("(")[0] in resolver.common_methods or name.startswith("__"):
        return
    candidates = resolver.offers(f"{f.METHOD}{resolver.language}:{name}")
    if len(candidates) <= f.MOST_GUESSES:
        for path, symbol in candidates:
            yield path, symbol, True


def _inherited(resolver: Resolver, path: str, expression: Expr) -> Iterator[Target]:
    for base in resolver.evaluate(expression, path):
        if base.kind == v.OBJECT and not base.name.startswith(f.UNNAMED):
            yield base.path, base.name, False


def _overridden(resolver: Resolver, path: str, expression: Expr) -> Iterator[Target]:
    """The expression is the method's name, taken from its class or from the one base that it implements."""
    _, owners, name = expression
    for owner in resolver.evaluate(owners, path):
        for base in resolver.supertypes(owner, name) if owner.kind == v.CLASS else (owner,):
            if base.kind == v.OBJECT:
                yield from _methods(resolver, base, name)


def _imported(resolver: Resolver, path: str, expression: Expr) -> Iterator[Target]:
    found = resolver.evaluate(expression, path)
    named = [value for value in found if value.kind in (v.MODULE, v.FUNCTION, v.CLASS)]
    for value in named:
        if value.kind == v.MODULE:
            yield from ((file, "", False) for file in resolver.module_files(value))
        else:
            yield value.path, value.name, False
    if type(expression) is tuple and expression[0] == f.ATTRIBUTE:
        for module in resolver.evaluate(expression[1], path):
            for file in resolver.module_files(module) if module.kind == v.MODULE else ():
                if resolver.fact(file, expression[2] + f.DECLARED) != ():
                    yield file, expression[2], False
                elif all(value.path != file and value.kind != v.MODULE for value in named):
                    yield file, "", False


_TARGETS = {"calls": _called, "inherits": _inherited, "overrides": _overridden, "imports": _imported}
