"""How JavaScript and TypeScript find modules and names."""

import posixpath
import re
from collections.abc import Iterator
from typing import Final

from agent_recall.device.analysis import values as v
from agent_recall.device.analysis.facts import WHOLE, words
from agent_recall.device.analysis.folders import folders_above, nearest, within
from agent_recall.device.analysis.resolver import Resolver
from agent_recall.device.analysis.values import Value, Values, merged

_ENDINGS: Final = (".ts", ".tsx", ".js", ".jsx", ".mts", ".mjs", ".cts", ".cjs", ".d.ts")
_COMPILED: Final = re.compile(r"(\.d)?\.([mc]?)[jt]sx?$")
_OUTPUT_FOLDER: Final = re.compile(r"^(\./)?(dist|build|lib|out)(/(esm?|cjs|types|src))?/")


class JavascriptResolver(Resolver):
    language = "javascript"
    constructor = "constructor"
    common_methods = words(
        "add addEventListener all apply assign at bind call catch charAt clear close concat delete "
        "emit end endsWith entries error every exec fill filter finally find findIndex flat flatMap forEach "
        "from get has hasOwnProperty includes indexOf info join keys lastIndexOf log map match next off on "
        "once parse pipe pop push read reduce reject removeEventListener repeat replace replaceAll resolve "
        "reverse search send set shift slice some sort splice split startsWith stringify substring test "
        "then toJSON toLowerCase toString toUpperCase trim unshift valueOf values warn write "
        "constructor addListener removeListener"
    )
    transparent = words("Promise PromiseLike Awaited Readonly Partial Required NonNullable Pick Omit")
    element_methods = words("get pop shift find findLast at")
    sequence_methods = words("filter slice sort reverse concat toSorted toReversed")
    untyped = words(
        "assign create freeze resolve parse ReturnType InstanceType then reduce useContext useMemo"
    )

    def find_module(self, path: str, written: str) -> Values:
        is_script = not path.endswith(("ts", ".tsx"))
        found: Values = self.shared(self._find_from, path[: path.rfind("/") + 1], written, is_script)
        return found

    def _find_from(self, start: str, written: str, is_script: bool) -> Values:
        for stem in self._stems(start, written):
            if found := self._file(stem, is_script):
                return (Value(v.MODULE, found, ""),)
        return v.ELSEWHERE

    def _stems(self, path: str, written: str) -> Iterator[str]:
        folder = posixpath.dirname(path)
        if written.startswith("."):
            stem = within(folder, written)
            yield stem
            yield from self._routed(stem, ".")
            return
        configs = (
            within(above, f"{kind}config.json") for above in folders_above(path) for kind in ("ts", "js")
        )
        if config := next(filter(self.exists, configs), None):
            yield from self._mapped(config, written)
        if written.startswith("#"):
            for above in folders_above(path):
                yield from self._routed(above, written)
        parts = written.split("/")
        length = 2 if written.startswith("@") else 1
        if packages := [manifest for manifest, _ in self.offers(f"npm:{'/'.join(parts[:length])}")]:
            package, inner = posixpath.dirname(nearest(packages, path)), "/".join([".", *parts[length:]])
            yield from self._routed(package, inner)
            yield from (within(package, inner), within(within(package, "src"), inner))

    def _mapped(self, config: str, written: str) -> Iterator[str]:
        """Through `paths` and `baseUrl`, of a configuration and of those that it builds on."""
        chain = [config]
        for one in chain:
            for other in self.fact(one, "extends"):
                stem = within(posixpath.dirname(one), other)
                options = (stem, f"{stem}.json", within(stem, "tsconfig.json"))
                chain += [option for option in options if option not in chain and self.exists(option)]
        bases = [within(posixpath.dirname(one), base) for one in chain for base in self.fact(one, "baseUrl")]
        for one in chain:
            for target in _matching(self.fact(one, "paths") or {}, written):
                yield within(bases[0] if bases else posixpath.dirname(one), target)
        yield from (within(base, written) for base in bases[:1])

    def _routed(self, package: str, written: str) -> Iterator[str]:
        for target in _matching(self.fact(within(package, "package.json"), "routes") or {}, written):
            # What a manifest names is often built, from the same place under src/.
            yield within(package, _OUTPUT_FOLDER.sub("src/", target))
            yield within(package, target)

    def _file(self, stem: str, is_script: bool) -> str | None:
        options = []
        if compiled := _COMPILED.search(stem):
            bare, flavour = stem[: compiled.start()], compiled[2]
            sources = [f"{bare}.{flavour}ts", f"{bare}.tsx"]
            options = [stem, *sources] if is_script else [*sources, stem]
            options.append(f"{bare}.d.{flavour}ts")
        options += [start + ending for start in (stem, within(stem, "index")) for ending in _ENDINGS]
        return next((option for option in options if _COMPILED.search(option) and self.exists(option)), None)

    def find_global(self, path: str, name: str) -> Values:
        if name == "exports":
            return (Value(v.MODULE, path, ""),)
        return () if name == "undefined" else v.outside(name)

    def module_member(self, module: Value, name: str) -> Values | None:
        found = self.entry(module.path, name)
        if name == WHOLE:
            return found or (module,)
        if found is None and name != "default":
            found = self.from_stars(module.path, "", name)
        if found is not None:
            return found
        whole = self.entry(module.path, WHOLE) or ()
        if name == "default":
            return whole or (module,)
        return merged([self.attribute(value, name) for value in whole]) or None

    def instance(self, kind: Value, arguments: tuple[Values, ...]) -> Values:
        if kind.kind == v.FUNCTION:
            return (Value(v.OBJECT, kind.path, kind.name),)
        return super().instance(kind, arguments)

    def attribute(self, owner: Value, name: str) -> Values:
        if owner.kind in (v.FUNCTION, v.CLASS) and name == "prototype":
            return self.instance(owner, ())
        if owner.kind != v.FUNCTION:
            found = super().attribute(owner, name)
            return found or (self._exported_beside(owner, name) if owner.kind != v.MODULE else ())
        if name in ("call", "apply"):
            return (owner,)
        return self.member(owner, name) or self._exported_beside(owner, name)

    def _exported_beside(self, owner: Value, name: str) -> Values:
        """After `module.exports = f`, `module.exports.g` is a member of f."""
        if not owner.path or self.fact(owner.path, name) == ():
            return ()
        whole = self.entry(owner.path, WHOLE) or ()
        return self.entry(owner.path, name) or () if any(one[:3] == owner[:3] for one in whole) else ()

    def item(self, sequence: Value) -> Values:
        if sequence.kind == v.OUTSIDE_OBJECT and sequence.name.endswith("Map") and sequence.extra:
            return v.container("tuple", *sequence.extra)
        return super().item(sequence)


def _matching(routes: dict[str, list[str]], written: str) -> list[str]:
    """The targets of the exact pattern, or else of the one with the longest beginning."""
    if written in routes:
        return routes[written]
    for pattern in sorted(routes, key=lambda pattern: -pattern.find("*")):
        start, star, end = pattern.partition("*")
        if star and written.startswith(start) and written.endswith(end):
            middle = written[len(start) : len(written) - len(end)]
            return [target.replace("*", middle) for target in routes[pattern]]
    return []
