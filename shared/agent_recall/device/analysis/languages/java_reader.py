"""Facts from Java. A method goes by its name and its number of parameters, as in `send(2)`."""

from typing import Final

from tree_sitter import Node

from agent_recall.device.analysis import facts as f
from agent_recall.device.analysis.facts import Expr, either, generic, words
from agent_recall.device.analysis.languages.java_resolver import CONSTRUCTOR, PACKAGE
from agent_recall.device.analysis.reader import Reader, child, child_of_type, children
from agent_recall.device.analysis.scopes import Scope, visible
from agent_recall.kernel.code_graph import SymbolKind

_TEST_ANNOTATIONS: Final = words("Test ParameterizedTest RepeatedTest TestFactory TestTemplate")


class JavaReader(Reader):
    language = "java"
    opaque = ("identifier", "line_comment", "block_comment", "string_literal", "modifiers", "generic_type")
    blocks = (
        "block",
        "for_statement",
        "catch_clause",
        "try_with_resources_statement",
        "switch_block",
        "switch_rule",
    )
    wrappers = ("parenthesized_expression", "assignment_expression", "annotated_type", "wildcard")
    literals = ("string_literal", "class_literal", "binary_expression", "integral_type", "boolean_type")
    each_methods = words(
        "forEach map flatMap filter anyMatch allMatch noneMatch ifPresent removeIf peek mapToInt"
    )

    value_identifier = value_type_identifier = Reader.named
    value_method_invocation = value_object_creation_expression = Reader.result_of

    def begin(self) -> None:
        super().begin()
        self._package = ""
        self._static_imports: dict[str, list[Expr]] = {}
        self._anonymous: dict[str, int] = {}

    def finish(self) -> None:
        self.exports[PACKAGE] = (f.FOREIGN, self._package)

    def look_up(self, scope: Scope, name: str, at: int) -> Expr:
        """Between the locals and the imports come the members of each class around, inherited ones too."""
        options: list[Expr] = []
        current: Scope | None = scope
        while current:
            bindings = current.names.get(name)
            if bindings and bindings[0].start <= at and "(" not in name:
                return (f.FIRST, *options, visible(bindings, at))
            if current.kind == "class" and ("(" in name or current.owner + f.BASES in self.exports):
                options.append((f.ATTRIBUTE, (f.SELF, (f.CLASS_DEF, current.owner)), name))
            current = current.parent
        options += [
            (f.ATTRIBUTE, owner, name) for owner in self._static_imports.get(name.partition("(")[0], ())
        ]
        return (f.FIRST, *options, (f.GLOBAL, name))

    def on_package_declaration(self, node: Node) -> bool:
        self._package = self.text(child(node, -1))
        return True

    def on_import_declaration(self, node: Node) -> bool:
        written = self.text(child(node, 0))
        owner, _, name = written.rpartition(".")
        if child_of_type(node, "asterisk"):
            self.import_all((f.IMPORT, written))
        elif child_of_type(node, "static"):
            written = owner
            self._static_imports.setdefault(name, []).append((f.IMPORT, owner))
        else:
            self.hoist(name, (f.IMPORT, written))
        self.use("imports", (f.IMPORT, written), node)
        return True

    def on_class_declaration(self, node: Node) -> bool:
        name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        if name is None:
            return False
        kind: SymbolKind = "interface" if node.type.startswith(("interface", "annotation")) else "class"
        symbol = self.define(self.text(name), kind, node, name, body)
        self.hoist(self.text(name), (f.CLASS_DEF, symbol))
        if self.scope is self.module:
            self.offers.add((f"java:{self._package}:{symbol}", symbol))
        outer, self.scope = self.scope, self.open("block")
        self._type_parameters(node, of_class=True)
        bases = children(node.child_by_field_name("superclass"))
        bases += children(child(child_of_type(node, "super_interfaces", "extends_interfaces"), 0))
        self.inherit(symbol, [(self.type(base), base) for base in bases])
        self.scope = self.open("class", symbol)
        for component in children(node.child_by_field_name("parameters")):
            value = self.type(component.child_by_field_name("type"))
            self.hoist(self.field_text(component, "name"), value)
            self.add_member(symbol, self.field_text(component, "name") + "(0)", generic("Callable", value))
        self.visit(self.scope, body)
        self.scope = outer
        return True

    on_interface_declaration = on_enum_declaration = on_class_declaration
    on_record_declaration = on_annotation_type_declaration = on_class_declaration

    def _type_parameters(self, node: Node, *, of_class: bool) -> None:
        for position, one in enumerate(children(node.child_by_field_name("type_parameters"))):
            bound = either([self.type(bound) for bound in children(child_of_type(one, "type_bound"))])
            name = self.text(child_of_type(one, "type_identifier"))
            self.bind_type_parameter(name, bound, position if of_class else None)

    def on_method_declaration(self, node: Node) -> bool:
        named_by, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        if named_by is None:
            return False
        name, owner = self.text(named_by), self.scope.owner
        symbol = self.define(name, "method", node, named_by, body)
        parameters = children(node.child_by_field_name("parameters"))
        key = CONSTRUCTOR
        if node.type == "method_declaration":
            is_open = parameters and parameters[-1].type == "spread_parameter"
            key = f"{name}({'*' if is_open else len(parameters)})"
            self.offer_method(key, symbol)
            if owner + f.BASES in self.exports:
                self.use("overrides", (f.ATTRIBUTE, (f.CLASS_DEF, owner), key), named_by, symbol)
        for one in key, f"{name}()":
            self.hoist(one, (f.FUNCTION_DEF, symbol))
        annotations = [self.field_text(one, "name") for one in children(child_of_type(node, "modifiers"))]
        if any(annotation.rpartition(".")[2] in _TEST_ANNOTATIONS for annotation in annotations):
            self.mark_test(symbol)
        outer, self.scope = self.scope, self.open("block", symbol)
        self._type_parameters(node, of_class=False)
        self.returns(symbol, self.type(node.child_by_field_name("type")))
        self.visit(self.scope, *parameters, body)
        self.scope = outer
        return True

    on_constructor_declaration = on_compact_constructor_declaration = on_method_declaration

    def on_formal_parameter(self, node: Node) -> None:
        if name := node.child_by_field_name("name"):
            declared = node.child_by_field_name("type") or node.child_by_field_name("right")
            value = self._declared(declared or child_of_type(node, "catch_type"), node)
            self.bind(self.text(name), value, name.end_byte)

    on_catch_formal_parameter = on_resource = on_instanceof_expression = on_formal_parameter

    def on_type_pattern(self, node: Node) -> None:
        self.bind(self.text(child(node, -1)), self.type(child(node, 0)), node.end_byte)

    on_record_pattern_component = on_type_pattern

    def on_spread_parameter(self, node: Node) -> None:
        self.bind(self.text(child(node, -1)), generic("List", self.type(child(node, -2))), node.end_byte)

    def _declared(self, declared: Node | None, declarator: Node) -> Expr:
        if self.text(declared) == "var":
            return self.value(declarator.child_by_field_name("value"))
        value = self.type(declared)
        return generic("List", value) if declarator.child_by_field_name("dimensions") else value

    def on_local_variable_declaration(self, node: Node) -> None:
        for declarator in node.children_by_field_name("declarator"):
            value = self._declared(node.child_by_field_name("type"), declarator)
            at = 0 if self.scope.kind == "class" else declarator.start_byte
            self.bind(self.field_text(declarator, "name"), value, at)

    on_field_declaration = on_constant_declaration = on_local_variable_declaration

    def on_enhanced_for_statement(self, node: Node) -> bool:
        declared, source = node.child_by_field_name("type"), node.child_by_field_name("value")
        value = (f.ITEM, self.value(source)) if self.text(declared) == "var" else self.type(declared)
        scope = self.open("block")
        self.bind(self.field_text(node, "name"), value, 0, scope)
        self.visit(self.scope, source)
        self.visit(scope, node.child_by_field_name("body"))
        return True

    def on_lambda_expression(self, node: Node) -> bool:
        scope, parameters = self.open("block"), node.child_by_field_name("parameters")
        names = [parameters] if parameters and parameters.type == "identifier" else children(parameters)
        for name in names:
            if name.type == "identifier":
                self.bind(self.text(name), self.first_argument(node) if len(names) == 1 else None, 0, scope)
        self.visit(scope, *node.named_children)
        return True

    def on_enum_constant(self, node: Node) -> bool:
        own = (f.CLASS_DEF, self.scope.owner)
        self.hoist(self.field_text(node, "name"), (f.INSTANCE, own))
        self.use("calls", own, node.child_by_field_name("name") or node)
        self._anonymous_class(node, (f.INSTANCE, own), self.field_text(node, "name"))
        return True

    def _anonymous_class(self, node: Node, base: Expr, name: str) -> None:
        body = child_of_type(node, "class_body")
        self.visit(self.scope, *[part for part in node.named_children if part != body])
        if body:
            key = f"{self.scope.owner}.{name}"
            count = self._anonymous[key] = self._anonymous.get(key, 0) + 1
            symbol = self.define(f"{name}${count}", "class", node, node, body)
            self.inherit(symbol, [(base, child(node, 0) or node)])
            self.visit(self.open("class", symbol), body)

    def on_object_creation_expression(self, node: Node) -> bool:
        declared = node.child_by_field_name("type")
        value = self.slots[self.result_of(node)] = self.type(declared)
        self.use("calls", (f.CLASS_OF, value), declared or node)
        self._anonymous_class(node, value, self.text(declared).partition("<")[0].rpartition(".")[2])
        return True

    def on_explicit_constructor_invocation(self, node: Node) -> None:
        if target := node.child_by_field_name("constructor"):
            self.use("calls", (f.ATTRIBUTE, self.value(target), CONSTRUCTOR), target)

    def on_method_invocation(self, node: Node) -> None:
        name, arguments = node.child_by_field_name("name"), node.child_by_field_name("arguments")
        if name is None:
            return
        key, owner = f"{self.text(name)}({len(children(arguments))})", node.child_by_field_name("object")
        if owner:
            receiver = self.value(owner)
            self.pass_elements(receiver, self.text(name), arguments)
            self.call(node, (f.ATTRIBUTE, receiver, key), name)
        else:
            self.call(node, self.reference(key, node.start_byte), name)

    def on_method_reference(self, node: Node) -> None:
        owner = self.value(child(node, 0))
        if child_of_type(node, "new"):
            self.use("calls", owner, node)
        else:
            self.use("calls", (f.ATTRIBUTE, owner, f"{self.text(child(node, -1))}()"), node)

    def value_this(self, node: Node) -> Expr:
        operator = f.SELF if node.type == "this" else f.SUPER
        return (operator, (f.CLASS_DEF, self.scope.this.owner)) if self.scope.this else None

    value_super = value_this

    def value_field_access(self, node: Node) -> Expr:
        owner, name = self.value(child(node, 0)), self.text(child(node, -1))
        return (f.SELF, owner) if name == "this" else (f.ATTRIBUTE, owner, name)

    value_scoped_type_identifier = value_field_access

    def value_generic_type(self, node: Node) -> Expr:
        return self.value(child(node, 0))

    def value_array_access(self, node: Node) -> Expr:
        return (f.INDEX, self.value(child(node, 0)))

    def value_cast_expression(self, node: Node) -> Expr:
        return self.type(node.child_by_field_name("type"))

    def value_ternary_expression(self, node: Node) -> Expr:
        return either([self.value(option) for option in children(node)[1:]])

    def type_type_identifier(self, node: Node) -> Expr:
        return (f.INSTANCE, self.value(node))

    type_scoped_type_identifier = type_type_identifier

    def type_generic_type(self, node: Node) -> Expr:
        return (f.INSTANCE, self.value(node), *[self.type(one) for one in children(child(node, -1))[:8]])

    def type_array_type(self, node: Node) -> Expr:
        return generic("List", self.type(child(node, 0)))

    def type_catch_type(self, node: Node) -> Expr:
        return either([self.type(option) for option in children(node)])
