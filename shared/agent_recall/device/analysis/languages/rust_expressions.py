"""What Rust's expressions, types and patterns stand for.

Rust lets one word be several things at once. So a local goes by `$name`, a module by `name::` as well,
and a field by `#name`.
"""

from typing import Final

from tree_sitter import Node

from agent_recall.device.analysis import facts as f
from agent_recall.device.analysis.facts import Expr, either, generic, joined, words
from agent_recall.device.analysis.reader import Reader, child, children
from agent_recall.device.analysis.scopes import Scope, visible

_PLAIN_PATTERNS: Final = words("mut_pattern ref_pattern reference_pattern captured_pattern or_pattern")


class RustExpressions(Reader):
    language = "rust"
    opaque = (
        "identifier",
        "line_comment",
        "block_comment",
        "string_literal",
        "generic_type",
        "inner_attribute_item",
    )
    blocks = ("block", "while_expression")
    wrappers = (
        *("parenthesized_expression", "reference_expression", "unary_expression", "await_expression"),
        *("reference_type", "pointer_type", "dynamic_type", "abstract_type", "type_binding", "else_clause"),
    )
    literals = ("string_literal", "raw_string_literal", "integer_literal", "float_literal", "primitive_type")
    each_methods = words("map for_each filter filter_map flat_map find any all and_then retain is_some_and")

    value_call_expression = value_block = value_match_expression = value_if_expression = Reader.result_of

    def look_up(self, scope: Scope, name: str, at: int) -> Expr:
        plain = name.removeprefix("$").removesuffix("::")
        current = scope
        while True:
            for key in name, plain:
                bindings = current.names.get(key)
                if bindings and bindings[0].start <= at and current.kind != "class":
                    return visible(bindings, at)
            if current.kind == "module" or current.parent is None:
                return (f.GLOBAL, joined(current.owner, plain))
            current = current.parent

    def enclosing_module(self) -> str:
        scope = self.scope
        while scope.kind != "module" and scope.parent:
            scope = scope.parent
        return scope.owner

    def path_start(self, name: str, at: int) -> Expr:
        if name in ("crate", "self", "super"):
            return (f.ATTRIBUTE, (f.IMPORT, self.enclosing_module()), name)
        return self.reference(f"{name}::", at)

    def value_identifier(self, node: Node) -> Expr:
        return self.reference(f"${self.text(node)}", node.start_byte)

    value_self = value_identifier
    value_type_identifier = Reader.named

    def value_scoped_identifier(self, node: Node) -> Expr:
        path, name = node.child_by_field_name("path"), self.field_text(node, "name")
        if path is None:
            return (f.GLOBAL, name)
        is_first = path.type in ("identifier", "crate", "self", "super")
        return (
            f.ATTRIBUTE,
            self.path_start(self.text(path), path.start_byte) if is_first else self.value(path),
            name,
        )

    value_scoped_type_identifier = value_scoped_identifier

    def value_generic_type(self, node: Node) -> Expr:
        return self.value(child(node, 0))

    value_generic_function = value_generic_type_with_turbofish = value_generic_type
    value_bracketed_type = value_generic_type

    def value_qualified_type(self, node: Node) -> Expr:
        return self.type(child(node, 0))

    def value_field_expression(self, node: Node) -> Expr:
        owner, name = self.value(child(node, 0)), self.field_text(node, "field")
        field = (f.ATTRIBUTE, owner, f"#{name}")
        return (f.PART, owner, int(name)) if name.isdecimal() and len(name) < 3 else field

    def value_try_expression(self, node: Node) -> Expr:
        return (f.ITEM, self.value(child(node, 0)))

    def value_index_expression(self, node: Node) -> Expr:
        index, owner = child(node, 1), self.value(child(node, 0))
        return owner if index and index.type == "range_expression" else (f.INDEX, owner)

    def value_struct_expression(self, node: Node) -> Expr:
        return (f.INSTANCE, self.value(node.child_by_field_name("name")))

    def value_tuple_expression(self, node: Node) -> Expr:
        return generic("tuple", *[self.value(item) for item in children(node)[:8]])

    def value_array_expression(self, node: Node) -> Expr:
        return generic("Vec", self.value(child(node, 0)))

    def value_type_cast_expression(self, node: Node) -> Expr:
        return self.type(node.child_by_field_name("type"))

    def type_type_identifier(self, node: Node) -> Expr:
        return (f.INSTANCE, self.value(node))

    type_scoped_type_identifier = type_type_identifier

    def type_generic_type(self, node: Node) -> Expr:
        arguments = [self.type(one) for one in children(child(node, -1))[:8] if one.type != "lifetime"]
        if self.text(child(node, 0)).endswith("Result"):
            # Nearly every crate has its own alias by this name.
            return generic("Result", *arguments[:1])
        return (f.INSTANCE, self.value(node), *arguments)

    def type_bounded_type(self, node: Node) -> Expr:
        return either([self.type(bound) for bound in children(node)[:8]])

    type_trait_bounds = type_bounded_type

    def type_array_type(self, node: Node) -> Expr:
        return generic("Vec", self.type(child(node, 0)))

    def type_tuple_type(self, node: Node) -> Expr:
        return generic("tuple", *[self.type(item) for item in children(node)[:8]])

    def type_function_type(self, node: Node) -> Expr:
        return generic("Callable", self.type(node.child_by_field_name("return_type")))

    def bind_pattern(self, pattern: Node | None, value: Expr, at: int) -> None:
        work = [(pattern, value)] if pattern else []
        for node, given in work:
            kind = node.type
            if kind in ("identifier", "shorthand_field_identifier", "self"):
                self.bind(f"${self.text(node)}", given, at)
            elif kind in _PLAIN_PATTERNS:
                work += [(inner, given) for inner in children(node)]
            elif kind in ("tuple_pattern", "slice_pattern"):
                whole = self.slot(given)
                work += [(inner, (f.PART, whole, position)) for position, inner in enumerate(children(node))]
            elif kind in ("tuple_struct_pattern", "struct_pattern"):
                work += self._fields_in_pattern(node, given)

    def _fields_in_pattern(self, node: Node, given: Expr) -> list[tuple[Node, Expr]]:
        head, *parts = children(node)
        variant = self.text(head).rpartition("::")[2]
        if variant in ("Some", "Ok"):
            return [(part, (f.ITEM, self.slot(given))) for part in parts]
        owner = self.value(head)
        found = []
        for position, part in enumerate(parts):
            name = self.field_text(part, "name") if part.type == "field_pattern" else position
            inner = child(part, -1) if part.type == "field_pattern" else part
            fields = [(f.ATTRIBUTE, owner, key) for key in (f"#{variant}.{name}", f"#{name}")]
            found.append((inner or part, None if variant == "Err" else (f.FIRST, *fields)))
        return found
