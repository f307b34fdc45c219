import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from agent_recall.kernel.terms import index_terms, is_small_talk, plain_terms, query_terms


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("user_id", "the userId column"),
        ("user", "getUserById"),
        ("errors.py", "src/api/errors.py"),
        ("src\\api\\errors.py", "src/api/errors.py"),
        ("deploying", "We deployed it"),
        ("9fceb02", "9fceb02d0ae598e95dc970b74767f19372d61af8"),
        ("cafe", "Café"),
        ("ＡＰＩ", "api"),
        ("迁移", "数据库迁移必须先备份"),
        ("c++", "written in C++."),
    ],
)
def test_a_query_meets_its_text(query, text):
    assert query_terms(query).keys() & index_terms(text)


@pytest.mark.parametrize(
    "text", ["ok", "Continue.", "yes, go ahead!", "thanks, looks good", "好的，继续", "👍"]
)
def test_small_talk_is_known(text):
    assert is_small_talk(query_terms(text))


@pytest.mark.parametrize("text", ["ok, now deploy", "pnpm?", "继续迁移"])
def test_one_real_word_is_enough(text):
    assert not is_small_talk(query_terms(text))


@given(st.text())
def test_any_text_finds_itself_and_no_term_holds_a_space(text):
    terms = index_terms(text)

    assert set(query_terms(text, keep_stop_words=True)) == set(terms)
    assert " ".join(terms).split() == terms


@given(st.text("aAbdeZs19 .:'’-_/@#+,(\n数据é\u0301Ａ", max_size=40) | st.text())
@example("C++. c#, deadbeef Deadbeef it's -x- US. Cats I'm ab.Cd")
def test_the_short_cuts_change_no_term(text):
    assert index_terms(text) == plain_terms(text)
