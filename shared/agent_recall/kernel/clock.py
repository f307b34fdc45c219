"""Time. Stored times are stamps: ISO 8601 in UTC, of one width, so that they sort as text."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR


def to_stamp(moment: datetime) -> str:
    """A time with no zone is taken as UTC."""
    if moment.tzinfo is UTC:
        return moment.isoformat("T", "microseconds")[:-6] + "Z"
    utc = moment.astimezone(UTC) if moment.tzinfo else moment
    return utc.replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"


@lru_cache(maxsize=4096)
def to_seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


def zone_named(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    try:
        if offset := re.fullmatch(r"([+-])(\d\d):?(\d\d)", name):
            return timezone(timedelta(hours=int(offset[2]), minutes=int(offset[3])) * int(f"{offset[1]}1"))
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (ValueError, LookupError, OSError):
        raise ValueError("should be a time zone, such as Europe/Berlin or +05:30") from None


class Clock:
    def now(self) -> datetime:
        return datetime.now(UTC)

    def seconds(self) -> float:
        return self.now().timestamp()

    def stamp(self, ahead: float = 0) -> str:
        return to_stamp(self.now() + timedelta(seconds=ahead))


def age(seconds: float) -> str:
    """How long ago, in the one unit that a person would use."""
    units = (("year", 365 * DAY), ("month", 30 * DAY), ("day", DAY), ("hour", HOUR), ("minute", MINUTE))
    for unit, length in units:
        if (count := int(seconds // length)) > 0:
            return f"{count} {unit}{'s' if count > 1 else ''} ago"
    return "just now"
