"""Declarations and calls of JavaScript and TypeScript."""

import re
from collections import Counter
from typing import Final

from tree_sitter import Node

from agent_recall.device.analysis import facts as f
from agent_recall.device.analysis.facts import WHOLE, Expr, joined, words
from agent_recall.device.analysis.languages.javascript_modules import JavascriptModules
from agent_recall.device.analysis.reader import child, child_of_type, children
from agent_recall.device.analysis.scopes import Scope
from agent_recall.kernel.code_graph import SymbolKind

_DEEPEST_NAME: Final = 12
_FUNCTIONS: Final = words("arrow_function function_expression generator_function")
_METHODS: Final = words("method_definition method_signature abstract_method_signature")
_FIELDS: Final = words("public_field_definition field_definition property_signature")
_MODULE_CALLS: Final = words("require import __exportStar __importStar __importDefault __toESM")
#: Calls whose result does what the function or object given to them does.
_WRAPPER: Final = re.compile(
    rb"(React\.)?(memo|forwardRef|useCallback)\b|(debounce|throttle|Object\.freeze)\("
)
_TEST_FILE: Final = re.compile(r"(^|/)(__tests__|tests?|spec|e2e)/|[._-](test|spec|cy)\.\w+$|(^|/)test\.\w+$")
_TEST_CALL: Final = re.compile(rb"(it|test)(\.(only|skip|concurrent|serial|each|failing))*[(`]")
_ASSIGNED: Final = re.compile(r"(?:(module\.exports|[\w$]+)(\.prototype)?\.)?([\w$#]+)")


