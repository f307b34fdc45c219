"""What a feature brings to the console."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from fastapi import APIRouter

from agent_recall.features.faces.page import Page


class Link(NamedTuple):
    path: str
    title: str
    #: In the main menu: its icon's outline on a grid of 24, and its usual shortcut.
    icon: str = ""
    key: str = ""
    #: In the main menu: only System Admins see it, and it has no shortcut.
    for_admins: bool = False

    @property
    def name(self) -> str:
        return self.path.strip("/").replace("/", "-")


class Card(NamedTuple):
    """A card on the workbench. Users' layouts hold its name, so keep that."""

    name: str
    title: str
    template: str
    load: Callable[[Page], Mapping[str, object]]
    #: In thirds of a row.
    width: Literal[1, 2, 3] = 1


@dataclass(frozen=True, slots=True)
class Section:
    #: The package that holds `templates/` and `zh.toml`. It names its templates: `history/list.html`.
    package: str
    router: APIRouter
    menu: Sequence[Link] = ()
    settings: Sequence[Link] = ()
    cards: Sequence[Card] = ()
