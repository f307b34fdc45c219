"""Renders templates, with what every page has: the menu, the words, and the user's preferences."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.resources import files
from urllib.parse import unquote

from jinja2 import Environment, PackageLoader, PrefixLoader, StrictUndefined
from markupsafe import Markup

from agent_recall.features.accounts.service import AccountService
from agent_recall.features.faces import prose
from agent_recall.features.faces.formats import Formats
from agent_recall.features.faces.page import FLASH_COOKIE, Page, link
from agent_recall.features.faces.parts import Link, Section
from agent_recall.features.faces.words import Language, Words, msg, with_code
from agent_recall.features.preferences.models import Preferences
from agent_recall.features.preferences.service import PreferenceService
from agent_recall.kernel.clock import zone_named
from agent_recall.kernel.transcripts import headline
from agent_recall.server.console import assets
from agent_recall.server.wiring import Ports

#: For visitors who are not signed in.
LANGUAGE_COOKIE = "agent_recall_language"
#: The shortcuts that are no entry of the menu.
_ACTIONS = (
    Link("/search", msg("Search this page"), key="/"),
    Link("/memories/new", msg("New memory"), key="n"),
    Link("/settings/shortcuts", msg("Keyboard shortcuts"), key="?"),
)


def preferences(page: Page) -> Preferences:
    return page[PreferenceService].get(page.scope) if page.request.state.caller else Preferences()


def shell_of(page: Page) -> "ConsoleShell":
    shell: ConsoleShell = page.request.app.state.shell
    return shell


class ConsoleShell:
    def __init__(self, sections: Sequence[Section]) -> None:
        packages = {section.package.rpartition(".")[2]: section.package for section in sections}
        self.menu = [entry for section in sections for entry in section.menu]
        self.shortcuts = [*(entry for entry in self.menu if not entry.for_admins), *_ACTIONS]
        self.cards = {card.name: card for section in sections for card in section.cards}
        # The frame's own come first, and About last.
        *features, frame, last = sections
        self.settings = [entry for section in (frame, *features, last) for entry in section.settings]
        chinese = {
            english: translated
            for package in packages.values()
            for english, translated in tomllib.loads((files(package) / "zh.toml").read_text("utf-8")).items()
        }
        self._words: dict[Language, Words] = {"en": Words("en", {}), "zh": Words("zh", chinese)}
        self.templates = Environment(
            loader=PrefixLoader({name: PackageLoader(package) for name, package in packages.items()}),
            autoescape=True,
            undefined=StrictUndefined,
            auto_reload=False,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self.templates.globals.update(link=link, static=assets.address, shell=self)
        self.templates.filters.update(
            markdown=prose.markdown,
            code=prose.code,
            gist=prose.gist,
            marked=prose.marked,
            diff=prose.diff,
            as_json=partial(json.dumps, indent=2, ensure_ascii=False),
            headline=headline,
            with_code=with_code,
        )

    def words(self, page: Page) -> Words:
        request = page.request
        wishes = (
            page.once(preferences).language,
            request.query_params.get("lang", ""),
            request.cookies.get(LANGUAGE_COOKIE, ""),
            *request.headers.get("accept-language", "").split(","),
        )
        codes = (wish.strip()[:2].lower() for wish in wishes)
        return next(
            (words for code in codes for words in self._words.values() if words.language == code),
            self._words["en"],
        )

    def formats(self, page: Page) -> Formats:
        return Formats(page.words, zone_named(page.zone), page[Ports].clock.now())

    def keys(self, page: Page) -> dict[str, str]:
        """A later feature's usual key gives way to one that the user has chosen."""
        chosen = page.once(preferences).shortcuts
        return {
            entry.name: chosen.get(entry.name, "" if entry.key in chosen.values() else entry.key)
            for entry in self.shortcuts
        }

    def html(self, page: Page, template: str, values: Mapping[str, object]) -> str:
        shared: dict[str, object] = {
            "page": page,
            "_": page.words.html,
            "n_": page.words.counted,
            "known": page.words.known,
            "said": lambda texts: {name: page.words.known(text) for name, text in texts.items()},
            "fmt": page.formats,
            "preferences": page.once(preferences),
            "keys": self.keys(page),
            "signed_in": page.request.state.caller is not None,
            "account": lambda: page[AccountService].user(page.scope),
            "flash": unquote(page.request.cookies.get(FLASH_COOKIE, "")),
        }

        def render(name: str, own: Mapping[str, object]) -> Markup:
            return Markup(self.templates.get_template(name).render({**shared, **own}))

        shared |= {
            "ui": self.templates.get_template("console/ui.html").make_module(shared),
            "partial": render,
        }
        return str(render(template, values))
