"""Numbers and times as the reader writes them."""

from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache

from babel import dates, numbers

from agent_recall.features.faces.words import Words
from agent_recall.kernel.clock import DAY, MINUTE

_AGENTS = {
    "claude-code": "Claude Code",
    "claude-desktop": "Claude Desktop",
    "codex": "Codex",
    "codex-cli": "Codex CLI",
    "codex-desktop": "Codex Desktop",
    "opencode": "OpenCode",
    "gemini-cli": "Gemini CLI",
    "cursor-agent": "Cursor Agent",
    "kimi": "Kimi Code",
    "grok": "Grok",
}


@lru_cache(maxsize=4096)
def _day(day: date, skeleton: str, language: str) -> str:
    return dates.format_skeleton(skeleton, day, locale=language)


@lru_cache(maxsize=4096)
def _compact(number: int, language: str) -> str:
    return numbers.format_compact_decimal(number, fraction_digits=1, locale=language)


class Formats:
    def __init__(self, words: Words, zone: tzinfo, now: datetime) -> None:
        self._words = words
        self._language = words.language
        self.zone = zone
        self.now = now.astimezone(zone)

    def number(self, number: float) -> str:
        return f"{number:,.0f}"

    def compact(self, number: int) -> str:
        return _compact(number, self._language)

    def money(self, dollars: float | None) -> str:
        return "–" if dollars is None else "<$0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"

    def percent(self, share: float | None) -> str:
        return "–" if share is None else f"{share:.0%}"

    def size(self, count: int) -> str:
        return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{-(-count // 1000)} KB"

    def agent(self, name: str | None) -> str:
        return _AGENTS.get(name or "", name or "")

    def day(self, day: date) -> str:
        return _day(day, "MMMd" if day.year == self.now.year else "yMMMd", self._language)

    def month(self, day: date) -> str:
        return _day(day, "MMM", self._language)

    def local(self, stamp: str) -> datetime:
        moment = datetime.fromisoformat(stamp)
        # Transcripts hold any time, and a zone can carry the first and the last year out of range.
        return moment.astimezone(self.zone) if 1 < moment.year < 9999 else moment

    def moment(self, stamp: str) -> str:
        local = self.local(stamp)
        return f"{self.day(local.date())} {local:%H:%M}"

    def span(self, seconds: float) -> str:
        return dates.format_timedelta(timedelta(seconds=seconds), threshold=1, locale=self._language)

    def ago(self, stamp: str) -> str:
        """Also ahead. What is further off than a week gets its date."""
        gap = (local := self.local(stamp)) - self.now
        if abs(gap.total_seconds()) < MINUTE:
            return self._words.plain("just now")
        if abs(gap.total_seconds()) >= 7 * DAY:
            return self.day(local.date())
        return dates.format_timedelta(gap, threshold=1, add_direction=True, locale=self._language)
