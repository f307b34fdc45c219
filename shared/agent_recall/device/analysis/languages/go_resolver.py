"""How Go finds packages, methods and the interfaces that a type satisfies."""

import posixpath
from typing import Final

from agent_recall.device.analysis import facts as f
from agent_recall.device.analysis import values as v
from agent_recall.device.analysis.facts import words
from agent_recall.device.analysis.folders import folders_above, nearest, within
from agent_recall.device.analysis.resolver import Resolver
from agent_recall.device.analysis.values import Value, Values, merged

#: Keys of a file's interface: its package, and the imports that go by their package's own name.
PACKAGE: Final = "package"
IMPORTS: Final = "import" + f.STARS
#: Endings of a symbol's keys.
UNDERLYING: Final = "[]"
SHAPE: Final = "()"
METHODS: Final = "{}"


class GoResolver(Resolver):
    """A module's `name` is the package's folder."""

    language = "go"
    common_methods = words(
        "Add Bytes Close Do Done Err Error Errorf Fatal Fatalf Get Len Load Lock Log Logf Name Next Printf "
        "RLock RUnlock Read Reset Run Scan Set Store String Unlock Value Wait Write WriteString"
    )
    untyped = words("any comparable")

    def find_module(self, path: str, written: str) -> Values:
        parts = written.split("/")
        for length in range(len(parts), 0, -1):
            if manifests := [
                manifest for manifest, _ in self.offers(f"go-module:{'/'.join(parts[:length])}")
            ]:
                folder = within(posixpath.dirname(nearest(manifests, path)), "/".join(parts[length:]))
                return (Value(v.MODULE, "", folder),)
        # Without go.mod, the folder's own name tells where its part of the import path begins.
        if self.root_name in parts and not any(
            self.exists(within(one, "go.mod")) for one in folders_above(path)
        ):
            folder = "/".join(parts[parts.index(self.root_name) + 1 :])
            if self.offers(f"go-package:{folder}"):
                return (Value(v.MODULE, "", folder),)
        return v.ELSEWHERE

    def find_global(self, path: str, name: str) -> Values:
        found = self._in_package(self._package(path), name)
        if found is None:
            found = self.from_stars(path, "", name)
        if found is not None:
            return found
        for module in self.listed(path, IMPORTS):
            if module.kind == v.MODULE and any(
                name == own for _, own in self.offers(f"go-package:{module.name}")
            ):
                return (module,)
        return () if name == "nil" else v.outside(name)

    def _package(self, path: str) -> str:
        package: str = self.fact(path, PACKAGE)[1]
        return package

    def _in_package(self, package: str, key: str) -> Values | None:
        files = self.offers(f"go:{package}:{key}")
        return merged([self.entry(path, key) or () for path, _ in files]) if files else None

    def module_member(self, module: Value, name: str) -> Values | None:
        return self._in_package(module.name, name)

    def module_files(self, module: Value) -> list[str]:
        return [path for path, _ in self.offers(f"go-package:{module.name}")]

    def own_member(self, owner: Value, name: str) -> Values | None:
        found = super().own_member(owner, name)
        return self._in_package(self._package(owner.path), f"{owner.name}.{name}") if found is None else found

    def supertypes(self, owner: Value, method: str) -> Values:
        offered = [self.offers(f"go-interface:{method}:{shape}") for shape in self._shapes(owner, method)]
        interfaces = [Value(v.OBJECT, path, symbol) for group in offered for path, symbol in group]
        return self.bases(owner) + tuple(one for one in interfaces if self.once(self._satisfies, owner, one))

    def _shapes(self, owner: Value, name: str) -> list[str]:
        methods = [method for method in self.member(owner, name) or () if method.kind == v.FUNCTION]
        return [shape[1] for method in methods if (shape := self.fact(method.path, method.name + SHAPE))]

    def _satisfies(self, owner: Value, interface: Value) -> bool:
        for part in (interface, *self.ancestors(interface.path, interface.name)):
            listed = self.fact(part.path, part.name + METHODS)
            for name in listed[1].split() if listed else ():
                if name[0].islower() and self._package(part.path) != self._package(owner.path):
                    return False
                if set(self._shapes(part, name)).isdisjoint(self._shapes(owner, name)):
                    return False
        return True

    def _underlying(self, value: Value) -> Values:
        return self.entry(value.path, value.name + UNDERLYING) or () if value.kind == v.OBJECT else (value,)

    def item(self, sequence: Value) -> Values:
        if sequence.kind == v.OUTSIDE_OBJECT and not sequence.extra:
            return (sequence,)
        return merged([Resolver.item(self, one) for one in self._underlying(sequence)])

    def element(self, sequence: Value) -> Values:
        if sequence.kind in (v.FUNCTION, v.CLASS, v.OUTSIDE):
            return (sequence,)
        return merged([Resolver.element(self, one) for one in self._underlying(sequence)])
