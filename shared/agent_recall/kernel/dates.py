"""The days that a question names, in English or Chinese: `on 24 May`, `two weeks ago`, `上周三`."""

import calendar
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cache

from agent_recall.kernel.clock import DAY

#: The first day, and the day after the last.
Days = tuple[date, date]

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_COUNTS = {
    **{
        word: count
        for count, word in enumerate(
            ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"], 1
        )
    },
    **{word: count for count, word in enumerate("一二三四五六七八九十", 1)},
    "a": 1,
    "an": 1,
    "两": 2,
    "couple of": 2,
    "few": 3,
    "几": 3,
    "十一": 11,
    "十二": 12,
}
_UNITS = {"day": 1, "天": 1, "week": 7, "周": 7, "星期": 7, "month": 30, "月": 30, "year": 365, "年": 365}

_MONTH = rf"(?P<month>{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in _MONTHS)}|sept)\b\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b", r"(?P<year>(?:19|20)\d\d)(?!\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(sorted(_COUNTS, key=len, reverse=True))})"
_UNIT = rf"(?P<unit>{'|'.join(_UNITS)})"
_WEEKDAY = rf"(?P<weekday>{'|'.join(_WEEKDAYS)})"
_CHINESE_SIDES = {"前": "before", "后": "after", "来": "since"}
_AFTER_A_SIDE = r"(?:(?<=\bbefore )|(?<=\buntil )|(?<=\bafter )|(?<=\bsince ))"
#: With a word of time first, as in `the week before 3 May`, it is the days near the date that are meant.
_SIDE_AHEAD = (
    r"\b(?P<near>(?:\w*days?|week\w*|months?|night|just|right|shortly) )?(?P<side>before|until|after|since) $"
)
_SIDE_BEHIND = r" ?[以之](?P<side>[前后来])"
_EARLIEST = date(2000, 1, 1)


@dataclass(frozen=True, slots=True)
class Mention:
    #: In seconds. With no year given, one period for each of the last years, the latest first.
    periods: tuple[tuple[float, float], ...]
    #: The question without those words.
    rest: str
    #: Whether the period is all that lies on one side of a date. What is on the other side is not near.
    is_open: bool = False

    def nearness(self, start: float, end: float) -> float:
        """1 for what overlaps, and less the further off. People tell of things a little after the fact."""
        nearest = 0.0
        for since, before in self.periods:
            slack = DAY + min((before - since) / 4, 4 * DAY)
            off = max((start - before) / (3 * slack), (since - end) / slack, 0)
            nearest = max(nearest, 1 / (1 + off * off))
        return float(nearest == 1) if self.is_open else nearest


def mentioned(question: str, now: datetime) -> Mention | None:
    """Days are those of `now`'s time zone."""
    for pattern, read in _rules():
        if match := pattern.search(question[:2000]):
            with suppress(ValueError, OverflowError):
                if found := read(
                    {name: part.lower() for name, part in match.groupdict().items() if part}, now.date()
                ):
                    ahead, side, behind = _sided(question[: match.start()], question[match.end() :])
                    found = [_beyond(found[0], side, now.date())] if side else found
                    seconds = [
                        [datetime.combine(day, time(), now.tzinfo).timestamp() for day in days]
                        for days in found
                    ]
                    periods = tuple((since, before) for since, before in seconds)
                    return Mention(periods, f"{ahead} {behind}", is_open=bool(side))
    return None


def _sided(ahead: str, behind: str) -> tuple[str, str | None, str]:
    """The texts around a date, and between them the word that opens it to one side, if they had one."""
    if (word := re.search(_SIDE_AHEAD, ahead[-40:], re.IGNORECASE)) and not word["near"]:
        return ahead[: -len(word[0])], word["side"].lower(), behind
    if word := re.match(_SIDE_BEHIND, behind):
        return ahead, _CHINESE_SIDES[word["side"]], behind[word.end() :]
    return ahead, None, behind


def _beyond(days: Days, side: str, today: date) -> Days:
    tomorrow = today + timedelta(days=1)
    first, end = {
        "before": (_EARLIEST, days[0]),
        "until": (_EARLIEST, days[1]),
        "since": (days[0], tomorrow),
        "after": (days[1], tomorrow),
    }[side]
    return (first, end) if first < end else days


def _one(day: date, length: int = 1) -> Days:
    return day, day + timedelta(days=length)


def _month(year: int, month: int) -> Days:
    return _one(date(year, month, 1), calendar.monthrange(year, month)[1])


def _count(word: str) -> int:
    return int(word) if word.isdecimal() else _COUNTS.get(word, 0)


