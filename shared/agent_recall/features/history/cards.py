"""History's cards on the workbench."""

from bisect import bisect_right
from datetime import date, timedelta
from typing import NamedTuple

from agent_recall.features.faces.page import Page
from agent_recall.features.faces.parts import Card
from agent_recall.features.faces.words import msg
from agent_recall.features.history.models import ListRequest
from agent_recall.features.history.overview import Digests, Overview
from agent_recall.features.history.period import PERIOD_DAYS
from agent_recall.features.history.service import HistoryService
from agent_recall.features.history.usage import UsageService

PERIODS = {"today": msg("Today"), "7d": msg("7 days"), "30d": msg("30 days"), "all": msg("All")}
#: The trend's days for each period. One bar would be no trend, and a year's would be too thin to click.
_TREND_DAYS = {"today": 7, "7d": 7, "30d": 30, "all": 90}
_HEAT_WEEKS = 52


class Day(NamedTuple):
    date: date
    messages: int
    tokens: int


def period_of(page: Page) -> str:
    return page.get("period") if page.get("period") in PERIODS else "30d"


def overview(page: Page) -> Overview:
    return page[Digests].overview(page.scope, page.zone)


def _by_day(page: Page) -> dict[str, tuple[int, int]]:
    return page.once(overview).by_day()


def _in_period(page: Page) -> Overview:
    if (days := PERIOD_DAYS.get(period_of(page))) is None:
        return page.once(overview)
    return page.once(overview).since((page.formats.now.date() - timedelta(days - 1)).isoformat())


def _days(page: Page, last: date, count: int) -> list[Day]:
    days = (last - timedelta(back) for back in range(count - 1, -1, -1))
    return [Day(day, *page.once(_by_day).get(day.isoformat(), (0, 0))) for day in days]


def _usage(page: Page) -> dict[str, object]:
    total = page.once(_in_period).total()
    return {"total": total, "period": period_of(page), "has_any": bool(page.once(overview).rows)}


def _sources(page: Page) -> dict[str, object]:
    return {"rows": page.once(_in_period).by_source(), "period": period_of(page)}


def _trend(page: Page) -> dict[str, object]:
    period, known = period_of(page), page.once(_by_day)
    days = _days(page, page.formats.now.date(), _TREND_DAYS[period])
    if period == "all":
        days = [Day(date.fromisoformat(day), *known[day]) for day in sorted(known)[-len(days) :]]
    measure = "tokens" if any(day.tokens for day in days) else "messages"
    return {"days": days, "measure": measure, "skips_days": period == "all"}


def _heat(page: Page) -> dict[str, object]:
    today = page.formats.now.date()
    days = _days(page, today, 7 * _HEAT_WEEKS + today.weekday() + 1)
    busy = sorted(day.messages for day in days if day.messages)
    # By quartile, so that one huge day does not make all others look alike.
    levels = [-(-4 * bisect_right(busy, day.messages) // len(busy)) if day.messages else 0 for day in days]
    return {"days": list(zip(days, levels, strict=True)), "active": len(busy)}


def _quotas(page: Page) -> dict[str, object]:
    return {"quotas": page[UsageService].quotas(page.scope)}


def _recent(page: Page) -> dict[str, object]:
    return {"sessions": page[HistoryService].page(page.scope, ListRequest(limit=6)).sessions}


CARDS = [
    Card("usage", msg("Usage"), "history/cards/usage.html", _usage, 3),
    Card("trend", msg("Trend"), "history/cards/trend.html", _trend, 2),
    Card("sources", msg("By source"), "history/cards/sources.html", _sources),
    Card("activity", msg("Activity"), "history/cards/activity.html", _heat, 2),
    Card("quota", msg("Quota"), "history/cards/quota.html", _quotas),
    Card("sessions", msg("Recent sessions"), "history/cards/sessions.html", _recent, 2),
]
