"""Which sessions a filter means: as labels for the index, as keys for a list, and as a test of a header."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain, islice, repeat, takewhile
from typing import NamedTuple

from agent_recall.features.history import rollups
from agent_recall.features.history.header import KIND, NO_PROJECT, Header, tag_mark
from agent_recall.features.history.models import SessionFilter
from agent_recall.features.history.period import is_within
from agent_recall.features.history.source import SHOWN, own_labels
from agent_recall.features.history.store import HistoryStore
from agent_recall.features.indexing.models import shelf
from agent_recall.features.projects.service import ProjectService
from agent_recall.kernel.clock import MINUTE, Clock, to_seconds, to_stamp
from agent_recall.kernel.scope import Scope
from agent_recall.ports.search import Where
from agent_recall.ports.table import Table

#: Most clients record no end, so a session is active for this long after its latest message.
ACTIVE_SECONDS = 10 * MINUTE
SHORT_ID = 13


class Attendance(NamedTuple):
    """The sessions in which something was said on a day, by the first `SHORT_ID` characters of their ids."""

    present: set[str]
    #: Those that went on later.
    outlasting: set[str]


@dataclass(frozen=True, slots=True)
class Selection:
    owner: str
    wanted: SessionFilter
    #: None where the filter does not narrow by them.
    project_ids: set[str] | None
    session_ids: set[str] | None
    bounds: tuple[float | None, float | None]
    active_since: str

    @property
    def is_empty(self) -> bool:
        return set() in (self.project_ids, self.session_ids)

    def where(self) -> Where:
        sessions = frozenset(f"session:{name}" for name in self.session_ids or ())
        shown = frozenset([SHOWN] if self.wanted.hidden is False else [])
        groups = (frozenset([shelf(self.owner, KIND)]), *self._own_groups(), sessions, shown)
        return Where(tuple(filter(None, groups)), *self.bounds)

    def admits(self, header: Header) -> bool:
        wanted, labels = self.wanted, own_labels(header)
        return (
            all(group & labels for group in self._own_groups() if group)
            and (self.session_ids is None or header.id in self.session_ids)
            and wanted.hidden in ("any", header.hidden)
            and wanted.favourite in (None, header.favourite)
            and wanted.state in (None, "active" if header.last_at >= self.active_since else "ended")
        )

    def _own_groups(self) -> list[frozenset[str]]:
        source, environment = self.wanted.source, self.wanted.environment
        return [
            frozenset(f"project:{name}" for name in self.project_ids or ()),
            frozenset([f"source:{source}"] if source else []),
            frozenset([f"environment:{environment.casefold()}"] if environment else []),
        ]


class Selector:
    def __init__(self, table: Table, store: HistoryStore, projects: ProjectService, clock: Clock) -> None:
        self._table = table
        self._store = store
        self._projects = projects
        self._clock = clock

    def select(self, scope: Scope, wanted: SessionFilter) -> Selection:
        """What users change freely is looked up and not indexed, so that a change costs no embedding."""
        owner, active_since = scope.user_id, self._clock.stamp(-ACTIVE_SECONDS)
        marks = [flag for flag in ("favourite", "hidden") if getattr(wanted, flag) is True]
        marks += [tag_mark(wanted.tag)] if wanted.tag else []
        sets = [
            {
                item.key.sk.rpartition("#")[2]
                for item in self._table.query(f"MARKS#{owner}", prefix=f"{mark}#")
            }
            for mark in marks
        ]
        if wanted.state == "active":
            latest = self._table.query(f"LIST#{owner}#{KIND}", index="gsi1", descending=True)
            sets.append(
                {item.key.sk for item in takewhile(lambda i: i.data["last_at"] >= active_since, latest)}
            )
        project_ids = self._projects.ids(scope, wanted.project, wanted.project_tag, NO_PROJECT)
        bounds = wanted.bounds(self._clock.now())
        return Selection(owner, wanted, project_ids, _common(sets), bounds, active_since)

    def latest(self, selection: Selection, cursor: str, day: Attendance | None = None) -> Iterator[Header]:
        """The sessions that may pass, from the cursor on, by their latest message. No sub-agents.

        Where the period is one whole day, its attendance saves reading that week's roll-ups.
        """
        owner, (since, before) = selection.owner, selection.bounds
        names = selection.session_ids
        if day and since and before:
            going_on = (header for name in day.outlasting for header in self._store.all(owner, name))
            end = to_stamp(datetime.fromtimestamp(before, UTC))
            ended = _since(self._listed(owner, selection.project_ids, min(cursor or end, end)), since)
            return chain(_ordered(going_on, cursor), (h for h in ended if h.id[:SHORT_ID] in day.present))
        if before is not None:  # A session may span a day on which nothing was said in it.
            busy = {
                item.key.sk.partition("#")[2]
                for item in rollups.within(self._table, owner, since, before)
                if any(
                    is_within(at, (since and since - since % rollups.QUARTER, before))
                    for at, _ in rollups.activity(item)
                )
            }
            names = busy if names is None else busy & names
        if names is None:
            return _since(self._listed(owner, selection.project_ids, cursor), since)
        return _since(_ordered(self._store.headers(owner, names).values(), cursor), since)

    def _listed(self, owner: str, project_ids: Iterable[str] | None, cursor: str) -> Iterator[Header]:
        listed, upto = f"LIST#{owner}#{KIND}", cursor or None
        lists = [
            self._table.query(f"{listed}#{name}", index="gsi2", upto=upto, descending=True)
            for name in project_ids or ()
        ]
        if project_ids is None:
            lists = [self._table.query(listed, index="gsi1", upto=upto, descending=True)]
        items = heapq.merge(*lists, key=lambda item: item.gsi1 or (), reverse=True)
        sizes = chain([30], repeat(100))  # Most callers stop early.
        while page := [item.key.sk for item in islice(items, next(sizes))]:
            headers = self._store.headers(owner, page)  # The list may lag behind a deletion.
            yield from (headers[name] for name in page if name in headers)


def _ordered(headers: Iterable[Header], cursor: str) -> list[Header]:
    wanted = (header for header in headers if header.order <= (cursor or "~") and not header.parent_id)
    return sorted(wanted, key=lambda header: header.order, reverse=True)


def _since(latest: Iterable[Header], since: float | None) -> Iterator[Header]:
    return takewhile(lambda header: since is None or to_seconds(header.last_at) >= since, latest)


def _common(sets: list[set[str]]) -> set[str] | None:
    return set.intersection(*sets) if sets else None
