"""Bindings and calls inside Rust's functions."""

import re
from typing import Final

from tree_sitter import Node

from agent_recall.device.analysis import facts as f
from agent_recall.device.analysis.facts import Expr, either, generic
from agent_recall.device.analysis.languages.rust_expressions import RustExpressions
from agent_recall.device.analysis.reader import child, children

_POINTER: Final = re.compile(r"(Box|Rc|Arc|Mutex|RwLock|RefCell)::(new|pin|clone)|Some|Ok")
_WORDS: Final = ("identifier", "self", "crate", "super")


class RustBodies(RustExpressions):
    def on_block(self, node: Node) -> bool:
        outer, self.scope = self.scope, self.open("block")
        parts = children(node)
        self.slots[self.result_of(node)] = self.value(parts[-1]) if parts else None
        self.visit(self.scope, *parts)
        self.scope = outer
        return True

    def on_if_expression(self, node: Node) -> bool:
        branches = [node.child_by_field_name(field) for field in ("consequence", "alternative")]
        self.slots[self.result_of(node)] = (f.FIRST, *map(self.value, branches))
        self.visit(self.open("block"), node.child_by_field_name("condition"), branches[0])
        self.visit(self.scope, branches[1])
        return True

    def on_let_declaration(self, node: Node) -> None:
        value = self.value(node.child_by_field_name("value"))
        if declared := node.child_by_field_name("type"):
            value = (f.FIRST, self.type(declared), value)
        self.bind_pattern(node.child_by_field_name("pattern"), value, node.end_byte)

    on_let_condition = on_let_declaration

    def on_for_expression(self, node: Node) -> bool:
        source = node.child_by_field_name("value")
        item = (f.ITEM, self.value(source))
        self.visit(self.scope, source)
        outer, self.scope = self.scope, self.open("block")
        self.bind_pattern(node.child_by_field_name("pattern"), item, 0)
        self.visit(self.scope, node.child_by_field_name("body"))
        self.scope = outer
        return True

    def on_match_expression(self, node: Node) -> bool:
        outer, source = self.scope, node.child_by_field_name("value")
        subject, results = self.slot(self.value(source)), []
        self.visit(outer, source)
        for arm in children(node.child_by_field_name("body")):
            self.scope = self.open("block")
            self.bind_pattern(child(arm.child_by_field_name("pattern"), 0), subject, 0)
            results.append(self.value(arm.child_by_field_name("value")))
            self.visit(self.scope, arm)
            self.scope = outer
        self.slots[self.result_of(node)] = (f.FIRST, either(results[:2]), *results[2:6])
        return True

    def on_closure_expression(self, node: Node) -> bool:
        outer, self.scope = self.scope, self.open("block")
        self.bind_parameters(node, self.first_argument(node))
        self.visit(self.scope, node.child_by_field_name("body"))
        self.scope = outer
        return True

    def bind_parameters(self, node: Node, first: Expr) -> None:
        for parameter in children(node.child_by_field_name("parameters")):
            pattern = parameter.child_by_field_name("pattern")
            if parameter.type == "self_parameter" or self.text(pattern) == "self":
                self.bind("$self", (f.SELF, self.reference("Self", 0)))
            elif pattern:
                self.bind_pattern(pattern, self.type(parameter.child_by_field_name("type")), 0)
            else:
                self.bind_pattern(parameter, first, 0)
            first = None

    def on_call_expression(self, node: Node) -> None:
        function, arguments = node.child_by_field_name("function"), node.child_by_field_name("arguments")
        if function and function.type == "generic_function":
            function = child(function, 0)
        if function is None:
            return
        if function.type == "field_expression":
            receiver, name = self.value(child(function, 0)), self.field_text(function, "field")
            self.pass_elements(receiver, name, arguments)
            self.call(node, (f.ATTRIBUTE, receiver, name), function)
            return
        callee = self.value(function)
        self.call(node, callee, function)
        if function.end_byte - function.start_byte < 16 and (
            pointer := _POINTER.fullmatch(self.text(function))
        ):
            inner = self.value(child(arguments, 0))
            is_transparent = pointer[1] in ("Box", "Rc", "Arc")
            self.slots[self.result_of(node)] = (
                inner if is_transparent else generic(pointer[1] or "Option", inner)
            )

    def on_struct_expression(self, node: Node) -> None:
        if name := node.child_by_field_name("name"):
            self.use("calls", self.value(name), name)

    def on_macro_invocation(self, node: Node) -> None:
        if name := node.child_by_field_name("macro"):
            is_plain = name.type == "identifier"
            macro: Expr = self.reference(f"{self.text(name)}!", 0) if is_plain else self.value(name)
            self.use("calls", macro if is_plain or not macro else (*macro[:-1], f"{macro[-1]}!"), name)

    def on_token_tree(self, node: Node) -> None:
        """A macro's arguments are only tokens. Paths and chains of calls are read from them."""
        tokens = node.children
        kinds = [token.type for token in tokens] + [""]
        value: Expr = None
        for position, token in enumerate(tokens):
            kind, before, after = kinds[position], kinds[position - 1], kinds[position + 1]
            is_called = after == "token_tree" and self.source.startswith(
                b"(", tokens[position + 1].start_byte
            )
            if kind in _WORDS and before != "fn":
                value = self.slot(self._word(token, value, before, after, is_called))
                if is_called:
                    self.use("calls", self.slots[value], token)
                    value = self.slot((f.CALL, value))
            elif kind == "?":
                value = (f.ITEM, self.slot(value))
            elif kind not in (".", "::") and not (kind == "token_tree" and before in _WORDS):
                value = f.PLAIN if kind.endswith("literal") else None

    def _word(self, token: Node, value: Expr, before: str, after: str, is_called: bool) -> Expr:
        name = self.text(token)
        if before in (".", "::"):
            return (f.ATTRIBUTE, value, name if is_called or before == "::" else f"#{name}")
        if after == "::":
            return self.path_start(name, token.start_byte)
        return self.reference(f"${name}", token.start_byte)
