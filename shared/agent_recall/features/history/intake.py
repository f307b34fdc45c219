"""Stores sessions. Blobs are written first, and the header that names them commits with its index request."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from agent_recall.features.capture import activity
from agent_recall.features.history import rollups
from agent_recall.features.history.blanks import Blanks
from agent_recall.features.history.header import Header, header_of, key, reindexing
from agent_recall.features.history.portable import Outcome, Piece, PortableSession, Spend
from agent_recall.features.history.revision import Revision
from agent_recall.features.history.source import own_labels
from agent_recall.features.history.store import HistoryStore
from agent_recall.features.history.usage import UsageService
from agent_recall.features.projects.models import Project
from agent_recall.features.projects.service import ProjectService
from agent_recall.kernel.clock import Clock, to_seconds
from agent_recall.kernel.errors import Invalid, TooLarge
from agent_recall.kernel.ids import digest
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.transcripts import client_of, session_id
from agent_recall.ports.blobs import Blobs
from agent_recall.ports.table import (
    MAX_TRANSACTION_BYTES,
    MAX_TRANSACTION_ITEMS,
    ConditionFailed,
    Delete,
    Item,
    Key,
    LimitExceeded,
    Put,
    Table,
    check_item,
    until_settled,
)

_ROLLUPS_IN_A_COMMIT = 35


@dataclass(slots=True)
class _Plan:
    position: int
    revision: Revision
    writes: list[Put | Delete]
    #: The roll-ups of a session that spans years, which one transaction cannot hold.
    afterwards: list[Put | Delete]
    has_new_undone: bool


@dataclass(slots=True)
class _Batch:
    scope: Scope
    items: dict[Key, Item]
    #: The session that has counted each request, and those that this batch adds.
    claims: dict[Key, str]
    new_claims: list[Item] = field(default_factory=list)


def id_of(piece: Piece | PortableSession) -> str:
    return session_id(piece.source, piece.id, piece.parent_id)


def as_piece(session: PortableSession, now: str) -> Piece:
    undone, position = [], 0
    for is_undone, run in groupby(session.messages, lambda message: message.undone):
        start, position = position, position + len(list(run))
        undone += [(start, position)] if is_undone else []
    at = session.started_at or next((message.at for message in session.messages if message.at), now)
    total = [Spend(**dict(session.usage), at=at, model=session.model or "unknown")] if session.usage else []
    shared: dict[str, Any] = {name: value for name, value in session if name in Piece.model_fields}
    revision = digest(session.model_dump_json())[:32]
    own: dict[str, Any] = {"spend": session.spend or total, "undone": undone[-5000:], "revision": revision}
    return Piece.model_construct(**shared | own)


class Intake:
    def __init__(
        self,
        table: Table,
        blobs: Blobs,
        store: HistoryStore,
        projects: ProjectService,
        usage: UsageService,
        clock: Clock,
        on_undone: Callable[[Scope], None],
    ) -> None:
        """`on_undone` is told of a session in which turns were rolled back."""
        self._table = table
        self._blobs = blobs
        self._store = store
        self._projects = projects
        self._usage = usage
        self._clock = clock
        self._on_undone = on_undone

    def take_whole(self, scope: Scope, sessions: Sequence[PortableSession]) -> dict[str, Outcome]:
        """Each replaces what is stored under its id."""
        pieces = {id_of(session): as_piece(session, self._clock.stamp()) for session in sessions}
        return dict(zip(pieces, self.take(scope, list(pieces.values()), regardless=True), strict=True))

    def take(
        self, scope: Scope, pieces: Sequence[Piece], *, regardless: bool = False, moved: bool = False
    ) -> list[Outcome]:
        """`regardless` of the stored revision. What is `moved` has passed its own server's pauses."""
        scope.require("write")
        if len(set(map(id_of, pieces))) < len(pieces):
            raise Invalid("One request takes one piece of each session.")
        projects = self._homes(scope, pieces)
        if moved:
            projects = [project and project.model_copy(update={"paused_at": None}) for project in projects]
        outcomes: dict[int, Outcome] = {}

        def attempt() -> None:
            waiting = {position: piece for position, piece in enumerate(pieces) if position not in outcomes}
            batch, plans = self._read(scope, waiting.values()), []
            for position, piece in waiting.items():
                if refusal := _refusal(batch, piece, projects[position], regardless=regardless):
                    outcomes[position] = refusal
                else:
                    plans.append(self._plan(batch, position, piece, projects[position]))
            self._table.batch(put=batch.new_claims)
            for group in _groups(plans):
                self._commit(scope, group)
                outcomes.update((plan.position, "stored") for plan in group)

        try:
            until_settled(attempt)
        except LimitExceeded:
            raise TooLarge(
                "A session names too many models, or spans too many years, to be stored."
            ) from None
        stored = (pieces[place] for place, outcome in outcomes.items() if outcome == "stored" and not moved)
        if senders := {(p.environment, client_of(p.source)) for p in stored if p.device}:
            now = self._clock.stamp()
            self._table.batch(put=[activity.mark(scope, "transcript", *sender, now) for sender in senders])
        reports = sorted((piece.quota.at, place) for place, piece in enumerate(pieces) if piece.quota)
        for client, piece in {client_of(pieces[place].source): pieces[place] for _, place in reports}.items():
            if piece.quota:
                self._usage.report_quota(scope, client, piece.quota)
        return [outcomes[position] for position in range(len(pieces))]

    def _homes(self, scope: Scope, pieces: Sequence[Piece]) -> list[Project | None]:
        known: dict[object, Project] = {}

        def home(piece: Piece) -> Project | None:
            if (name := piece.project or (piece.workspace.name if piece.workspace else None)) is None:
                return None
            place = (name, piece.workspace and tuple(piece.workspace))
            if place not in known:
                known[place] = self._projects.ensure(
                    replace(scope, workspace=piece.workspace or scope.workspace), name
                )
            return known[place]

        return list(map(home, pieces))

    def _read(self, scope: Scope, pieces: Iterable[Piece]) -> _Batch:
        owner, keys, claims = scope.user_id, set[Key](), set[Key]()
        for piece in pieces:
            keys.add(key(owner, id_of(piece)))
            if piece.parent_id:
                keys.add(key(owner, session_id(piece.source, piece.parent_id)))
            claims.update(rollups.claim_key(owner, spend.key) for spend in piece.spend if spend.key)
        holders = {name: item.data["session"] for name, item in self._table.get_many(claims).items()}
        return _Batch(scope, self._table.get_many(keys), holders)

    def _plan(self, batch: _Batch, position: int, piece: Piece, project: Project | None) -> _Plan:
        owner, now = batch.scope.user_id, self._clock.stamp()
        seen = batch.items.get(key(owner, id_of(piece)))
        before = header_of(seen) or Header(
            id=id_of(piece),
            native_id=piece.id,
            source=piece.source,
            started_at=now,
            last_at=now,
            updated_at=now,
        )
        if before.has_blanks:
            piece = Blanks.load(self._blobs, owner, before.id).over(piece)
        revision = Revision(self._store, owner, before)
        header = revision.header
        header.native_parent, header.updated_at = piece.parent_id, now
        revision.apply(piece, project)
        counted = self._count(batch, piece, before, revision)
        writes: list[Put | Delete] = [Put.over(seen, header.item(owner)), *counted[:_ROLLUPS_IN_A_COMMIT]]
        writes += map(Put, rollups.outdated_digests(write.key for write in writes[1:]))
        start = revision.changed_from
        if header_of(seen) is None or own_labels(before) != own_labels(header):
            start = 0
        elif header.caption != before.caption:
            writes += reindexing(owner, header, 0, 1, now)
        if start is not None:
            writes += reindexing(owner, header, start, max(before.passage_count, header.passage_count), now)
        return _Plan(
            position, revision, writes, counted[_ROLLUPS_IN_A_COMMIT:], header.undone != before.undone
        )

    def _count(self, batch: _Batch, piece: Piece, before: Header, revision: Revision) -> list[Put | Delete]:
        """Bring the header's totals up to date, and return the writes that do the same for its roll-ups."""
        owner, header = batch.scope.user_id, revision.header
        if header.has_records and piece.device is None:
            return []  # Its own export, which tells nothing that the transcript did not.
        spent = [spend for spend in piece.spend if _is_own(batch, spend, header.id)]
        times = [message["at"] for message in revision.messages]
        if piece.is_first:
            header.tokens, header.models, header.weeks = [0, 0, 0, 0], [], []
        touched = {rollups.week_of(to_seconds(at)) for at in {*times, *(spend.at for spend in spent)}}
        rewritten = (
            header.weeks if own_labels(before) != own_labels(header) else touched.intersection(header.weeks)
        )
        keys = {rollups.key(owner, week, header.id): week for week in rewritten}
        earlier = {keys[name]: item for name, item in self._table.get_many(keys).items()} if keys else {}
        weeks = rollups.added(owner, header, earlier, times, spent)
        header.tokens = list(map(sum, zip(header.tokens, *(spend.counts for spend in spent), strict=True)))
        header.models = list(dict.fromkeys([*header.models, *(spend.model for spend in spent)]))[:50]
        header.weeks = sorted({*header.weeks, *weeks})
        gone = (rollups.key(owner, week, header.id) for week in {*before.weeks} - {*header.weeks})
        return [*map(Put, weeks.values()), *map(Delete, gone)]

    def _commit(self, scope: Scope, plans: Sequence[_Plan]) -> None:
        blobs = {path: data for plan in plans for path, data in plan.revision.blobs.items()}
        if blobs:
            self._blobs.put_many(blobs)
        try:
            self._table.transact(*{write.key: write for plan in plans for write in plan.writes}.values())
        except ConditionFailed:  # An attachment may be the winner's too.
            self._blobs.delete([path for path in blobs if "/files/" not in path])
            raise
        later = [write for plan in plans for write in plan.afterwards]
        self._table.batch(
            put=[write.item for write in later if isinstance(write, Put)],
            delete=[write.key for write in later if isinstance(write, Delete)],
        )
        if later:
            self._table.batch(put=rollups.outdated_digests(write.key for write in later))
        self._blobs.delete([path for plan in plans for path in plan.revision.obsolete()])
        for header in (plan.revision.header for plan in plans if plan.has_new_undone):
            self._on_undone(replace(scope, client=client_of(header.source), session_id=header.native_id))


