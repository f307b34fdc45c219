"""How Python finds modules and names."""

import builtins
import posixpath
import sys
from typing import Final

from agent_recall.device.analysis import facts as f
from agent_recall.device.analysis import values as v
from agent_recall.device.analysis.facts import words
from agent_recall.device.analysis.folders import folders_above, nearest
from agent_recall.device.analysis.resolver import Resolver
from agent_recall.device.analysis.values import Value, Values, merged

#: Ends the key of a pytest fixture, which a test asks for by the name of a parameter.
FIXTURE: Final = " fixture"


class PythonResolver(Resolver):
    """A module's `name` is its path without an ending, and its `path` is empty if it is only a folder."""

    language = "python"
    constructor = "__init__"
    call_method = "__call__"
    common_methods = frozenset(name for kind in (str, bytes, list, dict, set) for name in dir(kind)) | words(
        "read readline readlines write writelines close flush seek tell fileno isatty open match search "
        "group groups sub put acquire release wait start run send debug info warning error exists"
    )
    transparent = words("ClassVar Final Annotated Required NotRequired Awaitable InitVar")
    element_methods = words("get pop popleft setdefault __enter__ __aenter__")
    sequence_methods = words("copy keys")
    untyped = words("Any object getattr deepcopy next min max reduce partial import_module field load loads")

    def find_module(self, path: str, written: str) -> Values:
        found: Values = self.shared(self._find_from, posixpath.dirname(path), written)
        return found

    def _find_from(self, folder: str, written: str) -> Values:
        dotted = written.lstrip(".")
        names = dotted.split(".") if dotted else []
        if dots := len(written) - len(dotted):
            folders = folders_above(f"{folder}/")
            module = self._module(folders[dots - 1]) if dots <= len(folders) else None
        else:
            module = self.shared(self._top_level, folder, names.pop(0) if names else "")
        for name in names:
            module = module and self._module(posixpath.join(module.name, name))
        return (module,) if module else v.ELSEWHERE

    def _module(self, stem: str) -> Value | None:
        package = posixpath.join(stem, "__init__")
        for path in f"{package}.py", f"{stem}.py", f"{package}.pyi", f"{stem}.pyi":
            if self.exists(path):
                return Value(v.MODULE, path, stem)
        return Value(v.MODULE, "", stem) if not stem or self.offers(f"{f.FOLDER}python:{stem}") else None

    def _is_package(self, folder: str) -> bool:
        return self.exists(posixpath.join(folder, "__init__.py"))

    def _top_level(self, folder: str, name: str) -> Value | None:
        if name == self.root_name and self._is_package(""):
            return self._module("")
        if name in sys.stdlib_module_names and (folder or self._is_package("")):
            return None
        roots = [root for root in folders_above(f"{folder}/") if not root or not self._is_package(root)]
        near = [self._module(posixpath.join(root, inner, name)) for root in roots for inner in ("", "src")]
        if found := next((module for module in near if module and module.path), None):
            return found
        packages = [stem for _, stem in self.offers(f"python:{name}")]
        if packages := [stem for stem in packages if not self._is_package(posixpath.dirname(stem))]:
            return self._module(nearest(packages, folder))
        return next(filter(None, near), self._module("") if name == self.root_name else None)

    def find_global(self, path: str, name: str) -> Values:
        if name.endswith(FIXTURE):
            files = [path, *(posixpath.join(folder, "conftest.py") for folder in folders_above(path))]
            return next(filter(None, (self.entry(file, name) for file in files)), ())
        found = self.from_stars(path, "", name)
        if found is not None:
            return found
        has_outside_star = any(module.kind == v.OUTSIDE for module in self.listed(path, f.STARS))
        return v.outside(name) if has_outside_star or hasattr(builtins, name) else ()

    def module_member(self, module: Value, name: str) -> Values | None:
        found = self.entry(module.path, name) if module.path else None
        if found:
            return found
        is_package = not module.path or "__init__." in module.path
        if is_package and (submodule := self.shared(self._module, posixpath.join(module.name, name))):
            return (submodule,)
        if not module.path:
            return v.outside(name)
        return self.from_stars(module.path, "", name) if found is None else found

    def starred_member(self, module: Value, name: str) -> Values | None:
        if not module.path:
            return None
        listed = self.fact(module.path, "__all__" + f.DECLARED)
        if name not in listed[1].split() if listed else name.startswith("_"):
            return None
        return self.module_member(module, name)

    def module_files(self, module: Value) -> list[str]:
        return [module.path] if module.path else []

    def outside_result(self, name: str, receiver: Value | None) -> Values:
        if receiver and name == "items" and len(receiver.extra) == 2:
            return v.container("list", v.container("tuple", *receiver.extra))
        if receiver and name.startswith("__") and not receiver.name.endswith(("ContextManager", "Generator")):
            return v.container("")
        return super().outside_result(name, receiver)

    def item(self, sequence: Value) -> Values:
        if sequence.kind != v.OBJECT:
            return super().item(sequence)
        iterators = self.method_result(sequence, "__iter__") or self.method_result(sequence, "__aiter__")
        return merged([Resolver.item(self, one) or self.method_result(one, "__next__") for one in iterators])

    def element(self, sequence: Value) -> Values:
        if sequence.kind == v.CLASS:
            return (sequence,)
        if sequence.kind == v.OBJECT:
            return self.method_result(sequence, "__getitem__")
        return super().element(sequence)
