"""Imports and exports of JavaScript and TypeScript, both as ES modules and as CommonJS."""

from tree_sitter import Node

from agent_recall.device.analysis import facts as f
from agent_recall.device.analysis.facts import WHOLE, Expr, either, joined
from agent_recall.device.analysis.languages.javascript_expressions import JavascriptExpressions
from agent_recall.device.analysis.reader import child, child_of_type, children


class JavascriptModules(JavascriptExpressions):
    def begin(self) -> None:
        """Unlike in other languages, a name at the top level is private unless it is exported."""

    def export(self, name: str, value: Expr, owner: str = "") -> None:
        key = joined(owner, name)
        known = self.exports.get(key)
        self.exports[key] = None if known is None and value is None else self.slot(either([value, known]))

    def required(self, source: Node | None) -> Expr:
        if source is None or source.type != "string":
            return None
        module = (f.IMPORT, self.quoted(source))
        self.use("imports", module, source)
        return (f.ATTRIBUTE, module, WHOLE)

    def on_import_statement(self, node: Node) -> bool:
        if clause := child_of_type(node, "import_require_clause"):
            self.hoist(self.text(child(clause, 0)), self.required(clause.child_by_field_name("source")))
            return True
        module = (f.IMPORT, self.quoted(node.child_by_field_name("source")))
        self.use("imports", module, node)
        for part in children(child_of_type(node, "import_clause")):
            if part.type == "namespace_import":
                self.hoist(self.text(child(part, 0)), (f.ATTRIBUTE, module, WHOLE))
            elif part.type == "identifier":
                self.hoist(self.text(part), self._take(module, "default", part))
            else:
                for item in children(part):
                    self.hoist(
                        self.quoted(child(item, -1)), self._take(module, self.quoted(child(item, 0)), item)
                    )
        return True

    def _take(self, module: Expr, name: str, node: Node) -> Expr:
        value = (f.ATTRIBUTE, module, name)
        self.use("imports", value, node)
        return value

    def export_names(self, node: Node) -> None:
        """An export statement that declares nothing."""
        source, owner = node.child_by_field_name("source"), self.scope.owner
        module = (f.IMPORT, self.quoted(source)) if source else None
        self.use("imports", module, node)
        if clause := child_of_type(node, "export_clause"):
            for item in children(clause):
                name = self.quoted(item.child_by_field_name("name"))
                value = self._take(module, name, item) if module else self.reference(name, 0)
                self.export(self.quoted(item.child_by_field_name("alias")) or name, value, owner)
        elif namespace := child_of_type(node, "namespace_export"):
            self.export(self.quoted(child(namespace, 0)) or "default", module, owner)
        elif module:
            self.import_all(module, owner)

    def module_call(self, name: str, arguments: list[Node]) -> Expr:
        """The value of `require` and `import`, and of the helpers that compilers wrap around them."""
        first = arguments[0] if arguments else None
        if name in ("require", "import"):
            return self.required(first)
        if name == "__exportStar":
            self.import_all(self.value(first))
        return self.value(first)
