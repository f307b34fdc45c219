import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_recall.features.faces import prose
from tests.support.console import HOSTILE, Html

PIECES = (
    *("<script>", "</code>", "<a href=", "![a](", "[a](", "[a]: ", "[a]", ")", "<", ">", '"', "&#x3c;", "\\"),
    *("javascript:x", "data:text/html,x", "//other.example", "https://a.example/p.png", "JaVa\tScript:x"),
    *(
        "```html\n",
        "```",
        "`",
        "\n",
        "\n\n",
        "|a|b|\n|:-|-:|\n",
        "# ",
        "> ",
        "- ",
        "**",
        " onerror=x ",
        "数据",
    ),
)
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@given(texts)
def test_markdown_runs_nothing_and_loads_nothing(text):
    shown = Html(prose.markdown(text))

    shown.assert_inert()
    assert "img" not in dict(shown.tags)
    assert all(address.startswith("https://") for address in shown.values("href"))


@given(texts, st.sampled_from(["", "html", "json", "python", "no such language"]))
def test_code_keeps_its_text(text, language):
    shown = Html(prose.code(text, language))

    assert shown.text == " ".join(text.split())
    assert set(dict(shown.tags)) <= {"pre", "code", "span"}


@given(texts, texts)
def test_a_diff_holds_both_texts(before, after):
    def without(tag, shown):
        kept = (
            part.partition(f"</{tag}>")[2] if n else part for n, part in enumerate(shown.split(f"<{tag}>"))
        )
        return Html("".join(kept)).text

    shown = str(prose.diff(before, after))

    assert [without("ins", shown), without("del", shown)] == [" ".join(t.split()) for t in (before, after)]


def test_markdown_is_rendered_and_code_is_highlighted():
    shown = prose.markdown(f"**Bold**, [docs](https://a.example)\n\n```python\ndef f(): ...\n```\n{HOSTILE}")

    assert "<strong>Bold</strong>" in shown
    assert '<span class="k">def</span>' in shown
    assert Html(shown).values("rel") == ["noopener noreferrer nofollow"]
    assert "pixel https://tracker.example/p.png" in Html(shown).text


@pytest.mark.parametrize(
    "text",
    [
        r"Edit __init__.py and _private_, match \.py$ in \\host\share, write &amp; for it",
        "[error]: timeout",
        "> " * 200 + "deep",
        "".join(f"{'  ' * depth}- level{depth}\n" for depth in range(30)) + "\nThe end",
        "| a | b |\n|---|---|\n| one | two | spare |",
    ],
)
def test_markdown_keeps_what_was_typed(text):
    assert Html(prose.markdown(text)).text == " ".join(text.split())


def test_tables_and_lists_are_rendered_with_their_own_numbers():
    shown = Html(prose.markdown("| a | b |\n|---|---|\n| one | `x \\| y` |\n\n3. Third\n7. Seventh"))

    assert {"td", "ol"} <= set(dict(shown.tags))
    assert shown.values("value") == ["3", "7"]


def test_a_diff_goes_by_word_and_by_chinese_character():
    assert prose.diff("Use npm here", "Use pnpm here") == "Use <del>npm </del><ins>pnpm </ins>here"
    assert prose.diff("周五发布", "周四发布") == "周<del>五</del><ins>四</ins>发布"
