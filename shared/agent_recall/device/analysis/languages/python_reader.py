"""Facts from Python."""

import posixpath
import re
from typing import Final

from tree_sitter import Node

from agent_recall.device.analysis import facts as f
from agent_recall.device.analysis.facts import Expr, either, generic
from agent_recall.device.analysis.languages.python_resolver import FIXTURE
from agent_recall.device.analysis.reader import Reader, child, children
from agent_recall.device.analysis.scopes import END, Binding, Scope

_PROPERTIES: Final = ("property", "cached_property", "abstractproperty")
_TEST_FILE: Final = re.compile(r"(^|/)(tests?/|testing/|test[^/]*$|[^/]*_tests?\.py$)")
_QUOTED_TOKEN: Final = re.compile(r"[\w.]+|[\[\],|]")
_MOST_INDENTS: Final = 300
_INDENT: Final = re.compile(rb"\n(?:[ \t\f\r]++|\\\r?\n)++")
_TYPE_PARAMETER: Final = re.compile(r"[\[,]\s*(\w+)")
_SCALARS: Final = {name: generic(name) for name in ("str", "int", "bool", "float", "bytes")}
_TYPE_TESTS: Final = (b"isinstance(", b"not isinstance(")
_EXITS: Final = ("return_statement", "raise_statement", "continue_statement", "break_statement")
_SEQUENCES: Final = ("pattern_list", "tuple_pattern", "list_pattern", "tuple", "list")
#: Built-in functions that give the elements of their argument again, and those that give one of them.
_COLLECTORS: Final = frozenset(["list", "tuple", "set", "frozenset", "sorted", "reversed", "iter"])
_PICKERS: Final = frozenset(["next", "min", "max"])
_SPECIAL: Final = _COLLECTORS | _PICKERS | {"super", "cast", "type", "enumerate", "zip", "TypeVar", "copy"}


