"""What the expressions and types of JavaScript and TypeScript stand for."""

from tree_sitter import Node

from agent_recall.device.analysis import facts as f
from agent_recall.device.analysis.facts import Expr, either, generic, words
from agent_recall.device.analysis.reader import Reader, child, children


class JavascriptExpressions(Reader):
    language = "javascript"
    opaque = ("identifier", "property_identifier", "comment", "string", "number", "regex", "type_annotation")
    blocks = ("statement_block", "for_statement", "switch_body")
    wrappers = (
        *("parenthesized_expression", "await_expression", "non_null_expression", "sequence_expression"),
        *("assignment_expression", "type_annotation", "parenthesized_type", "readonly_type", "constraint"),
    )
    literals = ("string", "template_string", "number", "regex", "true", "false")
    each_methods = words("forEach map flatMap filter find findLast findIndex some every sort")

    value_identifier = value_shorthand_property_identifier = Reader.named
    value_call_expression = value_new_expression = Reader.result_of

    def quoted(self, node: Node | None) -> str:
        return self.text(node).strip("\"'`")

    def value_this(self, node: Node) -> Expr:
        return (f.SELF, (f.CLASS_DEF, self.scope.this.owner)) if self.scope.this else None

    type_this_type = value_this

    def value_super(self, node: Node) -> Expr:
        return (f.SUPER, (f.CLASS_DEF, self.scope.this.owner)) if self.scope.this else None

    def value_member_expression(self, node: Node) -> Expr:
        owner = node.child_by_field_name("object")
        return (f.ATTRIBUTE, self.value(owner), self.field_text(node, "property"))

    value_nested_identifier = value_member_expression

    def value_subscript_expression(self, node: Node) -> Expr:
        owner, index = self.value(node.child_by_field_name("object")), node.child_by_field_name("index")
        return (
            (f.ATTRIBUTE, owner, self.quoted(index)) if index and index.type == "string" else (f.INDEX, owner)
        )

    def value_ternary_expression(self, node: Node) -> Expr:
        return either([self.value(option) for option in children(node)[1:]])

    def value_binary_expression(self, node: Node) -> Expr:
        operator = self.field_text(node, "operator")
        if operator in ("||", "??"):
            return either([self.value(child(node, 0)), self.value(child(node, -1))])
        return self.value(child(node, -1)) if operator == "&&" else f.PLAIN

    def value_as_expression(self, node: Node) -> Expr:
        declared = self.type(child(node, 1))
        return (f.FIRST, declared, self.value(child(node, 0)))

    def value_satisfies_expression(self, node: Node) -> Expr:
        return self.value(child(node, 0))

    def value_array(self, node: Node) -> Expr:
        return generic("Array", either([self.value(item) for item in node.named_children[:3]]))

    def value_spread_element(self, node: Node) -> Expr:
        return (f.ITEM, self.value(child(node, 0)))

    def type_name(self, node: Node | None) -> Expr:
        if node is None:
            return None
        first, *rest = self.text(node).split(".", 8)
        kind: Expr = self.reference(first, node.start_byte)
        for name in rest:
            kind = (f.ATTRIBUTE, kind, name)
        return kind

    def type_arguments_of(self, node: Node) -> list[Expr]:
        return [self.type(one) for one in children(node.child_by_field_name("type_arguments"))[:8]]

    def type_type_identifier(self, node: Node) -> Expr:
        return (f.INSTANCE, self.type_name(node))

    type_nested_type_identifier = type_type_identifier

    def type_generic_type(self, node: Node) -> Expr:
        return (f.INSTANCE, self.type_name(node.child_by_field_name("name")), *self.type_arguments_of(node))

    def type_predefined_type(self, node: Node) -> Expr:
        return f.PLAIN if self.text(node) in ("string", "number", "boolean") else None

    def type_union_type(self, node: Node) -> Expr:
        return either([self.type(option) for option in node.named_children])

    type_intersection_type = type_union_type

    def type_array_type(self, node: Node) -> Expr:
        return generic("Array", self.type(child(node, 0)))

    def type_tuple_type(self, node: Node) -> Expr:
        return generic("tuple", *[self.type(item) for item in children(node)[:8]])

    def type_function_type(self, node: Node) -> Expr:
        return generic("Callable", self.type(node.child_by_field_name("return_type")))

    def type_object_type(self, node: Node) -> Expr:
        owner = f"{f.UNNAMED}{len(self.namespaces)}"
        members = self.members_of(owner).fields
        for member in children(node):
            if member.type == "property_signature":
                members[self.field_text(member, "name")] = [self.type(member.child_by_field_name("type"))]
        return (f.INSTANCE, (f.CLASS_DEF, owner))

    def type_type_query(self, node: Node) -> Expr:
        return self.value(child(node, 0))