def _refusal(batch: _Batch, piece: Piece, project: Project | None, *, regardless: bool) -> Outcome | None:
    owner = batch.scope.user_id
    seen = batch.items.get(key(owner, id_of(piece)))
    parent = (
        batch.items.get(key(owner, session_id(piece.source, piece.parent_id))) if piece.parent_id else None
    )
    if not piece.revives and any(item and item.data.get("deleted") for item in (seen, parent)):
        return "deleted"
    if project and project.paused:
        return "paused"
    header = header_of(seen)
    if header is None:
        return None if piece.is_first else "stale"
    if header.revision == piece.revision and (header.title == piece.title or piece.base != header.revision):
        return "unchanged"
    return None if regardless or header.revision == piece.base else "stale"


def _is_own(batch: _Batch, spend: Spend, name: str) -> bool:
    if spend.key is None:
        return True
    claim = rollups.claim_key(batch.scope.user_id, spend.key)
    if claim not in batch.claims:
        batch.claims[claim] = name
        batch.new_claims.append(Item(claim, {"session": name}))
    return batch.claims[claim] == name


def _groups(plans: Sequence[_Plan]) -> Iterator[list[_Plan]]:
    """As many sessions as one transaction takes."""
    group: list[_Plan] = []
    keys, size = set[Key](), 0
    for plan in plans:
        own = sum(check_item(write.item) if isinstance(write, Put) else 300 for write in plan.writes)
        touched = {write.key for write in plan.writes}
        if group and (len(keys | touched) > MAX_TRANSACTION_ITEMS or size + own > MAX_TRANSACTION_BYTES):
            yield group
            group, keys, size = [], set(), 0
        group.append(plan)
        keys, size = keys | touched, size + own
    if group:
        yield group
