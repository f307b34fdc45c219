"""Rust's items: modules, imports, types, traits and their implementations."""

import re
from typing import Final

from tree_sitter import Node

from agent_recall.device.analysis import facts as f
from agent_recall.device.analysis.facts import Expr, either, joined
from agent_recall.device.analysis.languages.rust_bodies import RustBodies
from agent_recall.device.analysis.languages.rust_resolver import FILE, IMPLEMENTED
from agent_recall.device.analysis.reader import child, child_of_type, children
from agent_recall.device.analysis.scopes import Scope
from agent_recall.kernel.code_graph import SymbolKind

_TEST: Final = re.compile(r"#\[(\w+::)*(test|rstest|test_case|bench)\b")
_PATH: Final = re.compile(r'#\[path\s*=\s*"([^"]+)"')
_TYPE_NAME: Final = re.compile(r"(?:&|'\w+|mut\b|dyn\b|\s|\w+::)*(\w*)")


class RustReader(RustBodies):
    def begin(self) -> None:
        super().begin()
        #: The attributes before an item, by the item's end.
        self._attributes: dict[int, list[Node]] = {}
        self._implementations: list[tuple[str, Node]] = []

    def finish(self) -> None:
        # An edge starts at a symbol of its own file, and the type may be declared in another.
        self.scope = self.module
        for symbol, node in self._implementations:
            if symbol not in self.symbols:
                self.define(symbol, "type", node, node, node.child_by_field_name("body"))

    def on_source_file(self, node: Node) -> None:
        attributes: list[Node] = []
        for item in children(node):
            if item.type == "attribute_item":
                attributes.append(item)
            elif attributes:
                self._attributes[item.end_byte], attributes = attributes, []

    on_declaration_list = on_source_file

    def on_attribute_item(self, node: Node) -> bool:
        return True

    def _attribute(self, node: Node, pattern: re.Pattern[str]) -> re.Match[str] | None:
        matches = (pattern.match(self.text(one)) for one in self._attributes.get(node.end_byte, ()))
        return next(filter(None, matches), None)

    def _item(self, node: Node, kind: SymbolKind) -> tuple[str, str]:
        name = node.child_by_field_name("name") or node
        symbol = self.define(self.text(name)[:200], kind, node, name, node.child_by_field_name("body"))
        self.extend_symbol(symbol, self._attributes.get(node.end_byte, [node])[0])
        return self.text(name)[:200], symbol

    def on_mod_item(self, node: Node) -> bool:
        name, body = self.field_text(node, "name"), node.child_by_field_name("body")
        full = joined(self.scope.owner, name)
        if body:
            scope = self.open("module", self._item(node, "type")[1])
            self.namespaces.append(scope)
            self.visit(scope, body)
            module = (f.IMPORT, scope.owner)
        else:
            moved = self._attribute(node, _PATH)
            module = (f.IMPORT, FILE + (moved[1] if moved else full.replace(".", "/")))
            self.use("imports", module, node)
        self.hoist(name, module)
        self.hoist(f"{name}::", module)
        return True

    def on_use_declaration(self, node: Node) -> bool:
        work: list[tuple[list[str], Node | None]] = [([], node.child_by_field_name("argument"))]
        for start, item in work:
            if item is None or len(start) > 32:
                continue
            if item.type == "use_list":
                work += [(start, inner) for inner in children(item)]
            elif item.type == "scoped_use_list":
                work.append((start + self._segments(item.child_by_field_name("path")), child(item, -1)))
            elif item.type in ("use_wildcard", "use_as_clause"):
                self._use(start + self._segments(child(item, 0)), self.field_text(item, "alias") or "*", item)
            else:
                self._use(start + self._segments(item), "", item)
        return True

    def _segments(self, node: Node | None) -> list[str]:
        return re.findall(r"\w+", self.text(node))[:32]

    def _use(self, path: list[str], alias: str, node: Node) -> None:
        if len(path) > 1 and path[-1] == "self":
            path = path[:-1]
        if not path:
            return
        name = alias or path[-1]
        value = self.path_start(path[0], 0)
        if name == path[0]:
            # The path starts at a module or crate, not at the name that it is about to bind.
            value = (
                f.FIRST,
                (f.ATTRIBUTE, (f.IMPORT, self.enclosing_module()), f"{name}::"),
                (f.GLOBAL, f"::{name}"),
            )
        for segment in path[1:]:
            value = (f.ATTRIBUTE, value, segment)
        self.use("imports", value, node)
        if name == "*":
            self.import_all(value, self.enclosing_module())
        else:
            self.hoist(name, value)

    def on_extern_crate_declaration(self, node: Node) -> bool:
        name = self.field_text(node, "name")
        self.hoist(self.field_text(node, "alias") or name, (f.GLOBAL, f"::{name}"))
        return True

    def on_macro_definition(self, node: Node) -> bool:
        name, symbol = self._item(node, "function")
        self.hoist(f"{name}!", (f.FUNCTION_DEF, symbol))
        self.offers.add((f"rust-macro:{name}!", symbol))
        return True

    def _enter(self, node: Node, owner: str | None, positions: list[str] | None = None) -> Scope:
        """Open a scope with an item's type parameters, and return the one to go back to."""
        outer, self.scope = self.scope, self.open("block", owner)
        bounds: dict[str, list[Expr]] = {}
        for one in children(node.child_by_field_name("type_parameters")) + children(
            child_of_type(node, "where_clause")
        ):
            if (name := child(one, 0)) and name.type == "type_identifier" and self.text(name) != "Self":
                bounds.setdefault(self.text(name), []).append(self.type(one.child_by_field_name("bounds")))
        order = list(bounds) if positions is None else positions
        for text, options in bounds.items():
            self.bind_type_parameter(text, either(options), order.index(text) if text in order else None)
        return outer

    def on_function_item(self, node: Node) -> bool:
        is_method = self.scope.kind == "class"
        name, symbol = self._item(node, "method" if is_method else "function")
        self.hoist(name, (f.FUNCTION_DEF, symbol))
        if self._attribute(node, _TEST):
            self.mark_test(symbol)
        if is_method:
            self._method(node, name, symbol)
        outer = self._enter(node, symbol, [])
        self.bind_parameters(node, None)
        self.returns(symbol, self.type(node.child_by_field_name("return_type")))
        self.visit(self.scope, node.child_by_field_name("body"))
        self.scope = outer
        return True

    on_function_signature_item = on_function_item

    def _method(self, node: Node, name: str, symbol: str) -> None:
        owner = self.scope.owner
        self.add_member(owner, name, (f.FUNCTION_DEF, symbol))
        self.offers.add((f"rust:{owner.rpartition('.')[2]}.{name}", owner))
        if "self" in self.text(child(node.child_by_field_name("parameters"), 0)):
            self.offer_method(name, symbol)
        if self.scope.parent and (traits := self.scope.parent.names.get("impl for")):
            named_by = node.child_by_field_name("name") or node
            self.use("overrides", (f.ATTRIBUTE, traits[0].slot, name), named_by, symbol)

    def _members_in(self, node: Node, symbol: str) -> None:
        self.visit(Scope(self.scope, "class", symbol), node.child_by_field_name("body"))

    def on_impl_item(self, node: Node) -> bool:
        target, trait = node.child_by_field_name("type"), node.child_by_field_name("trait")
        match = _TYPE_NAME.match(self.text(target)[:200])
        name = (match and match[1]) or "impl"
        symbol = joined(self.scope.owner, name)
        arguments = children(target.child_by_field_name("type_arguments")) if target else []
        outer = self._enter(node, None, [self.text(one) for one in arguments if one.type != "lifetime"])
        instance = self.slot(self.type(target))
        self.hoist("Self", (f.FIRST, (f.CLASS_OF, (f.SELF, instance)), instance))
        self.exports[symbol + IMPLEMENTED] = (f.CLASS_OF, instance)
        if trait:
            self.hoist("impl for", self.type(trait))
            self.inherit(symbol, [(self.type(trait), trait)])
            self.offers.add((f"rust:{name}{f.BASES}", symbol))
        self._implementations.append((symbol, node))
        self._members_in(node, symbol)
        self.scope = outer
        return True

    def on_trait_item(self, node: Node) -> bool:
        name, symbol = self._item(node, "interface")
        self.hoist(name, (f.CLASS_DEF, symbol))
        outer = self._enter(node, None)
        self.hoist("Self", (f.CLASS_OF, (f.SELF, (f.CLASS_DEF, symbol))))
        self.inherit(
            symbol, [(self.type(base), base) for base in children(node.child_by_field_name("bounds"))]
        )
        self._members_in(node, symbol)
        self.scope = outer
        return True

    def on_struct_item(self, node: Node) -> bool:
        name, symbol = self._item(node, "class")
        self.hoist(name, (f.CLASS_DEF, symbol))
        outer, body = self._enter(node, None), node.child_by_field_name("body")
        if node.type != "enum_item":
            self._fields(symbol, "#", body)
        for variant in children(body) if node.type == "enum_item" else ():
            if own := self.field_text(variant, "name"):
                self.add_member(symbol, own, (f.CLASS_DEF, symbol))
                self._fields(symbol, f"#{own}.", variant.child_by_field_name("body"))
        self.scope = outer
        return True

    on_enum_item = on_union_item = on_struct_item

    def _fields(self, symbol: str, prefix: str, body: Node | None) -> None:
        for position, declared in enumerate(body.children_by_field_name("type") if body else ()):
            self.add_member(symbol, f"{prefix}{position}", self.type(declared))
        for field in children(body):
            if field.type == "field_declaration":
                value = self.type(field.child_by_field_name("type"))
                self.add_member(symbol, prefix + self.field_text(field, "name"), value)

    def on_type_item(self, node: Node) -> None:
        name, declared = self.field_text(node, "name"), node.child_by_field_name("type")
        if self.scope.kind == "module":
            self._item(node, "type" if node.type == "type_item" else "variable")
        outer = self._enter(node, None, [])
        value, self.scope = self.type(declared), outer
        if self.scope.kind == "class":
            self.add_member(self.scope.owner, name, value)
        else:
            self.hoist(name, value)

    on_const_item = on_static_item = on_type_item
