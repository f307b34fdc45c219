"""How Rust finds modules, crates and the implementations of a type."""

import posixpath
from typing import Final

from agent_recall.device.analysis import facts as f
from agent_recall.device.analysis import values as v
from agent_recall.device.analysis.facts import joined, words
from agent_recall.device.analysis.folders import folders_above, nearest, within
from agent_recall.device.analysis.resolver import Resolver
from agent_recall.device.analysis.values import Value, Values, merged

#: Starts the import of a module that has its own file. Any other import names a module in the same file.
FILE: Final = "mod "
#: Ends the key of the type that an `impl` block is for.
IMPLEMENTED: Final = "@"
_ROOTS: Final = ("mod.rs", "lib.rs", "main.rs")


class RustResolver(Resolver):
    """A module's `name` leads to it through the inline modules of its file."""

    language = "rust"
    common_methods = words(
        "add all and_then any as_bytes as_mut as_ref as_slice as_str borrow borrow_mut chars clear clone "
        "cloned cmp collect contains count deref drop ends_with enumerate eq expect extend filter find "
        "first flush fmt fold get get_mut hash insert into into_inner into_iter is_empty is_none is_ok "
        "is_some iter iter_mut join keys kind last len lock map map_err max min next ok parse pop push "
        "push_str read remove replace rev send split starts_with take to_owned to_string trim try_into "
        "unwrap unwrap_or values write write_all write_str"
    )
    transparent = words("Box Rc Arc Pin Cow Ref RefMut MutexGuard Future")
    element_methods = words(
        "unwrap expect unwrap_or unwrap_or_else unwrap_or_default borrow borrow_mut into_inner"
    )
    sequence_methods = words(
        "iter iter_mut into_iter as_ref as_mut as_deref as_slice clone cloned copied filter rev skip take "
        "ok ok_or ok_or_else map_err context with_context lock read write next first last pop peekable find"
    )
    untyped = words("default into from try_into parse collect take replace")

    def find_module(self, path: str, written: str) -> Values:
        if not written.startswith(FILE):
            return (Value(v.MODULE, path, written),)
        return self._child(path, written.removeprefix(FILE)) or ()

    def _child(self, path: str, name: str) -> Values | None:
        folder, own = posixpath.split(path)
        if name.endswith(".rs"):
            options = [within(folder, name)]
        else:
            is_root = own in _ROOTS or self.once(self._parent, path) is None
            stem = within(folder if is_root else path.removesuffix(".rs"), name)
            options = [f"{stem}.rs", f"{stem}/mod.rs", within(path.removesuffix(".rs"), f"{name}.rs")]
        found = next(filter(self.exists, options), None)
        return (Value(v.MODULE, found, ""),) if found else None

    def _parent(self, path: str) -> str | None:
        folder, own = posixpath.split(path)
        if own == "mod.rs":
            folder, own = posixpath.split(folder)
        elif own in _ROOTS:
            return None
        options = [
            one for one in (f"{folder}.rs", *(within(folder, root) for root in _ROOTS)) if self.exists(one)
        ]
        declaring = [one for one in options if self.fact(one, own.removesuffix(".rs") + "::") != ()]
        return next((one for one in declaring + options if one != path), None)

    def _root(self, path: str) -> str:
        while parent := self.once(self._parent, path):
            path = parent
        return path

    def _crate(self, path: str, name: str) -> Values | None:
        manifest = next(filter(self.exists, (within(one, "Cargo.toml") for one in folders_above(path))), "")
        name = (self.fact(manifest, "renamed") or {}).get(name, name)
        if manifests := [manifest for manifest, _ in self.offers(f"crate:{name}")]:
            manifest = nearest(manifests, path)
            library = within(posixpath.dirname(manifest), [*self.fact(manifest, "lib"), "src/lib.rs"][0])
            if self.exists(library):
                return (Value(v.MODULE, library, ""),)
        return None

    def find_global(self, path: str, name: str) -> Values:
        owner, _, name = name.rpartition(".")
        if name.startswith("::") or name in ("std", "core", "alloc"):
            return self._crate(path, name.removeprefix("::")) or v.outside(name)
        found = self._crate(path, name) or self.module_member(Value(v.MODULE, path, owner), name)
        return v.outside(name) if found is None else found

    def module_member(self, module: Value, name: str) -> Values | None:
        if name in ("self", "super", "crate"):
            return self._relative(module, name)
        found = self.entry(module.path, joined(module.name, name))
        if found is not None or name.endswith("::"):
            return found
        if name.endswith("!"):
            return self._macro(module.path, name)
        found = self.from_stars(module.path, module.name, name)
        if found is None and not module.name and name.islower():
            # A macro may have declared it.
            return self._child(module.path, name) if posixpath.basename(module.path) in _ROOTS else None
        return found

    def _relative(self, module: Value, name: str) -> Values:
        if name == "self":
            return (module,)
        if name == "super" and module.name:
            return (module._replace(name=module.name.rpartition(".")[0]),)
        path = self._root(module.path) if name == "crate" else self.once(self._parent, module.path)
        return (Value(v.MODULE, path, ""),) if path else ()

    def _macro(self, path: str, name: str) -> Values | None:
        """A macro is seen throughout its crate, whichever module defines it."""
        offered = self.offers(f"rust-macro:{name}")
        own = [
            Value(v.FUNCTION, file, symbol)
            for file, symbol in offered
            if self._root(file) == self._root(path)
        ]
        return tuple(own) if len(own) == 1 else None

    def _implementations(self, owner: Value, ending: str) -> list[tuple[str, str]]:
        offered = self.offers(f"rust:{owner.name.rpartition('.')[2]}{ending}")
        return [
            (path, symbol)
            for path, symbol in offered
            if any(one[1:3] == owner[1:3] for one in self.entry(path, symbol + IMPLEMENTED) or ())
        ]

    def own_member(self, owner: Value, name: str) -> Values | None:
        found = super().own_member(owner, name)
        if found is not None or name.startswith("#"):
            return found
        elsewhere = self._implementations(owner, f".{name}")
        return merged([self.entry(path, f"{symbol}.{name}") or () for path, symbol in elsewhere]) or None

    def bases(self, owner: Value) -> Values:
        places = dict.fromkeys([(owner.path, owner.name), *self._implementations(owner, f.BASES)])
        return tuple(base for path, symbol in places for base in self.listed(path, symbol + f.BASES))

    def attribute(self, owner: Value, name: str) -> Values:
        found = super().attribute(owner, name)
        if not found and name in ("clone", "default", "to_owned") and owner.kind in (v.OBJECT, v.CLASS):
            # These are mostly derived, so no method is written.
            return v.container("Callable", self.instance(owner, ()))
        return found

    def outside_result(self, name: str, receiver: Value | None) -> Values:
        if receiver and receiver.extra and name in ("get", "get_mut", "remove", "values", "values_mut"):
            return v.container("Option", self.element(receiver))
        if receiver and name == "enumerate":
            return v.container("Iterator", v.container("tuple", (), self.item(receiver)))
        return super().outside_result(name, receiver)

    def item(self, sequence: Value) -> Values:
        if sequence.kind == v.OUTSIDE_OBJECT and sequence.name.endswith("Map") and sequence.extra:
            return v.container("tuple", *sequence.extra)
        return super().item(sequence)

    def part(self, whole: Value, position: int) -> Values:
        return (
            self.attribute(whole, f"#{position}") if whole.kind == v.OBJECT else super().part(whole, position)
        )