class JavascriptReader(JavascriptModules):
    def begin(self) -> None:
        self._is_test_file = _TEST_FILE.search(self.path) is not None
        self._nesting = 0
        self._titles: Counter[str] = Counter()
        self._assignments: list[tuple[Scope, str, Expr]] = []
        self._typed: set[tuple[Scope, str]] = set()
        self._exported: dict[int, str] = {}
        self._decorated: dict[int, Node] = {}

    def finish(self) -> None:
        for start, name, value in self._assignments:
            scope: Scope | None = start
            while scope and name not in scope.names:
                scope = scope.parent
            if scope and (scope, name) not in self._typed and len(scope.names[name]) < 6:
                self.hoist(name, value, scope)

    def _declare(self, node: Node, name: str, value: Expr, scope: Scope | None = None) -> None:
        self.hoist(name, value, scope)
        if node.id in self._exported:
            self.export(self._exported[node.id] or name, value, self.scope.owner)

    def on_export_statement(self, node: Node) -> bool:
        is_default = child_of_type(node, "default") is not None
        if declaration := node.child_by_field_name("declaration"):
            self.visit(self.scope, *node.named_children)
            if declaration.type == "ambient_declaration":
                declaration = child(declaration, 0) or declaration
            self._exported[declaration.id] = "default" if is_default else ""
            if decorator := node.child_by_field_name("decorator"):
                self._decorated[declaration.id] = decorator
        elif (is_default or child_of_type(node, "=")) and (value := child(node, -1)):
            name = self.field_text(value, "name") or "default"
            found = self._named_value(value, name, node, value.child_by_field_name("name") or node)
            self.export("default" if is_default else WHOLE, found)
        else:
            self.export_names(node)
        return True

    def on_function_declaration(self, node: Node) -> bool:
        if name := node.child_by_field_name("name"):
            symbol = self.define(self.text(name), "function", node, name, node.child_by_field_name("body"))
            self._declare(node, self.text(name), self._function(node, symbol, self._as_constructor(symbol)))
        return name is not None

    on_generator_function_declaration = on_function_signature = on_function_declaration

    def _as_constructor(self, symbol: str) -> Scope | None:
        return self.members_of(symbol) if symbol.rpartition(".")[2][:1].isupper() else None

    def on_arrow_function(self, node: Node) -> bool:
        self._function(node, None, None)
        return True

    on_function_expression = on_generator_function = on_method_definition = on_arrow_function

    def _function(self, node: Node, symbol: str | None, this: Scope | None) -> Expr:
        outer, scope = self.scope, self.open("function", symbol)
        self.scope = scope
        if this or node.type != "arrow_function":
            scope.this = this
        function = (f.FUNCTION_DEF, symbol) if symbol else None
        if node.type == "function_expression" and (own_name := node.child_by_field_name("name")):
            self.hoist(self.text(own_name), function)
        self._type_parameters(node, of_class=False)
        single = node.child_by_field_name("parameter")
        given = self.first_argument(node)
        for parameter in [single] if single else children(node.child_by_field_name("parameters")):
            self._parameter(parameter, given)
            given = None
        body, annotation = node.child_by_field_name("body"), node.child_by_field_name("return_type")
        if symbol:
            self.returns(symbol, self.type(annotation), None if annotation else scope)
        if body and body.type == "statement_block":
            self.visit(scope, *body.named_children)
        elif body:
            self._return(body)
        self.scope = outer
        return function

    def _parameter(self, node: Node, given: Expr) -> None:
        if not node.type.endswith("_parameter"):
            self._pattern(node, given, self.scope)
            return
        pattern, default = node.child_by_field_name("pattern"), node.child_by_field_name("value")
        annotation = node.child_by_field_name("type")
        value = self.type(annotation) if annotation else given or self.value(default)
        self.visit(self.scope, default, *node.children_by_field_name("decorator"))
        self._pattern(pattern, value, self.scope, is_typed=annotation is not None)
        if self.scope.this and child_of_type(node, "accessibility_modifier", "readonly"):
            self.exports[f"{self.scope.this.owner}.{self.text(pattern)}"] = value

    def _pattern(
        self,
        pattern: Node | None,
        value: Expr,
        scope: Scope,
        *,
        is_typed: bool = False,
        of: Node | None = None,
    ) -> None:
        work = [(pattern, value)]
        for node, given in work:
            kind = node.type if node else ""
            if node is None:
                continue
            if kind in ("identifier", "shorthand_property_identifier_pattern"):
                self._declare(of or node, self.text(node), given, scope)
                if is_typed:
                    self._typed.add((scope, self.text(node)))
            elif kind == "object_pattern":
                whole = self.slot(given)
                keys = [(part, self.text(child(part, 0) or part)) for part in children(node)]
                work += [(part, (f.ATTRIBUTE, whole, key)) for part, key in keys]
            elif kind == "array_pattern":
                whole = self.slot(given)
                work += [(part, (f.PART, whole, position)) for position, part in enumerate(children(node))]
            elif kind.endswith("assignment_pattern"):
                self.visit(self.scope, child(node, -1))
                work.append((child(node, 0), (f.FIRST, given, self.value(child(node, -1)))))
            elif kind in ("pair_pattern", "rest_pattern"):
                work.append((child(node, -1), given))

    def _type_parameters(self, node: Node, *, of_class: bool) -> None:
        for position, one in enumerate(children(node.child_by_field_name("type_parameters"))):
            bound = self.type(one.child_by_field_name("constraint"))
            self.bind_type_parameter(self.field_text(one, "name"), bound, position if of_class else None)

    def on_return_statement(self, node: Node) -> bool:
        if value := child(node, 0):
            self._return(value)
        return True

    def _return(self, node: Node) -> None:
        results, inner = self.scope.results, _unwrapped(node)
        if results is not None and inner.type == "object":
            results.append(self._object(inner, self.scope.owner))
            return
        self.visit(self.scope, node)
        if results is not None and (value := self.value(node)) is not None:
            results.append(value)

    def on_lexical_declaration(self, node: Node) -> bool:
        scope = self.scope
        while node.type == "variable_declaration" and scope.kind == "block" and scope.parent:
            scope = scope.parent
        declarators = children(node)
        for one in declarators:
            name, source = one.child_by_field_name("name"), one.child_by_field_name("value")
            annotation, whole = one.child_by_field_name("type"), node if len(declarators) == 1 else one
            if name is None or name.type != "identifier":
                self.visit(self.scope, source)
                value = self.value(source)
            else:
                value = self._named_value(source, self.text(name), whole, name)
                if self.scope.kind == "module" and b"require(" not in self._start_of(source):
                    self.define(self.text(name), "variable", whole, name, None)
            if annotation and not (type(value) is tuple and value[0] == f.FUNCTION_DEF):
                value = (f.FIRST, self.type(annotation), value)
            self._pattern(name, value, scope, is_typed=annotation is not None, of=node)
        return True

    on_variable_declaration = on_lexical_declaration

    def _start_of(self, node: Node | None) -> bytes:
        return self.source[node.start_byte : min(node.end_byte, node.start_byte + 40)] if node else b""

    def _named_value(
        self, node: Node | None, name: str, whole: Node, named_by: Node, owner: str | None = None
    ) -> Expr:
        """Visit a value that is given a name. A function or a class becomes a symbol by that name."""
        if node is None or self._nesting > _DEEPEST_NAME:
            self.visit(self.scope, node)
            return None
        self._nesting += 1
        value = self._name(node, name, whole, named_by, owner)
        self._nesting -= 1
        return value

    def _name(self, node: Node, name: str, whole: Node, named_by: Node, owner: str | None) -> Expr:
        inner = _unwrapped(node)
        for _ in range(3):
            if inner.type == "call_expression" and _WRAPPER.match(self._start_of(inner)):
                first, *rest = children(inner.child_by_field_name("arguments")) or [inner]
                self.use("calls", self.value(inner.child_by_field_name("function")), child(inner, 0) or inner)
                self.visit(self.scope, *rest)
                node = inner = first
        if inner.type in _FUNCTIONS or inner.type in _METHODS:
            kind: SymbolKind = "method" if owner else "function"
            symbol = self.define(name, kind, whole, named_by, inner.child_by_field_name("body"), owner)
            if owner:
                self.offer_method(name, symbol)
            if owner and inner.type != "arrow_function":
                return self._function(inner, symbol, self.members_of(owner))
            return self._function(
                inner, symbol, None if inner.type == "arrow_function" else self._as_constructor(symbol)
            )
        if inner.type == "class":
            return self._class(inner, name, whole, named_by, owner)
        if inner.type == "object":
            return self._object(inner, joined(self.scope.owner if owner is None else owner, name))
        self.visit(self.scope, node)
        return self.value(node)

    def _object(self, node: Node, owner: str) -> Expr:
        """An object literal, as the one instance of a class. With no owner, it is what the module exports."""
        for member in children(node):
            key = member.child_by_field_name("key") or member.child_by_field_name("name") or member
            if member.type == "spread_element" or key.type == "computed_property_name":
                self.visit(self.scope, member)
                if member.type == "spread_element" and not owner:
                    self.import_all(self.value(child(member, 0)))
                continue
            source = member.child_by_field_name("value") or member
            value = self._named_value(source, self.quoted(key), member, key, owner)
            if value not in (None, f.PLAIN):
                self.add_member(owner, self.quoted(key), (f.CALL, value) if _is_getter(member) else value)
        return (f.INSTANCE, (f.CLASS_DEF, owner)) if owner else None

    def on_assignment_expression(self, node: Node) -> bool:
        target, source = node.child_by_field_name("left"), node.child_by_field_name("right")
        written = self.text(target) if target and target.end_byte - target.start_byte < 200 else ""
        match = _ASSIGNED.fullmatch(written)
        if match is None or target is None or source is None:
            return False
        owner, is_prototype, name = match.groups()
        if written == WHOLE:
            self._export_whole(node, target, source)
        elif owner in ("exports", WHOLE):
            self.export(name, self._named_value(source, name, node, target, ""))
        elif owner == "this" and self.scope.this:
            self.add_member(self.scope.this.owner, name, self.value(source))
            return False
        elif owner and (is_prototype or self.scope is self.module):
            self._assign_member(node, target, source, joined(self.scope.owner, owner), name)
        else:
            if not owner:
                self._assignments.append((self.scope, name, self.value(source)))
            return False
        return True

    def _export_whole(self, node: Node, target: Node, source: Node) -> None:
        if source.type == "object":
            self._object(source, "")
        else:
            name = self.field_text(source, "name") or "default"
            self.export(WHOLE, self._named_value(source, name, node, target))

    def _assign_member(self, node: Node, target: Node, source: Node, owner: str, name: str) -> None:
        if name == "prototype" and source.type == "object":
            self._object(source, owner)
        else:
            self.add_member(owner, name, self._named_value(source, name, node, target, owner))

    def on_class_declaration(self, node: Node) -> bool:
        if name := node.child_by_field_name("name"):
            self._declare(node, self.text(name), self._class(node, self.text(name), node, name, None))
        return name is not None

    on_abstract_class_declaration = on_interface_declaration = on_class_declaration

    def on_class(self, node: Node) -> bool:
        name = node.child_by_field_name("name")
        value = self._class(node, self.text(name) or "<class>", node, name or node, None)
        self.slots[self.result_of(node)] = value
        return True

    value_class = JavascriptModules.result_of

    def _class(self, node: Node, name: str, whole: Node, named_by: Node, owner: str | None) -> Expr:
        body = node.child_by_field_name("body")
        kind: SymbolKind = "interface" if node.type == "interface_declaration" else "class"
        symbol = self.define(name, kind, whole, named_by, body, owner)
        self.extend_symbol(symbol, self._decorated.get(node.id, whole))
        self.visit(self.scope, *node.children_by_field_name("decorator"))
        self._members_in(node, body, symbol)
        return (f.CLASS_DEF, symbol)

    def _members_in(self, node: Node, body: Node | None, symbol: str) -> None:
        outer, self.scope = self.scope, self.open("function", symbol)
        self.scope.this = self.members_of(symbol)
        if node.type == "class" and (own_name := node.child_by_field_name("name")):
            self.hoist(self.text(own_name), (f.CLASS_DEF, symbol))
        self._type_parameters(node, of_class=True)
        self.inherit(symbol, self._bases(node))
        decorator = None
        for member in children(body):
            if member.type in _METHODS or member.type in _FIELDS:
                self._member(member, symbol, decorator)
            else:
                self.visit(self.scope, member)
            decorator = decorator or member if member.type == "decorator" else None
        self.scope = outer

    def _bases(self, node: Node) -> list[tuple[Expr, Node]]:
        bases = [(self.type(base), base) for base in children(child_of_type(node, "extends_type_clause"))]
        for clause in children(child_of_type(node, "class_heritage")):
            if clause.type == "implements_clause":
                bases += [(self.type(base), base) for base in children(clause)]
            else:
                base = clause.child_by_field_name("value") or clause
                self.visit(self.scope, base)
                bases.append(((f.INSTANCE, self.value(base), *self.type_arguments_of(clause)), base))
        return bases

    def _member(self, node: Node, owner: str, decorator: Node | None) -> None:
        key = node.child_by_field_name("name") or node.child_by_field_name("property") or node
        name, annotation = self.quoted(key)[:200], node.child_by_field_name("type")
        self.visit(self.scope, *node.children_by_field_name("decorator"))
        source = node if node.type in _METHODS else node.child_by_field_name("value")
        if source is None and (declared := child(annotation, 0)) and declared.type == "function_type":
            symbol = self.define(name, "method", node, key, None, owner)
            self.returns(symbol, self.type(declared.child_by_field_name("return_type")))
            value: Expr = (f.FUNCTION_DEF, symbol)
        else:
            value = self._named_value(source, name, node, key, owner)
        if type(value) is tuple and value[0] == f.FUNCTION_DEF:
            self.extend_symbol(value[1], decorator or node)
            if name != "constructor" and owner + f.BASES in self.exports:
                self.use("overrides", (f.ATTRIBUTE, (f.CLASS_DEF, owner), name), key, value[1])
            if not child_of_type(node, "set"):
                self.add_member(owner, name, (f.CALL, value) if _is_getter(node) else value)
        elif annotation:
            self.exports[f"{owner}.{name}"] = (f.FIRST, self.type(annotation), value)
        else:
            self.add_member(owner, name, value)

    def on_type_alias_declaration(self, node: Node) -> bool:
        name, source = node.child_by_field_name("name"), node.child_by_field_name("value")
        if name and source:
            symbol = self.define(self.text(name), "type", node, name, None)
            if source.type == "object_type":
                self._members_in(node, source, symbol)
                self._declare(node, self.text(name), (f.CLASS_DEF, symbol))
            else:
                outer, self.scope = self.scope, self.open("block")
                self._type_parameters(node, of_class=False)
                value, self.scope = self.type(source), outer
                self._declare(node, self.text(name), value)
        return True

    def on_enum_declaration(self, node: Node) -> None:
        if name := node.child_by_field_name("name"):
            symbol = self.define(self.text(name), "type", node, name, node.child_by_field_name("body"))
            self._declare(node, self.text(name), (f.CLASS_DEF, symbol))

    def on_internal_module(self, node: Node) -> bool:
        name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        if name is None or name.type == "string":
            return False
        symbol = self.define(self.text(name), "type", node, name, body)
        if "." not in self.text(name):
            self._declare(node, self.text(name), (f.CLASS_DEF, symbol))
        self.visit(self.open("module", symbol), *children(body))
        return True

    on_module = on_internal_module

    def on_for_in_statement(self, node: Node) -> bool:
        scope, source = self.open("block"), node.child_by_field_name("right")
        if node.child_by_field_name("kind"):
            value = (f.ITEM, self.value(source)) if self.field_text(node, "operator") == "of" else f.PLAIN
            self._pattern(node.child_by_field_name("left"), value, scope)
        self.visit(self.scope, source)
        self.visit(scope, node.child_by_field_name("body"))
        return True

    def on_catch_clause(self, node: Node) -> bool:
        scope = self.open("block")
        self._pattern(node.child_by_field_name("parameter"), None, scope)
        self.visit(scope, node.child_by_field_name("body"))
        return True

    def on_call_expression(self, node: Node) -> bool:
        function, arguments = node.child_by_field_name("function"), node.child_by_field_name("arguments")
        if function is None:
            return False
        if function.type == "await_expression":
            # The grammar reads `await f<T>()` as a call of `await f`.
            function = child(function, 0) or function
        named_by = function.child_by_field_name("property") or function
        name = self._start_of(named_by).decode("utf-8", "replace")
        if name in _MODULE_CALLS and (named_by is function or name[0] == "_"):
            self.slots[self.result_of(node)] = self.module_call(name, children(arguments))
            return False
        callee = self.value(function)
        self.call(node, (f.ATTRIBUTE, callee, "constructor") if name == "super" else callee, function)
        if named_by is not function and callee:
            self.pass_elements(callee[1], name, arguments)
            if name == "bind":
                self.slots[self.result_of(node)] = (f.FIRST, (f.CALL, callee), callee[1])
        return self._is_test_file and self._test(node, function, children(arguments))

    def _test(self, node: Node, function: Node, arguments: list[Node]) -> bool:
        callbacks = [argument for argument in arguments if argument.type in _FUNCTIONS]
        if not callbacks or "string" not in arguments[0].type or not _TEST_CALL.match(self._start_of(node)):
            return False
        title = " ".join(self.text(arguments[0])[1:-1].split())[:200] or "test"
        self._titles[title] += 1
        if self._titles[title] > 1:
            title = f"{title} ({self._titles[title]})"
        symbol = self.define(
            title, "function", node, arguments[0], callbacks[0].child_by_field_name("body"), ""
        )
        self.mark_test(symbol)
        self._function(callbacks[0], symbol, None)
        self.visit(self.scope, function, *[argument for argument in arguments if argument != callbacks[0]])
        return True

    def on_new_expression(self, node: Node) -> None:
        if constructor := node.child_by_field_name("constructor"):
            kind, arguments = self.value(constructor), self.type_arguments_of(node)
            if constructor.type == "this":
                kind = (f.CLASS_OF, kind)
            self.use("calls", kind, constructor)
            self.slots[self.result_of(node)] = (f.INSTANCE, kind, *arguments)

    def on_jsx_opening_element(self, node: Node) -> None:
        name = node.child_by_field_name("name")
        if name and (name.type != "identifier" or not self.text(name)[:1].islower()):
            self.use("calls", self.value(name), name)

    on_jsx_self_closing_element = on_jsx_opening_element

    def on_decorator(self, node: Node) -> None:
        if (function := child(node, 0)) and function.type != "call_expression":
            self.use("calls", self.value(function), function)


def _unwrapped(node: Node) -> Node:
    while node.type in ("parenthesized_expression", "as_expression", "satisfies_expression"):
        if (inner := child(node, 0)) is None:
            break
        node = inner
    return node


def _is_getter(member: Node) -> bool:
    return member.type in _METHODS and child_of_type(member, "get") is not None
