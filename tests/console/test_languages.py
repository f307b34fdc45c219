import tomllib
from string import Formatter

import pytest

from tests.support.console import Html
from tests.support.wording import PACKAGE, asked_for


@pytest.fixture(scope="module")
def chinese():
    files = sorted(PACKAGE.rglob("zh.toml"))
    return [pair for file in files for pair in tomllib.loads(file.read_text(encoding="utf-8")).items()]


def test_every_text_has_one_translation(chinese):
    assert asked_for().keys() - dict(chinese).keys() == set()
    assert len(chinese) == len(dict(chinese))


def test_a_translation_keeps_the_values_and_commands(chinese):
    def fixed(text):
        return {name for _, name, _, _ in Formatter().parse(text) if name}

    for english, translated in chinese:
        assert fixed(english) == fixed(translated)
        assert all(command in translated for command in english.split("`")[1::2])


def test_the_language_follows_the_browser_until_one_is_chosen(world, visitor):
    def language(browser, address="/"):
        page = Html(browser.get(address, headers={"Accept-Language": "fr, zh-CN;q=0.9"}).text)
        return page.values("lang")[0]

    stranger = world.caller()
    assert [language(stranger), language(stranger, "/?lang=en"), language(stranger)] == [
        "zh-Hans",
        "en",
        "en",
    ]
    assert language(visitor.http) == "zh-Hans"

    page = visitor.send("/settings", language="en", theme="dark")

    assert (language(visitor.http), page.values("data-theme")) == ("en", ["dark"])
