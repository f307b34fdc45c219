"""Usage by day and source for the workbench, in a time that does not grow with the number of sessions.

Each week has a digest of its roll-ups. A writer blanks it, and the next reader fills it in.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from operator import add
from typing import Any

from agent_recall import __version__
from agent_recall.features.history import rollups
from agent_recall.features.history.selection import SHORT_ID, Attendance
from agent_recall.features.history.usage import Figures, Tally, cost_of, day_in
from agent_recall.kernel.clock import zone_named
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import ConditionFailed, Item, Key, LimitExceeded, Put, Table

#: A day, a source, its sessions' ids, messages, four counts of tokens, their cost, and tokens with no price.
Row = list[Any]
#: Present once every week that has roll-ups has a digest, which a store from before them lacks.
_COMPLETE = "COMPLETE"


@dataclass(frozen=True, slots=True)
class Overview:
    rows: list[Row]

    def since(self, day: str) -> "Overview":
        return Overview([row for row in self.rows if row[0] >= day])

    def total(self) -> Figures:
        return _figures(None, self.rows)

    def by_source(self) -> list[Figures]:
        groups: defaultdict[str, list[Row]] = defaultdict(list)
        for row in self.rows:
            groups[row[1]].append(row)
        return sorted(map(_figures, groups, groups.values()), key=lambda row: (-row.tokens, row.name))

    def attendance(self, day: str) -> Attendance:
        present = set(" ".join(row[2] for row in self.rows if row[0] == day).split())
        later = " ".join(row[2] for row in self.rows if row[0] > day).split()
        return Attendance(present, present.intersection(later))

    def by_day(self) -> dict[str, tuple[int, int]]:
        """Messages and tokens."""
        days: dict[str, tuple[int, int]] = {}
        for day, _, _, messages, counts, _, _ in self.rows:
            before = days.get(day, (0, 0))
            days[day] = (before[0] + messages, before[1] + sum(counts))
        return days


def _figures(name: str | None, rows: list[Row]) -> Figures:
    if not rows:
        return Tally().figures(name)
    _, _, sessions, messages, counts, costs, unpriced = zip(*rows, strict=True)
    priced = [cost for cost in costs if cost is not None]
    tokens, cost = list(map(sum, zip(*counts, strict=True))), sum(priced) if priced else None
    return Tally(set(" ".join(sessions).split()), sum(messages), tokens, cost, sum(unpriced)).figures(name)


class Digests:
    def __init__(self, table: Table) -> None:
        self._table = table

    def overview(self, scope: Scope, zone: str) -> Overview:
        owner, partition = scope.user_id, f"WEEKS#{scope.user_id}"
        digests = {item.key.sk: item for item in self._table.query(partition)}
        if _COMPLETE not in digests:
            spent = (item.key for item in rollups.within(self._table, owner, None, None))
            self._table.batch(put=rollups.outdated_digests(spent))
            self._table.transact(Put(Item(Key(partition, _COMPLETE))))
            digests = {item.key.sk: item for item in self._table.query(partition)}
        weeks = (self._rows(owner, item, zone) for name, item in digests.items() if name != _COMPLETE)
        return Overview([row for rows in weeks for row in rows])

    def _rows(self, owner: str, digest: Item, zone: str) -> list[Row]:
        made_for = [zone, __version__]  # A release may bring other prices.
        if digest.data.get("for") == made_for:
            return list(digest.data["rows"])
        rows = _added_up(self._table.query(f"SPENT#{owner}", prefix=f"{digest.key.sk}#"), zone)
        with suppress(ConditionFailed, LimitExceeded):  # The next reader adds it up again.
            self._table.transact(Put.over(digest, Item(digest.key, {"for": made_for, "rows": rows})))
        return rows


def _added_up(items: Iterable[Item], zone: str) -> list[Row]:
    day_of = cache(partial(day_in, zone_named(zone)))
    tallies: defaultdict[tuple[str, str], Tally] = defaultdict(Tally)
    spent: dict[tuple[str, str, str, str], list[int]] = {}
    for item in items:
        source, session = item.data["source"], item.key.sk.partition("#")[2][:SHORT_ID]
        for at, count in rollups.activity(item):
            tally = tallies[day_of(at), source]
            tally.messages += count
            tally.sessions.update([] if item.data["isChild"] else [session])
        for bucket in rollups.buckets(item):
            group = (day_of(bucket.seconds), source, bucket.model, bucket.step)
            spent[group] = list(map(add, spent.get(group, [0] * 5), bucket.counts))
    for (day, source, model, _), (requests, *counts) in spent.items():
        tallies[day, source].add(counts, cost_of(model, day, requests, tuple(counts)))
    return [
        [day, source, " ".join(t.sessions), t.messages, list(t.counts), t.cost, t.unpriced]
        for (day, source), t in tallies.items()
    ]