def _calendar(parts: dict[str, str], today: date) -> list[Days]:
    named = parts.get("month", "")
    month = _count(named) or next(
        (n for n, name in enumerate(_MONTHS, 1) if named and name[:3] == named[:3]), 0
    )
    found = []
    for year in [int(parts["year"])] if "year" in parts else range(today.year, today.year - 8, -1):
        with suppress(ValueError):
            if "day" in parts:
                found.append(_one(date(year, month, int(parts["day"]))))
            else:
                found.append(_month(year, month) if named else (date(year, 1, 1), date(year + 1, 1, 1)))
    return [days for days in found if days[0] <= today]


def _either_way(parts: dict[str, str], today: date) -> list[Days]:
    """`3/4` is in March for some and in April for others, so both count."""
    pairs = {(parts["month"], parts["day"]), (parts["day"], parts["month"])}
    found = {days for month, day in pairs for days in _calendar(parts | {"month": month, "day": day}, today)}
    return sorted(found, reverse=True)


def _ago(parts: dict[str, str], today: date) -> list[Days]:
    unit = _UNITS[parts["unit"]]
    return [_one(today - timedelta(days=_count(parts["count"]) * unit + unit // 2), unit)]


def _lately(parts: dict[str, str], today: date) -> list[Days]:
    length = _count(parts.get("count", "1")) * _UNITS[parts["unit"]]
    return [_one(today - timedelta(days=length), length + 1)]


def _this_or_last(parts: dict[str, str], today: date) -> list[Days]:
    back, unit = int(parts["which"] in ("last", "上", "去")), _UNITS[parts["unit"]]
    if unit == 7:
        monday = today - timedelta(days=today.weekday() + 7 * back)
        weekday = parts.get("weekday")
        return [
            _one(monday + timedelta(days="一二三四五六日".index(weekday.replace("天", "日"))))
            if weekday
            else _one(monday, 7)
        ]
    if unit == 30:
        day = today.replace(day=1) - timedelta(days=back)
        return [_month(day.year, day.month)]
    return _calendar({"year": str(today.year - back)}, today) if unit == 365 else []


def _weekday(parts: dict[str, str], today: date) -> list[Days]:
    is_weekend = "weekday" not in parts
    wanted = 5 if is_weekend else _WEEKDAYS.index(parts["weekday"])
    return [_one(today - timedelta(days=(today.weekday() - wanted) % 7 or 7), 1 + is_weekend)]


def _days_back(count: int) -> Callable[[dict[str, str], date], list[Days]]:
    return lambda _, today: [_one(today - timedelta(days=count))]


@cache
def _rules() -> list[tuple[re.Pattern[str], Callable[[dict[str, str], date], list[Days]]]]:
    """The most exact first. A bare month or year needs a preposition: `may` is a verb too."""
    rules = [
        (rf"(?<![\w./-]){_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?![\w/-])", _calendar),
        (
            rf"(?:{_YEAR} ?年 ?)?(?P<month>\d\d?|十[一二]?|[一二三四五六七八九]) ?月"
            r"(?: ?(?P<day>\d\d?) ?[日号])?",
            _calendar,
        ),
        (rf"(?<![\w./-])(?P<month>\d\d?)[./-](?P<day>\d\d?)[./-]{_YEAR}(?![\w/-])", _either_way),
        (
            rf"(?:\bon |{_AFTER_A_SIDE})(?P<month>\d\d?)/(?P<day>\d\d?)(?![\w/-]| of\b| \w{{3,}}s\b)",
            _either_way,
        ),
        (rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _calendar),
        (rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR})?", _calendar),
        (rf"\b{_MONTH},? (?:of )?{_YEAR}", _calendar),
        (rf"(?:\b(?:in|during|of|last|this|early|late|mid)[ -]|{_AFTER_A_SIDE}){_MONTH}", _calendar),
        (rf"(?:\b(?:in|during) |{_AFTER_A_SIDE}(?!2000)){_YEAR}", _calendar),
        (rf"{_YEAR} ?年", _calendar),
        (rf"\b{_COUNT} {_UNIT}s? ago\b", _ago),
        (rf"{_COUNT} ?个?{_UNIT}[以之]?前", _ago),
        (rf"\b(?:past|last) {_COUNT} {_UNIT}s\b", _lately),
        (rf"\b(?:past|the last) {_UNIT}\b", _lately),
        (rf"(?:最近|过去) ?{_COUNT} ?个?{_UNIT}", _lately),
        (r"\bday before yesterday\b|前天", _days_back(2)),
        (r"\b(?:yesterday|last night)\b|昨[天晚]", _days_back(1)),
        (r"\b(?:today|this (?:morning|afternoon))\b|今[天早]", _days_back(0)),
        (rf"(?:\b(?:last|on) |{_AFTER_A_SIDE}){_WEEKDAY}\b|\b(?:last|the) weekend\b", _weekday),
        (rf"\b(?P<which>last|this) {_UNIT}\b", _this_or_last),
        (rf"(?P<which>[上这本去今])个?{_UNIT}(?P<weekday>[一二三四五六日天])?", _this_or_last),
    ]
    return [(re.compile(pattern, re.IGNORECASE), read) for pattern, read in rules]
