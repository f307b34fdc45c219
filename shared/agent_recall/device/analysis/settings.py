"""Files that say where a project's modules are. Their interface holds plain data, not expressions."""

import json
import posixpath
import re
import tomllib
from typing import Any, Final

from agent_recall.device.analysis.facts import EXISTS, Body, Facts

_TSCONFIG: Final = re.compile(r"[tj]sconfig([.-].*)?\.json")
_COMMENT: Final = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)')
_LAST_COMMA: Final = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|,(?=\s*+[}\]])')
_GO_MODULE: Final = re.compile(r'^[ \t]*module[ \t]+"?([^\s"]+)', re.MULTILINE)

Found = tuple[dict[str, Any], list[str]]


def is_setting(path: str) -> bool:
    name = posixpath.basename(path)
    return name in _READERS or _TSCONFIG.fullmatch(name) is not None


def read_setting(path: str, source: bytes) -> Facts:
    """A file that cannot be understood sets nothing."""
    read = _READERS.get(posixpath.basename(path), _tsconfig)
    try:
        entries, names = read(source.decode("utf-8", "replace"))
    except (ValueError, RecursionError):
        entries, names = {}, []
    return Facts({EXISTS: None, **entries}, {(name, "") for name in names}, Body([], [], [], None))


def _go_mod(text: str) -> Found:
    return {}, [f"go-module:{name}" for name in _GO_MODULE.findall(text)[:1]]


def _cargo(text: str) -> Found:
    manifest = tomllib.loads(text)
    names = _strings(_at(manifest, "lib", "name")) or _strings(_at(manifest, "package", "name"))
    renamed = {
        alias.replace("-", "_"): package.replace("-", "_")
        for alias, dependency in _table(manifest.get("dependencies")).items()
        for package in _strings(_at(dependency, "package"))
    }
    entries = {"lib": _strings(_at(manifest, "lib", "path")), "renamed": renamed}
    return entries, [f"crate:{name.replace('-', '_')}" for name in names]


def _package(text: str) -> Found:
    package = _table(_json(text))
    exports = package.get("exports")
    if not any(key.startswith(".") for key in _table(exports)):
        exports = {".": exports}
    routes = {
        key: _strings(value) for key, value in (_table(exports) | _table(package.get("imports"))).items()
    }
    mains = [main for field in ("source", "module", "main", "types") for main in _strings(package.get(field))]
    routes["."] = routes.get(".", []) + mains
    return {"routes": routes}, [f"npm:{name}" for name in _strings(package.get("name"))]


def _tsconfig(text: str) -> Found:
    config = _json(text)
    paths = _table(_at(config, "compilerOptions", "paths"))
    return {
        "extends": _strings(_at(config, "extends")) + _strings(_at(config, "references")),
        "baseUrl": _strings(_at(config, "compilerOptions", "baseUrl")),
        "paths": {pattern: _strings(targets) for pattern, targets in paths.items()},
    }, []


def _json(text: str) -> Any:
    return json.loads(_LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text)))


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = _table(value).get(key)
    return value


def _strings(value: Any) -> list[str]:
    if isinstance(value, str):
        # JSON can spell half a surrogate pair, which the database refuses.
        return [value.encode("utf-8", "replace").decode()]
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [text for item in inner for text in _strings(item)]


_READERS: Final = {"go.mod": _go_mod, "Cargo.toml": _cargo, "package.json": _package}
