"""Days, as the caller's time zone has them."""

from datetime import date, datetime, time, timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from agent_recall.kernel.clock import to_seconds, zone_named
from agent_recall.kernel.schema import AnyCase, Schema, Stamp, text

PERIOD_DAYS = {"today": 1, "7d": 7, "30d": 30}


def _checked(name: str) -> str:
    zone_named(name)
    return name


class Period(Schema):
    #: Whole days, up to and with today.
    period: Annotated[Literal["today", "7d", "30d", "all"], AnyCase] = "all"
    day: Annotated[date, Field(ge=date(1970, 1, 2), le=date(9000, 1, 1))] | None = None
    since: Stamp | None = None
    before: Stamp | None = None
    time_zone: Annotated[str, text(64), AfterValidator(_checked)] = "UTC"

    @property
    def whole_day(self) -> date | None:
        return None if self.since or self.before or self.period != "all" else self.day

    def bounds(self, now: datetime) -> tuple[float | None, float | None]:
        """In seconds, where all that is asked for overlaps."""
        zone = zone_named(self.time_zone)

        def midnight(day: date, later: int) -> float:
            return datetime.combine(day + timedelta(days=later), time(), zone).timestamp()

        starts = [to_seconds(self.since)] if self.since else []
        ends = [to_seconds(self.before)] if self.before else []
        if self.day:
            starts.append(midnight(self.day, 0))
            ends.append(midnight(self.day, 1))
        if self.period in PERIOD_DAYS:
            starts.append(midnight(now.astimezone(zone).date(), 1 - PERIOD_DAYS[self.period]))
        return max(starts, default=None), min(ends, default=None)


def is_within(seconds: float, bounds: tuple[float | None, float | None]) -> bool:
    return (bounds[0] is None or seconds >= bounds[0]) and (bounds[1] is None or seconds < bounds[1])
