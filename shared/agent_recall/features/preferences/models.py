from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from agent_recall.kernel.schema import AnyCase, Schema


def _one_each(shortcuts: dict[str, str]) -> dict[str, str]:
    keys = list(filter(None, shortcuts.values()))
    if twice := {key for key in keys if keys.count(key) > 1}:
        raise ValueError(f"the key {min(twice)} is given twice")
    return shortcuts


Handle = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9-]{0,39}$")]
Handles = Annotated[list[Handle], Field(max_length=100)]
Shortcut = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1)]


class Preferences(Schema):
    #: `auto` follows the browser.
    theme: Annotated[Literal["auto", "light", "dark"], AnyCase] = "auto"
    language: Annotated[Literal["auto", "en", "zh"], AnyCase] = "auto"
    #: Cards that it does not name follow, in their usual order.
    card_order: Handles = Field(default_factory=list)
    hidden_cards: Handles = Field(default_factory=list)
    #: An action's key, where it is not the usual one. An empty text switches it off.
    shortcuts: Annotated[dict[Handle, Shortcut], Field(max_length=100), AfterValidator(_one_each)] = Field(
        default_factory=dict
    )
