from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_recall.kernel.dates import mentioned

ZONE = ZoneInfo("Asia/Shanghai")
FRIDAY = datetime(2026, 3, 13, 1, 30, tzinfo=ZONE)
WORDS = (
    "0 31 999 2026 9999 - / may feb ago last past years days in 月 日 年 上 周 前 十 "
    "before after since on 3/4 之后"
)


@pytest.mark.parametrize(
    ("question", "first", "last"),
    [
        ("the outage on 2026-02-03", "2026-02-03", "2026-02-03"),
        ("what broke on 24 May, 2023?", "2023-05-24", "2023-05-24"),
        ("Dec 1st deploy", "2025-12-01", "2025-12-01"),
        ("in february", "2026-02-01", "2026-02-28"),
        ("Sept 2024", "2024-09-01", "2024-09-30"),
        ("during 2025", "2025-01-01", "2025-12-31"),
        ("yesterday's bug", "2026-03-12", "2026-03-12"),
        ("last Friday", "2026-03-06", "2026-03-06"),
        ("last week", "2026-03-02", "2026-03-08"),
        ("last month", "2026-02-01", "2026-02-28"),
        ("two weeks ago", "2026-02-24", "2026-03-02"),
        ("in the past 3 days", "2026-03-10", "2026-03-13"),
        ("2025年11月2日的故障", "2025-11-02", "2025-11-02"),
        ("上周三改了什么", "2026-03-04", "2026-03-04"),
        ("三天前", "2026-03-10", "2026-03-10"),
        ("前天", "2026-03-11", "2026-03-11"),
        ("the deploy on 11/17", "2025-11-17", "2025-11-17"),
        ("17.11.2025", "2025-11-17", "2025-11-17"),
        ("the cache before December", "2000-01-01", "2025-11-30"),
        ("until 3 March", "2000-01-01", "2026-03-03"),
        ("after February", "2026-03-01", "2026-03-13"),
        ("since Monday", "2026-03-09", "2026-03-13"),
        ("since last week", "2026-03-02", "2026-03-13"),
        ("the week before 3 March", "2026-03-03", "2026-03-03"),
        ("2月以来的改动", "2026-02-01", "2026-03-13"),
        ("2月之前", "2000-01-01", "2026-01-31"),
    ],
)
def test_the_days_that_a_question_names(question, first, last):
    since, before = (datetime.fromtimestamp(at, ZONE) for at in mentioned(question, FRIDAY).periods[0])

    assert (str(since.date()), str((before - timedelta(days=1)).date())) == (first, last)
    assert since.hour == 0


@pytest.mark.parametrize(
    "question",
    [
        *("it may fail", "port 2024", "logs/2026-02-03/a.txt", "the decoder 2 marks", "last time"),
        *("3/4 passed", "fails after 3/3 attempts", "times out after 2000 ms", "v1.2.2024"),
    ],
)
def test_what_only_looks_like_a_date_is_none(question):
    assert mentioned(question, FRIDAY) is None


def test_day_and_month_count_in_either_order():
    starts = [datetime.fromtimestamp(since, ZONE) for since, _ in mentioned("3/4/2025", FRIDAY).periods]

    assert [(start.month, start.day) for start in starts] == [(4, 3), (3, 4)]


def test_what_lies_past_an_open_periods_edge_is_not_near():
    found = mentioned("before March", FRIDAY)
    edge = found.periods[0][1]

    assert [found.nearness(at, at) for at in (edge - 10**7, edge + 3600)] == [1, 0]


@given(st.lists(st.sampled_from(WORDS.split())))
def test_no_run_of_date_words_fails(words):
    for text in (" ".join(words), "".join(words)):
        found = mentioned(text, FRIDAY)
        assert found is None or all(since < before for since, before in found.periods)
