"""How Java finds classes and methods."""

from typing import Final

from agent_recall.device.analysis import values as v
from agent_recall.device.analysis.facts import words
from agent_recall.device.analysis.folders import nearest
from agent_recall.device.analysis.resolver import Resolver
from agent_recall.device.analysis.values import Value, Values, merged

PACKAGE: Final = "package"
CONSTRUCTOR: Final = "<init>"


class JavaResolver(Resolver):
    """A module is a package: `name` is its name, and `path` the file that mentions it."""

    language = "java"
    constructor = CONSTRUCTOR
    common_methods = words(
        "accept add addAll append apply build call clear clone close collect compareTo contains containsKey "
        "equals filter flush forEach get getClass getKey getMessage getName getValue hasNext hashCode "
        "isEmpty isPresent iterator length map name next put read remove run set size stream test "
        "getSimpleName toString write"
    )
    element_methods = words(
        "get getOrDefault getFirst getLast next poll peek pop remove orElse orElseGet orElseThrow"
    )
    sequence_methods = words(
        "stream iterator filter sorted distinct findFirst findAny toList subList limit keySet"
    )
    untyped = words("requireNonNull mock spy cast computeIfAbsent getKey getValue")

    def find_module(self, path: str, written: str) -> Values:
        found: Values = (Value(v.MODULE, path, ""),)
        for name in written.split("."):
            found = merged([self.attribute(owner, name) for owner in found])
        is_missing_class = written.rpartition(".")[2][:1].isupper() and not found
        return v.outside(written.rpartition(".")[2]) if is_missing_class else found

    def find_global(self, path: str, name: str) -> Values:
        own = Value(v.MODULE, path, self.fact(path, PACKAGE)[1])
        found = self.starred_member(own, name) or self.from_stars(path, "", name)
        if found:
            return found
        return (
            v.outside(name.partition("(")[0])
            if "(" in name
            else self._unknown(Value(v.MODULE, path, ""), name)
        )

    def starred_member(self, module: Value, name: str) -> Values | None:
        files = [path for path, _ in self.offers(f"java:{module.name}:{name}")]
        return (Value(v.CLASS, nearest(files, module.path), name),) if files else None

    def module_member(self, module: Value, name: str) -> Values | None:
        return self.starred_member(module, name) or self._unknown(module, name)

    def _unknown(self, module: Value, name: str) -> Values:
        """By convention, a package's name is in lower case and a class's is not."""
        if name[:1].islower() and "(" not in name:
            return (Value(v.MODULE, module.path, f"{module.name}.{name}".lstrip(".")),)
        return v.outside(name)

    def module_files(self, module: Value) -> list[str]:
        return []

    def member(self, owner: Value, name: str) -> Values | None:
        found = super().member(owner, name)
        if found is None and name.endswith(")"):
            return super().member(owner, name.partition("(")[0] + "(*)")
        return found

    def outside_result(self, name: str, receiver: Value | None) -> Values:
        return super().outside_result(name.partition("(")[0], receiver)
