"""What an expression may stand for. An empty tuple of values means that nothing is known."""

from typing import Any, Final, NamedTuple, TypeAlias

#: `path` and `name` mean what the language's resolver wants.
MODULE: Final = 0
#: `extra` is the object that it was taken from, if any.
FUNCTION: Final = 1
CLASS: Final = 2
#: `extra` has the values of each type argument. It is None for `self`, whose class may be any subclass.
OBJECT: Final = 3
#: An object seen from above its class.
PARENT: Final = 4
#: Something from outside the project, known by the last part of its name. `extra` is as for FUNCTION.
OUTSIDE: Final = 5
#: An instance of a type from outside. `extra` has the type arguments.
OUTSIDE_OBJECT: Final = 6
#: `extra` has its position, and the values of its bound.
VARIABLE: Final = 7


class Value(NamedTuple):
    kind: int
    path: str
    name: str
    extra: Any = ()


Values: TypeAlias = tuple[Value, ...]

ELSEWHERE: Final[Values] = (Value(OUTSIDE, "", ""),)
MOST_VALUES: Final = 8
_DEEPEST_TYPE: Final = 4


def outside(name: str) -> Values:
    return (Value(OUTSIDE, "", name),)


def container(name: str, *arguments: Values) -> Values:
    return (Value(OUTSIDE_OBJECT, "", name, tuple(map(shallow, arguments))),)


def merged(groups: list[Values]) -> Values:
    if len(groups) == 1:
        return groups[0]
    return tuple(dict.fromkeys(value for group in groups for value in group))[:MOST_VALUES]


def shallow(group: Values) -> Values:
    """A type argument. Types built from themselves would grow without end, so a large one is unknown."""
    level = group = tuple(
        [one._replace(extra=()) if one.kind in (FUNCTION, OUTSIDE) else one for one in group]
    )
    for _ in range(_DEEPEST_TYPE):
        nested = [one for one in level if one.extra and one.kind != VARIABLE]
        level = tuple([one for value in nested for inner in value.extra for one in inner])
        if not level:
            return group
        if len(level) > MOST_VALUES * 4:
            break
    return ()