class PythonReader(Reader):
    language = "python"
    opaque = ("identifier", "comment", "integer", "string_start", "string_content", "string_end", "type")
    wrappers = ("parenthesized_expression", "await", "named_expression", "assignment")
    literals = ("string", "concatenated_string", "integer", "float", "true", "false", "comparison_operator")

    def parsable_length(self) -> int:
        """From about 380 levels of indentation, the grammar's scanner overruns a buffer and crashes."""
        if any(sign in self.source for sign in (b" " * _MOST_INDENTS, b"\t", b"\\\n", b"\\\r")):
            seen = set()
            for indent in _INDENT.finditer(self.source):
                seen.add(indent[0])
                if len(seen) > _MOST_INDENTS:
                    return indent.start()
        return len(self.source)

    def begin(self) -> None:
        super().begin()
        self._declared_fields: list[tuple[Scope, str, Expr]] = []
        self._globals: list[tuple[Scope, str]] = []
        self._fixtures: set[str] = set()
        self._extends_all = b"__all__ +=" in self.source or b"__all__." in self.source
        folder, name = posixpath.split(self.path)
        if folder and name.startswith("__init__."):
            self.offers.add((f"python:{posixpath.basename(folder)}", folder))
        while folder:
            self.offers.add((f"{f.FOLDER}python:{folder}", ""))
            folder = posixpath.dirname(folder)

    def finish(self) -> None:
        for scope, name in self._globals:
            for binding in scope.names.pop(name, []) if scope is not self.module else ():
                if not binding.narrows:
                    self.add_binding(self.module, name, Binding(len(self.source), -1, binding.slot))
        for scope, name, declared in self._declared_fields:
            self.exports.setdefault(f"{scope.owner}.{name}", declared)

    def on_string(self, node: Node) -> bool:
        return self.source[node.start_byte] in b"\"'"

    def on_block(self, node: Node) -> bool:
        self._work.append((self.scope, node.end_byte, node.named_children))
        return True

    def on_import_statement(self, node: Node) -> bool:
        for item in children(node):
            name, alias = self._imported(item)
            self.use("imports", (f.IMPORT, name), item)
            top = name.partition(".")[0]
            self.bind(alias or top, (f.IMPORT, name if alias else top), node.start_byte)
        return True

    def on_import_from_statement(self, node: Node) -> bool:
        module = (f.IMPORT, "".join(self.field_text(node, "module_name").split()))
        for item in children(node)[1:]:
            if item.type == "wildcard_import":
                self.import_all(module)
                self.use("imports", module, item)
            else:
                name, alias = self._imported(item)
                self.use("imports", (f.ATTRIBUTE, module, name), item)
                self.bind(alias or name, (f.ATTRIBUTE, module, name), node.start_byte)
        return True

    def _imported(self, item: Node) -> tuple[str, str]:
        if item.type == "aliased_import":
            return self.field_text(item, "name"), self.field_text(item, "alias")
        return self.text(item), ""

    def on_decorated_definition(self, node: Node) -> bool:
        *decorators, definition = children(node)
        names = []
        for decorator in decorators:
            if expression := child(decorator, 0):
                self.visit(self.scope, expression)
                if expression.type in ("identifier", "attribute"):
                    self.use("calls", self.value(expression), expression)
                names.append(self.text(expression).partition("(")[0].rpartition(".")[2])
        if definition.type == "class_definition":
            return self.on_class_definition(definition, node)
        return self.on_function_definition(definition, node, tuple(names))

    def on_class_definition(self, node: Node, whole: Node | None = None) -> bool:
        name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        if name is None:
            return False
        symbol = self.define(self.text(name), "class", whole or node, name, body)
        self.bind(self.text(name), (f.CLASS_DEF, symbol), node.end_byte)
        bases = children(node.child_by_field_name("superclasses"))
        self.inherit(symbol, [(self.type(base), base) for base in bases if base.type != "keyword_argument"])
        self.visit(self.scope, *bases)
        outer, self.scope = self.scope, self.open("block")
        lists = [
            base for base in bases if self.text(base).partition("[")[0].endswith(("Generic", "Protocol"))
        ]
        written = self.text(lists[0] if lists else node.child_by_field_name("type_parameters"))
        for position, parameter in enumerate(_TYPE_PARAMETER.findall(written)):
            self.bind_type_parameter(parameter, self.reference(parameter, END, outer), position)
        self.visit(self.open("class", symbol), *children(body))
        self.scope = outer
        return True

    def on_function_definition(
        self, node: Node, whole: Node | None = None, decorators: tuple[str, ...] = ()
    ) -> bool:
        named_by, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        if named_by is None:
            return False
        name, is_method = self.text(named_by), self.scope.kind == "class"
        symbol = self.define(name, "method" if is_method else "function", whole or node, named_by, body)
        function: Expr = (f.FUNCTION_DEF, symbol)
        if any(decorator in _PROPERTIES for decorator in decorators):
            self.bind(name, (f.CALL, function), node.end_byte)
        elif "setter" not in decorators and "deleter" not in decorators:
            self.bind(name, function, node.end_byte)
            if is_method:
                self.offer_method(name, symbol)
        takes_fixtures = self._for_pytest(name, symbol, decorators)
        receiver = self._receiver(name, symbol, named_by, decorators) if is_method else None
        scope = self.open("function", symbol)
        self._parameters(node.child_by_field_name("parameters"), scope, receiver, takes_fixtures)
        self._result(symbol, scope, node.child_by_field_name("return_type"), receiver, decorators)
        self._work.append((scope, END, body.named_children if body else []))
        return True

    def _for_pytest(self, name: str, symbol: str, decorators: tuple[str, ...]) -> bool:
        if "fixture" in decorators:
            self.exports[name + FIXTURE] = (f.FUNCTION_DEF, symbol)
            self._fixtures.add(symbol)
            return True
        if name.startswith("test") and self.scope.kind != "function" and _TEST_FILE.search(self.path):
            self.mark_test(symbol)
            return True
        return False

    def _receiver(self, name: str, symbol: str, named_by: Node, decorators: tuple[str, ...]) -> Expr:
        owner = (f.CLASS_DEF, self.scope.owner)
        if self.scope.owner + f.BASES in self.exports:
            self.use("overrides", (f.ATTRIBUTE, owner, name), named_by, symbol)
        if "staticmethod" in decorators:
            return None
        if "classmethod" in decorators or name in ("__new__", "__init_subclass__", "__class_getitem__"):
            return (f.CLASS_OF, (f.SELF, owner))
        return (f.SELF, owner)

    def _result(
        self, symbol: str, scope: Scope, annotation: Node | None, receiver: Expr, decorators: tuple[str, ...]
    ) -> None:
        if annotation is None or "fixture" in decorators:
            self.returns(symbol, self.type(annotation), scope)
            return
        declared = self.type(annotation)
        if "contextmanager" in decorators or "asynccontextmanager" in decorators:
            declared = generic("ContextManager", (f.ITEM, declared))
        if receiver and self.source[annotation.start_byte : annotation.end_byte].strip(b"\"'_") in (
            b"T",
            b"U",
        ):
            self.returns(symbol, declared, scope)
        else:
            self.returns(symbol, declared)

    def _parameters(
        self, parameters: Node | None, scope: Scope, receiver: Expr, takes_fixtures: bool = False
    ) -> None:
        for parameter in children(parameters):
            name, value = parameter, None
            if parameter.type.endswith("parameter"):
                name = parameter.named_children[0]
                value = self.type(parameter.child_by_field_name("type"))
                if default := parameter.child_by_field_name("value"):
                    self.visit(self.scope, default)
                    if value is None and default.type in ("identifier", "attribute"):
                        value = self.value(default)
            text = self.text(name)
            if text.startswith("*"):
                value = generic("dict", f.PLAIN, value) if text.startswith("**") else generic("list", value)
            elif receiver:
                value = receiver
            elif takes_fixtures:
                self.use("calls", (f.GLOBAL, text + FIXTURE), name, scope.owner)
                value = value or (f.CALL, (f.GLOBAL, text + FIXTURE))
            self.bind(text.lstrip("*"), value, 0, scope)
            receiver = None

    def on_lambda(self, node: Node) -> bool:
        scope = self.open("function")
        self._parameters(node.child_by_field_name("parameters"), scope, None)
        self.visit(scope, node.child_by_field_name("body"))
        return True

    def on_list_comprehension(self, node: Node) -> bool:
        outer, inner = self.scope, self.open("block")
        for clause in node.named_children:
            if clause.type == "for_in_clause":
                source = clause.child_by_field_name("right")
                item = (f.ITEM, self.value(source))
                self.visit(self.scope, source)
                self.scope = inner
                self._assign(clause.child_by_field_name("left"), item, 0)
            else:
                self.visit(inner, clause)
        self.slots[self.result_of(node)] = generic("list", self.value(node.child_by_field_name("body")))
        self.scope = outer
        return True

    on_set_comprehension = on_dictionary_comprehension = on_generator_expression = on_list_comprehension
    value_list_comprehension = value_set_comprehension = value_generator_expression = Reader.result_of
    value_call = value_dictionary_comprehension = Reader.result_of
    value_identifier = Reader.named

    def on_return_statement(self, node: Node) -> None:
        if self.scope.results is not None and (value := self.value(child(node, 0))) is not None:
            self.scope.results.append(value)

    def on_yield(self, node: Node) -> None:
        if self.scope.results is not None:
            value = self.value(child(node, 0))
            self.scope.results.append(
                value if self.scope.owner in self._fixtures else generic("Generator", value)
            )

    def on_assignment(self, node: Node) -> None:
        target, annotation = node.child_by_field_name("left"), node.child_by_field_name("type")
        source = node.child_by_field_name("right")
        if target is None:
            return
        value = self.value(source)
        if annotation:
            is_alias = self.text(annotation).endswith("TypeAlias")
            value = self.type(source) if is_alias else (f.FIRST, self.type(annotation), value)
        if target.type == "identifier" and self.scope.kind in ("module", "class"):
            value = self._variable(node, target, source, value)
        if annotation and self.scope.this:
            name = self.text(target) if self.scope.kind == "class" else self._own_field(target)
            if name:
                self._declared_fields.append((self.scope.this, name, value))
        self._assign(target, value, node.end_byte)

    def _variable(self, node: Node, target: Node, source: Node | None, value: Expr) -> Expr:
        name = self.text(target)
        if self.scope is not self.module:
            return value
        self.define(name, "variable", node, target, None)
        if name == "__all__":
            items = children(source) if source and source.type in ("list", "tuple") else []
            is_whole = items and all(item.type == "string" for item in items) and not self._extends_all
            listed = " ".join(self.text(item).strip("\"'") for item in items)
            self.exports[name + f.DECLARED] = (f.FOREIGN, listed) if is_whole else None
        if source and source.type in ("subscript", "binary_operator") and name.lstrip("_")[:1].isupper():
            return value if name.isupper() else self.type(source)
        return value

    def on_type_alias_statement(self, node: Node) -> bool:
        if name := child(node, 0):
            alias = self.text(name).partition("[")[0]
            self.define(alias, "type", node, name, None)
            self.bind(alias, self.type(child(node, 1)))
        return True

    def _own_field(self, target: Node) -> str:
        if target.type == "attribute" and self.source.startswith((b"self.", b"cls."), target.start_byte):
            owner, _, name = self.text(target).rpartition(".")
            if owner in ("self", "cls"):
                return name
        return ""

    def _assign(self, target: Node | None, value: Expr, at: int) -> None:
        work = [(target, value)] if target else []
        for node, given in work:
            kind = node.type
            if kind == "identifier":
                self.bind(self.text(node), given, at)
            elif kind in _SEQUENCES:
                whole = self.slot(given)
                work += [(part, (f.PART, whole, position)) for position, part in enumerate(children(node))]
            elif kind in ("as_pattern_target", "parenthesized_expression", "list_splat_pattern"):
                work += [(part, None if kind == "list_splat_pattern" else given) for part in children(node)]
            elif self.scope.this and (name := self._own_field(node)):
                self.scope.this.fields.setdefault(name, []).append(given)

    def on_global_statement(self, node: Node) -> bool:
        self._globals += [(self.scope, self.text(name)) for name in children(node)]
        return True

    def on_named_expression(self, node: Node) -> None:
        self._assign(child(node, 0), self.value(child(node, 1)), node.end_byte)

    def on_for_statement(self, node: Node) -> None:
        if source := node.child_by_field_name("right"):
            self._assign(node.child_by_field_name("left"), (f.ITEM, self.value(source)), source.end_byte)

    def on_with_item(self, node: Node) -> None:
        pattern = child(node, 0)
        if pattern and pattern.type == "as_pattern":
            manager = self.slot(self.value(child(pattern, 0)))
            entered = [(f.CALL, (f.ATTRIBUTE, manager, name)) for name in ("__enter__", "__aenter__")]
            self._assign(child(pattern, -1), (f.FIRST, *entered, manager), node.end_byte)

    def on_except_clause(self, node: Node) -> None:
        pattern = child(node, 0)
        if pattern and pattern.type == "as_pattern":
            self._assign(child(pattern, -1), self.type(child(pattern, 0)), pattern.end_byte)

    def on_case_pattern(self, node: Node) -> None:
        pattern = child(node, 0)
        if pattern and pattern.type == "as_pattern":
            matched = child(child(pattern, 0), 0)
            kind = child(matched, 0) if matched and matched.type == "class_pattern" else None
            self._assign(child(pattern, -1), self.type(kind), node.end_byte)
        elif pattern and pattern.type == "dotted_name" and pattern.named_child_count == 1:
            self._assign(child(pattern, 0), None, node.end_byte)

    def on_if_statement(self, node: Node) -> None:
        for clause in node, *node.children_by_field_name("alternative"):
            test, body = clause.child_by_field_name("condition"), clause.child_by_field_name("consequence")
            if test and body and self.source.startswith(_TYPE_TESTS, test.start_byte):
                self._narrow(test, True, test.end_byte, body.end_byte)
                last = child(body, -1)
                leaves = clause is node and last is not None and last.type in _EXITS
                self._narrow(test, False, body.end_byte, self.until if leaves else node.end_byte)

    def on_assert_statement(self, node: Node) -> None:
        if (test := child(node, 0)) and self.source.startswith(_TYPE_TESTS, test.start_byte):
            self._narrow(test, True, node.end_byte, self.until)

    def _narrow(self, test: Node, holds: bool, start: int, until: int) -> None:
        """Tell a variable's type over a stretch where an `isinstance` test is known to hold, or to fail."""
        while test.type in ("boolean_operator", "not_operator") and (inner := child(test, 0)):
            if test.type == "not_operator":
                holds = not holds
            elif holds != (self.field_text(test, "operator") == "and"):
                return
            test = inner
        arguments = children(test.child_by_field_name("arguments"))
        if len(arguments) == 2 and arguments[0].type == "identifier" and self.scope.kind == "function":
            value = (f.FIRST, self.type(arguments[1]), (f.INSTANCE, self.value(arguments[1])))
            slot = self.slot(value if holds else (f.EXCEPT, self.value(arguments[0]), value))
            self.add_binding(self.scope, self.text(arguments[0]), Binding(start, until, slot, narrows=True))

    def on_call(self, node: Node) -> None:
        function = node.child_by_field_name("function")
        if function is None:
            return
        if function.type == "list_splat":
            # The grammar reads `[*f()]` as a call of `*f`.
            function = child(function, 0) or function
        self.call(node, self.value(function), function)
        if function.end_byte - function.start_byte < 15:
            name = self.text(function).removeprefix("typing.").removeprefix("t.").removeprefix("copy.")
            if name in _SPECIAL:
                slot = self.result_of(node)
                special = self._built_in(name, children(node.child_by_field_name("arguments")))
                is_method_like = name in ("copy", "cast") or name in _PICKERS
                self.slots[slot] = (f.FIRST, special, self.slots[slot]) if is_method_like else special

    def _built_in(self, name: str, arguments: list[Node]) -> Expr:
        first = arguments[0] if arguments else None
        if name == "super":
            return (f.SUPER, (f.CLASS_DEF, self.scope.this.owner)) if self.scope.this else None
        if name == "cast":
            return self.type(first)
        if name == "TypeVar":
            bounds = [one for one in arguments if self.field_text(one, "name") == "bound"]
            return self.type(child(bounds[0], -1)) if bounds else None
        if name == "zip":
            return generic("list", generic("tuple", *[(f.ITEM, self.value(one)) for one in arguments[:8]]))
        value = self.value(first)
        if name in ("type", "copy"):
            return (f.CLASS_OF, value) if name == "type" else value
        item = (f.ITEM, value)
        if name in _PICKERS:
            return item
        return generic("list", generic("tuple", f.PLAIN, item) if name == "enumerate" else item)

    def value_attribute(self, node: Node) -> Expr:
        owner, name = self.value(node.child_by_field_name("object")), self.field_text(node, "attribute")
        return (f.CLASS_OF, owner) if name == "__class__" else (f.ATTRIBUTE, owner, name)

    def value_subscript(self, node: Node) -> Expr:
        owner, index = self.value(node.child_by_field_name("value")), node.child_by_field_name("subscript")
        return owner if index and index.type == "slice" else (f.INDEX, owner)

    def value_conditional_expression(self, node: Node) -> Expr:
        return either([self.value(child(node, 0)), self.value(child(node, -1))])

    value_boolean_operator = value_conditional_expression

    def value_binary_operator(self, node: Node) -> Expr:
        return self.value(node.child_by_field_name("left"))

    def value_list(self, node: Node) -> Expr:
        return generic("list", either([self.value(item) for item in node.named_children[:3]]))

    value_set = value_list

    def value_tuple(self, node: Node) -> Expr:
        return generic("tuple", *[self.value(item) for item in children(node)[:8]])

    value_expression_list = value_tuple

    def value_dictionary(self, node: Node) -> Expr:
        values = [self.value(pair.child_by_field_name("value")) for pair in node.named_children[:3]]
        return generic("dict", None, either(values))

    def type_identifier(self, node: Node) -> Expr:
        name = self.text(node)
        return _SCALARS.get(name) or self._applied(name, [], node.start_byte)

    def type_type(self, node: Node) -> Expr:
        return self.type(node.named_child(0))

    type_attribute = type_dotted_name = type_member_type = type_identifier

    def type_generic_type(self, node: Node) -> Expr:
        head, *rest = children(node)
        if self.source.startswith(b"Literal[", node.start_byte):
            return f.PLAIN
        arguments = rest if node.type == "subscript" else children(child(node, 1))
        types = [
            self.type(argument)
            for argument in arguments[:8]
            if not self.source.startswith(b"...", argument.start_byte)
        ]
        return self._applied(self.text(head), types, node.start_byte)

    type_subscript = type_generic_type

    def type_union_type(self, node: Node) -> Expr:
        return either([self.type(option) for option in node.named_children[:8]])

    type_binary_operator = type_tuple = type_union_type

    def type_string(self, node: Node) -> Expr:
        """A type in quotes, for which the grammar has no nodes."""
        levels: list[tuple[str, list[list[Expr]]]] = [("", [[]])]
        tokens = _QUOTED_TOKEN.findall(self.text(node)[:200])[:40]
        for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
            if token == "]" and len(levels) > 1:
                head, arguments = levels.pop()
                levels[-1][1][-1].append(self._applied(head, [either(one) for one in arguments], END))
            elif token == ",":
                levels[-1][1].append([])
            elif token not in "[]|" and following == "[":
                levels.append((token, [[]]))
            elif token not in "[]|" and token != "None":
                levels[-1][1][-1].append(self._applied(token, [], END))
        return either(levels[0][1][0])

    def _applied(self, dotted: str, arguments: list[Expr], at: int) -> Expr:
        first, *rest = dotted.split(".", 8)
        name = rest[-1] if rest else first
        if name in ("Optional", "Union"):
            return either(arguments)
        if name == "Self" and self.scope.this:
            return (f.SELF, (f.CLASS_DEF, self.scope.this.owner))
        if name in ("Type", "type"):
            return (f.CLASS_OF, either(arguments))
        if name in ("Tuple", "tuple"):
            return generic("tuple" if len(arguments) > 1 else "list", *arguments)
        # An annotation may name what is defined further down.
        kind: Expr = self.reference(first, END if self.scope is self.module else at)
        if self.scope.kind == "class":
            kind = self.reference(first, END, self.scope.parent) if first not in self.scope.names else kind
        for attribute in rest:
            kind = (f.ATTRIBUTE, kind, attribute)
        return (f.INSTANCE, kind, *arguments)
