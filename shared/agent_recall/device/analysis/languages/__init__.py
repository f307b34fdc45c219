"""The languages. Each has a reader and a resolver, which are imported when a file needs them."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Final

from agent_recall.device.analysis.facts import Facts

if TYPE_CHECKING:
    from tree_sitter import Language

    from agent_recall.device.analysis.resolver import Resolver

_LANGUAGES: Final = {
    **dict.fromkeys(("py", "pyi", "pyw"), "python"),
    **dict.fromkeys(("ts", "tsx", "mts", "cts"), "typescript"),
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), "javascript"),
    "go": "go",
    "java": "java",
    "rs": "rust",
}


def language_of(path: str) -> str | None:
    _, dot, ending = path.rpartition(".")
    return _LANGUAGES.get(ending) if dot else None


def read(path: str, source: bytes) -> Facts:
    language = language_of(path) or ""
    grammar = _grammar(language, path.endswith(".tsx"))
    facts: Facts = _part(language, "reader")(path, source, grammar).read()
    return facts


def resolver(language: str) -> "type[Resolver]":
    return _part(language, "resolver")


@cache
def _part(language: str, part: str) -> type:
    family = "javascript" if language == "typescript" else language
    found: type = getattr(import_module(f"{__name__}.{family}_{part}"), family.title() + part.title())
    return found


@cache
def _grammar(language: str, has_jsx: bool) -> "Language":
    from tree_sitter import Language

    wheel = import_module(f"tree_sitter_{language}")
    if language == "typescript":
        return Language(wheel.language_tsx() if has_jsx else wheel.language_typescript())
    return Language(wheel.language())
