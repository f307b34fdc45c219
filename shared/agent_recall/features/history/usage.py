"""What was used, from the roll-ups, and what the clients say is left."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cache, lru_cache, partial
from operator import add

from agent_recall.features.history import rollups
from agent_recall.features.history.header import NO_PROJECT
from agent_recall.features.history.period import Period, is_within
from agent_recall.features.history.portable import QuotaReport, SourceName
from agent_recall.features.memories.fields import ProjectName
from agent_recall.features.projects.service import ProjectService
from agent_recall.kernel import prices
from agent_recall.kernel.clock import Clock, to_seconds, zone_named
from agent_recall.kernel.schema import Schema
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.transcripts import client_of
from agent_recall.ports.table import Item, Key, Put, Table, until_settled


class UsageRequest(Period):
    project: ProjectName = None
    source: SourceName | None = None


class Figures(Schema):
    name: str | None
    #: A sub-agent adds its messages and tokens, and is no session of its own.
    sessions: int
    messages: int
    input: int
    cache_read: int
    cache_write: int
    output: int
    tokens: int
    #: The share of all input that was read from the cache.
    cache_rate: float | None
    #: In US dollars at list prices, of the tokens that have a price. None if none has.
    cost: float | None
    unpriced_tokens: int


class UsageReport(Schema):
    time_zone: str
    total: Figures
    by_source: list[Figures]
    #: Messages are not counted by model.
    by_model: list[Figures]
    by_project: list[Figures]
    by_day: list[Figures]
    unpriced_models: list[str]


class QuotaWindow(Schema):
    minutes: int
    used_percent: float
    #: None once the window has reset, since what was used after that is unknown.
    remaining_percent: float | None
    resets_at: str | None


class Quota(Schema):
    client: str
    at: str
    age_seconds: int
    windows: list[QuotaWindow]


class Quotas(Schema):
    quotas: list[Quota]


@dataclass(slots=True)
class Tally:
    sessions: set[str] = field(default_factory=set)
    messages: int = 0
    counts: Sequence[int] = (0, 0, 0, 0)
    cost: float | None = None
    unpriced: int = 0

    def add(self, counts: Sequence[int], cost: float | None) -> None:
        self.counts = list(map(add, self.counts, counts))
        if cost is None:
            self.unpriced += sum(counts)
        else:
            self.cost = (self.cost or 0) + cost

    def figures(self, name: str | None) -> Figures:
        fresh, read, written, output = self.counts
        return Figures(
            name=name,
            sessions=len(self.sessions),
            messages=self.messages,
            input=fresh,
            cache_read=read,
            cache_write=written,
            output=output,
            tokens=sum(self.counts),
            cache_rate=round(read / (fresh + read + written), 4) if fresh + read + written else None,
            cost=None if self.cost is None else round(self.cost, 6),
            unpriced_tokens=self.unpriced,
        )


def day_in(zone: tzinfo, seconds: float) -> str:
    return datetime.fromtimestamp(min(max(seconds, 86_400), 2e11), zone).date().isoformat()


@lru_cache(maxsize=20_000)
def cost_of(model: str, day: str, requests: int, counts: tuple[int, ...]) -> float | None:
    """As so many average requests, since a price can depend on a request's size."""
    at, requests = datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC), requests or 1
    fresh, read, written, output = (-(-count // requests) for count in counts)
    each = prices.cost(model, input=fresh, cache_read=read, cache_write=written, output=output, at=at)
    return None if each is None else each * sum(counts) / (fresh + read + written + output or 1)


class UsageService:
    def __init__(self, table: Table, projects: ProjectService, clock: Clock) -> None:
        self._table = table
        self._projects = projects
        self._clock = clock

    def report(self, scope: Scope, request: UsageRequest) -> UsageReport:
        bounds, zone = request.bounds(self._clock.now()), zone_named(request.time_zone)
        day_of = cache(partial(day_in, zone))
        tallies: defaultdict[str, defaultdict[str | None, Tally]] = defaultdict(lambda: defaultdict(Tally))
        spent: dict[tuple[str, str | None, str, str, str], list[int]] = {}

        def all_of(source: str, project: str | None, day: str) -> list[Tally]:
            return [
                tallies["all"][None],
                tallies["source"][source],
                tallies["project"][project],
                tallies["day"][day],
            ]

        for item, project in self._rollups(scope, request, bounds):
            source, session = (
                item.data["source"],
                [] if item.data["isChild"] else [item.key.sk.partition("#")[2]],
            )
            for at, count in rollups.activity(item):
                for tally in all_of(source, project, day_of(at)) if is_within(at, bounds) else ():
                    tally.sessions.update(session)
                    tally.messages += count
            for bucket in (bucket for bucket in rollups.buckets(item) if is_within(bucket.seconds, bounds)):
                tallies["model"][bucket.model].sessions.update(session)
                group = (source, project, day_of(bucket.seconds), bucket.model, bucket.step)
                spent[group] = list(map(sum, zip(spent.get(group, [0] * 5), bucket.counts, strict=True)))
        for (source, project, day, model, _), (requests, *counts) in spent.items():
            cost = cost_of(model, day, requests, tuple(counts))
            for tally in (*all_of(source, project, day), tallies["model"][model]):
                tally.add(counts, cost)
        projects = self._projects.search(scope)
        namesakes = Counter(project.name for project in projects)
        names = {p.id: p.name if namesakes[p.name] == 1 else f"{p.name} ({p.id[:8]})" for p in projects}

        def table(axis: str) -> list[Figures]:
            rows = (
                t.figures(names.get(name or "") if axis == "project" else name)
                for name, t in tallies[axis].items()
            )
            return sorted(rows, key=lambda row: (0 if axis == "day" else -row.tokens, row.name or ""))

        return UsageReport(
            time_zone=request.time_zone,
            total=tallies["all"][None].figures(None),
            by_source=table("source"),
            by_model=table("model"),
            by_project=table("project"),
            by_day=table("day"),
            unpriced_models=sorted(name or "" for name, tally in tallies["model"].items() if tally.unpriced),
        )

    def _rollups(
        self, scope: Scope, request: UsageRequest, bounds: tuple[float | None, float | None]
    ) -> Iterable[tuple[Item, str | None]]:
        """Each with the id that its project has now."""
        wanted = self._projects.ids(scope, request.project, None, NO_PROJECT)
        current = {old: project.id for project in self._projects.search(scope) for old in project.ids}
        for item in rollups.within(self._table, scope.user_id, *bounds):
            source, project = item.data["source"], item.data["project"]
            if request.source in (None, source, client_of(source)) and (
                wanted is None or (project or NO_PROJECT) in wanted
            ):
                yield item, current.get(project)

    def report_quota(self, scope: Scope, client: str, report: QuotaReport) -> None:
        scope.require("write")
        key, at = Key(f"QUOTA#{scope.user_id}", client), min(report.at, self._clock.stamp())

        def attempt() -> None:
            if (seen := self._table.get(key)) is None or seen.data["at"] < at:
                self._table.transact(Put.over(seen, Item(key, report.model_dump() | {"at": at})))

        until_settled(attempt)

    def quotas(self, scope: Scope) -> list[Quota]:
        quotas, now = [], self._clock.stamp()
        for item in self._table.query(f"QUOTA#{scope.user_id}"):
            report = QuotaReport.model_validate(item.data)
            windows = [
                QuotaWindow(
                    **dict(w), remaining_percent=100 - w.used_percent if (w.resets_at or "~") > now else None
                )
                for w in report.windows
            ]
            age = int(to_seconds(now) - to_seconds(report.at))
            quotas.append(Quota(client=item.key.sk, at=report.at, age_seconds=age, windows=windows))
        return quotas
