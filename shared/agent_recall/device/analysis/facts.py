"""What one file says, in terms that every language shares.

An expression is None (unknown), the number of one of the file's slots, or a tuple that starts with one of the
operators below. They are plain values because a large project has millions, which `marshal` has to store.
"""

from typing import Any, Final, NamedTuple, TypeAlias

Expr: TypeAlias = Any

# Operators with no expression inside.
GLOBAL: Final = 0  # name, which nothing in the file binds
IMPORT: Final = 1  # a module, as the language writes it
FUNCTION_DEF: Final = 2  # symbol
CLASS_DEF: Final = 3  # symbol
FOREIGN: Final = 4  # name of a built-in type
# Operators on one expression, which comes first.
ATTRIBUTE: Final = 5  # object, name
PART: Final = 6  # tuple, position
TYPE_VARIABLE: Final = 7  # bound, position among the parameters of its class
# Operators on expressions only.
CALL: Final = 8  # callee
INSTANCE: Final = 9  # type, its arguments
SELF: Final = 10  # class
SUPER: Final = 11  # class
ITEM: Final = 12  # what a loop goes through
INDEX: Final = 13  # what is subscripted
CLASS_OF: Final = 14  # instance
EITHER: Final = 15  # alternatives, which all count
FIRST: Final = 16  # alternatives, of which the first known one counts
EXCEPT: Final = 17  # value, instances of the classes that it is known not to be

#: Endings of a symbol's keys in `Facts.interface`.
RETURNS: Final = "->"
BASES: Final = "<:"
#: A variable or an alias has this key too, since its value does not tell that it is a symbol.
DECLARED: Final = "="
#: The key, after its module's prefix, of the modules whose names are all imported.
STARS: Final = "*"
#: Begins the name of a type that is no symbol.
UNNAMED: Final = "{"
#: The key that every file has.
EXISTS: Final = ""

#: Beginnings of offered names. Of a folder it matters only whether any file offers it.
FOLDER: Final = "/"
METHOD: Final = "?"
#: A method name that more symbols have suggests none of them.
MOST_GUESSES: Final = 3

#: The key of what a CommonJS module exports as a whole.
WHOLE: Final = "module.exports"

PLAIN: Final = (INSTANCE, (FOREIGN, ""))


class Facts(NamedTuple):
    #: All that other files may depend on. It holds no line and no slot, so most edits leave it as it is.
    interface: dict[str, Expr]
    #: Names under which other files find this one, each with a detail such as a key of the interface.
    offers: set[tuple[str, str]]
    body: "Body"


class Body(NamedTuple):
    """What only the file's own graph needs."""

    #: The fields of each `Symbol`.
    symbols: list[tuple[Any, ...]]
    slots: list[Expr]
    #: The kind, source and line of an edge, and the expression that it leads to.
    uses: list[tuple[str, str, int, Expr]]
    error_line: int | None


def either(options: list[Expr]) -> Expr:
    known = [option for option in options if option is not None]
    return (EITHER, *known) if len(known) > 1 else known[0] if known else None


def generic(name: str, *arguments: Expr) -> Expr:
    """An instance of a built-in type, such as a list of something."""
    return (INSTANCE, (FOREIGN, name), *arguments)


def joined(owner: str, name: str) -> str:
    return f"{owner}.{name}" if owner else name


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())
