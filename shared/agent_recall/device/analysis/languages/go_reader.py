"""Facts from Go."""

import posixpath
import re
from typing import Final

from tree_sitter import Node

from agent_recall.device.analysis import facts as f
from agent_recall.device.analysis.facts import Expr, generic
from agent_recall.device.analysis.languages.go_resolver import IMPORTS, METHODS, PACKAGE, SHAPE, UNDERLYING
from agent_recall.device.analysis.reader import Reader, child, child_of_type, children
from agent_recall.kernel.code_graph import SymbolKind

_TEST: Final = re.compile(r"(Test|Benchmark|Fuzz|Example)(?![a-z])")
_VERSION: Final = re.compile(r"[/.]v\d+$")
_PACKAGE_CLAUSE: Final = re.compile(rb"^package[ \t]+(\w+)", re.MULTILINE)
_QUALIFIER: Final = re.compile(r"\b\w+\.(?=\w)|\s")
_KINDS: Final[dict[str, SymbolKind]] = {"struct_type": "class", "interface_type": "interface"}


class GoReader(Reader):
    language = "go"
    opaque = ("identifier", "field_identifier", "comment", "interpreted_string_literal", "parameter_list")
    blocks = (
        *("block", "if_statement", "for_statement", "expression_switch_statement"),
        *("expression_case", "default_case", "communication_case"),
    )
    wrappers = (
        "parenthesized_expression",
        "parenthesized_type",
        "pointer_type",
        "type_elem",
        "type_constraint",
    )
    literals = ("interpreted_string_literal", "raw_string_literal", "int_literal", "float_literal")

    value_identifier = value_type_identifier = Reader.named
    value_call_expression = value_type_conversion_expression = Reader.result_of

    def begin(self) -> None:
        super().begin()
        clause = _PACKAGE_CLAUSE.search(self.source)
        name = clause[1].decode() if clause else ""
        self._package = posixpath.dirname(self.path) + (" test" if name.endswith("_test") else "")
        self.exports[PACKAGE] = (f.FOREIGN, self._package)
        if not self.path.endswith("_test.go"):
            self.offers.add((f"go-package:{self._package}", name))

    def _declare(self, name: str, value: Expr, at: int) -> None:
        if name == "_":
            return
        if self.scope is self.module:
            self.hoist(name, value)
            self.offers.add((f"go:{self._package}:{name}", ""))
        else:
            self.bind(name, value, at)

    def on_import_spec(self, node: Node) -> bool:
        written, alias = self.field_text(node, "path").strip('"`'), self.field_text(node, "name")
        module = (f.IMPORT, written)
        self.use("imports", module, node)
        if alias == ".":
            self.import_all(module)
        elif alias != "_":
            self.hoist(alias or _VERSION.sub("", written).rpartition("/")[2], module)
        if not alias:
            self.exports[IMPORTS] = (*self.exports.get(IMPORTS, (f.EITHER,))[:1000], module)
        return True

    def on_function_declaration(self, node: Node) -> bool:
        if name := node.child_by_field_name("name"):
            symbol = self.define(self.text(name), "function", node, name, node.child_by_field_name("body"))
            self._declare(symbol, (f.FUNCTION_DEF, symbol), 0)
            if self.path.endswith("_test.go") and _TEST.match(symbol) and symbol != "TestMain":
                self.mark_test(symbol)
            self._function(node, symbol)
        return True

    def on_method_declaration(self, node: Node) -> bool:
        receiver, name = child(node.child_by_field_name("receiver"), 0), node.child_by_field_name("name")
        if receiver is None or name is None:
            return True
        owner, _, parameters = self.field_text(receiver, "type").strip("(*) ").partition("[")
        symbol = self._method(node, name, owner)
        self.offers.add((f"go:{self._package}:{symbol}", ""))
        self.use("overrides", (f.ATTRIBUTE, self.reference(owner, 0), self.text(name)), name, symbol)
        if self.path.endswith("_test.go") and self.text(name).startswith("Test"):
            self.mark_test(symbol)
        outer, self.scope = self.scope, self.open("block")
        for position, parameter in enumerate(re.findall(r"\w+", parameters)):
            self.bind_type_parameter(parameter, None, position)
        self.bind(self.field_text(receiver, "name"), (f.INSTANCE, self.reference(owner, 0, outer)))
        self._function(node, symbol)
        self.scope = outer
        return True

    def _method(self, node: Node, name: Node, owner: str) -> str:
        symbol = self.define(self.text(name), "method", node, name, node.child_by_field_name("body"), owner)
        self.exports[symbol] = (f.FUNCTION_DEF, symbol)
        self.exports[symbol + SHAPE] = (f.FOREIGN, self._shape(node))
        self.offer_method(self.text(name), symbol)
        return symbol

    def _shape(self, node: Node) -> str:
        """A method's types without their packages, to compare it with an interface's."""
        groups = [self._declared_types(node.child_by_field_name(field)) for field in ("parameters", "result")]
        written = ";".join(",".join(self.text(one) for one in group) for group in groups)
        return _QUALIFIER.sub("", written[:500]).replace("interface{}", "any")

    def _declared_types(self, node: Node | None) -> list[Node | None]:
        if node and node.type != "parameter_list":
            return [node]
        return [
            one.child_by_field_name("type")
            for one in children(node)
            for _ in range(len(one.children_by_field_name("name")) or 1)
        ]

    def _result(self, node: Node) -> Expr:
        types = [self.type(one) for one in self._declared_types(node.child_by_field_name("result"))[:8]]
        return generic("tuple", *types) if len(types) > 1 else types[0] if types else None

    def _function(self, node: Node, symbol: str | None) -> None:
        outer, self.scope = self.scope, self.open("block", symbol)
        self._type_parameters(node, of_class=False)
        if symbol:
            self.returns(symbol, self._result(node))
        body = node.child_by_field_name("body")
        for field in ("parameters", "result") if body else ():
            for parameter in children(node.child_by_field_name(field)):
                value = self.type(parameter.child_by_field_name("type"))
                if parameter.type == "variadic_parameter_declaration":
                    value = generic("list", value)
                for name in parameter.children_by_field_name("name") if "param" in parameter.type else ():
                    self.bind(self.text(name), value, body.start_byte if body else 0)
        self.visit(self.scope, *children(body))
        self.scope = outer

    def _type_parameters(self, node: Node, *, of_class: bool) -> None:
        groups = children(node.child_by_field_name("type_parameters"))
        names = [(name, group) for group in groups for name in group.children_by_field_name("name")]
        for position, (name, group) in enumerate(names):
            bound = self.type(group.child_by_field_name("type"))
            self.bind_type_parameter(self.text(name), bound, position if of_class else None)

    def on_func_literal(self, node: Node) -> bool:
        self._function(node, None)
        return True

    def on_type_spec(self, node: Node) -> bool:
        name, source = node.child_by_field_name("name"), node.child_by_field_name("type")
        if name is None or source is None:
            return True
        symbol = self.define(self.text(name), _KINDS.get(source.type, "type"), node, name, None)
        is_alias = node.type == "type_alias"
        self._declare(self.text(name), self._type_name(source) if is_alias else (f.CLASS_DEF, symbol), 0)
        outer, self.scope = self.scope, self.open("block")
        self._type_parameters(node, of_class=True)
        if source.type == "struct_type":
            self._struct(symbol, children(child(source, 0)))
        elif source.type == "interface_type":
            self._interface_type(symbol, children(source))
        else:
            self.exports[symbol + UNDERLYING] = self.type(source)
        self.scope = outer
        return True

    on_type_alias = on_type_spec

    def _struct(self, symbol: str, fields: list[Node]) -> None:
        for field in fields:
            source = field.child_by_field_name("type")
            value, names = (
                self.type(source),
                [self.text(name) for name in field.children_by_field_name("name")],
            )
            if source and not names:
                self.inherit(symbol, [(value, source)])
                names = [self.text(source).partition("[")[0].rpartition(".")[2]]
            for name in names:
                self.exports[f"{symbol}.{name}"] = value

    def _interface_type(self, symbol: str, elements: list[Node]) -> None:
        names = []
        for element in elements:
            if name := element.child_by_field_name("name"):
                self.returns(self._method(element, name, symbol), self._result(element))
                self.offers.add((f"go-interface:{self.text(name)}:{self._shape(element)}", symbol))
                names.append(self.text(name))
            elif element.named_child_count == 1:
                self.inherit(symbol, [(self.type(element), element)])
        self.exports[symbol + METHODS] = (f.FOREIGN, " ".join(names))

    def on_var_spec(self, node: Node) -> None:
        names = [name for name in node.children_by_field_name("name") if name.is_named]
        declared = node.child_by_field_name("type")
        values = self._values_for(names, node.child_by_field_name("value"))
        for name, value in zip(names, values, strict=False):
            if self.scope is self.module and self.text(name) != "_":
                self.define(self.text(name), "variable", node, name, None)
            self._declare(self.text(name), self.type(declared) if declared else value, node.end_byte)

    on_const_spec = on_var_spec

    def on_short_var_declaration(self, node: Node) -> None:
        names = children(node.child_by_field_name("left"))
        for name, value in zip(
            names, self._values_for(names, node.child_by_field_name("right")), strict=False
        ):
            if self.text(name) not in self.scope.names:
                self._declare(self.text(name), value, node.end_byte)

    on_receive_statement = on_short_var_declaration

    def _values_for(self, names: list[Node], source: Node | None) -> list[Expr]:
        sources = [source] if source and source.type != "expression_list" else children(source)
        values = [self.value(one) for one in sources]
        if len(names) > 1 and len(sources) == 1 and sources[0].type == "call_expression":
            return [(f.PART, values[0], position) for position in range(len(names))]
        return values + [None] * len(names)

    def on_range_clause(self, node: Node) -> None:
        source = self.value(node.child_by_field_name("right"))
        names = children(node.child_by_field_name("left")) if child_of_type(node, ":=") else []
        for name, operator in zip(names, (f.ITEM, f.INDEX), strict=False):
            self._declare(self.text(name), (operator, source), node.end_byte)

    def on_type_switch_statement(self, node: Node) -> bool:
        outer, self.scope = self.scope, self.open("block")
        alias, subject = self.field_text(node, "alias"), self.value(node.child_by_field_name("value"))
        for part in children(node):
            scope = self.open("block") if part.type.endswith("_case") else self.scope
            if alias and scope is not self.scope:
                types = part.children_by_field_name("type")
                self.bind(alias, self.type(types[0]) if len(types) == 1 else subject, 0, scope)
            self.visit(scope, part)
        self.scope = outer
        return True

    def on_call_expression(self, node: Node) -> None:
        if function := node.child_by_field_name("function"):
            callee = self.value(function)
            self.call(node, callee, function)
            name = self.text(function) if function.type == "identifier" else ""
            if name in ("new", "make", "append"):
                first = child(node.child_by_field_name("arguments"), 0)
                self.slots[self.result_of(node)] = self.value(first) if name == "append" else self.type(first)

    def on_type_conversion_expression(self, node: Node) -> None:
        """The grammar also reads the call `f[T](x)` as one."""
        if target := node.child_by_field_name("type"):
            self.call(node, self._type_name(target), target)
            self.slots[self.result_of(node)] = (f.FIRST, self.slots[self.result_of(node)], self.type(target))

    def on_composite_literal(self, node: Node) -> None:
        source = node.child_by_field_name("type")
        if source and source.type in ("type_identifier", "qualified_type", "generic_type"):
            self.use("calls", self._type_name(source), source)

    def value_composite_literal(self, node: Node) -> Expr:
        return self.type(node.child_by_field_name("type"))

    value_type_assertion_expression = value_composite_literal

    def value_selector_expression(self, node: Node) -> Expr:
        return (f.ATTRIBUTE, self.value(child(node, 0)), self.text(child(node, -1)))

    def value_qualified_type(self, node: Node) -> Expr:
        return (f.ATTRIBUTE, self.named(child(node, 0) or node), self.text(child(node, -1)))

    def value_unary_expression(self, node: Node) -> Expr:
        operand = self.value(child(node, 0))
        return (f.ITEM, operand) if self.field_text(node, "operator") == "<-" else operand

    def value_index_expression(self, node: Node) -> Expr:
        return (f.INDEX, self.value(child(node, 0)))

    def value_slice_expression(self, node: Node) -> Expr:
        return self.value(child(node, 0))

    def value_func_literal(self, node: Node) -> Expr:
        return generic("Callable", self._result(node))

    type_function_type = value_func_literal

    def _type_name(self, node: Node) -> Expr:
        return (f.FIRST, self.value(child(node, 0) if node.type == "generic_type" else node), self.type(node))

    def type_type_identifier(self, node: Node) -> Expr:
        return (f.INSTANCE, self.value(node))

    type_identifier = type_qualified_type = type_selector_expression = type_type_identifier

    def type_generic_type(self, node: Node) -> Expr:
        return (
            f.INSTANCE,
            self.value(child(node, 0)),
            *[self.type(one) for one in children(child(node, 1))[:8]],
        )

    def type_slice_type(self, node: Node) -> Expr:
        return generic("list", self.type(child(node, -1)))

    type_array_type = type_implicit_length_array_type = type_channel_type = type_slice_type

    def type_struct_type(self, node: Node) -> Expr:
        owner = f"{f.UNNAMED}{len(self.namespaces)}"
        members = self.members_of(owner).fields
        for field in children(child(node, 0)):
            value = self.type(field.child_by_field_name("type"))
            members |= {self.text(name): [value] for name in field.children_by_field_name("name")}
        return (f.INSTANCE, (f.CLASS_DEF, owner))

    def type_map_type(self, node: Node) -> Expr:
        return generic("map", self.type(child(node, 0)), self.type(child(node, -1)))
