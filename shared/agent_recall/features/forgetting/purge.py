"""Blanks a text wherever a user's data holds it, or that of their agents.

It goes request by request, with a cursor. A job in the background would have to store the text.
"""

import time
from collections.abc import Callable
from functools import partial

from agent_recall.features.access.audit import AuditLog
from agent_recall.features.access.rosters import Rosters
from agent_recall.features.distill.agenda import Agenda
from agent_recall.features.distill.settings import SettingStore
from agent_recall.features.faces.words import msg
from agent_recall.features.forgetting.models import Outcome, Purge
from agent_recall.features.forgetting.receipts import Receipts, Tally
from agent_recall.features.forgetting.removing import Remover
from agent_recall.features.forgetting.service import SECONDS_A_REQUEST
from agent_recall.features.forgetting.transcripts import TranscriptPurge
from agent_recall.features.history.recent import Recent
from agent_recall.features.layers.service import LayerService
from agent_recall.features.memories import rows
from agent_recall.features.memories.fields import MAX_CONTENT, MAX_QUOTE
from agent_recall.features.memories.models import Memory
from agent_recall.features.memories.store import Change, MemoryStore
from agent_recall.features.projects.service import ProjectService
from agent_recall.features.recall.log import RecallLogger
from agent_recall.features.recall.models import RecallLog
from agent_recall.features.records.snapshots import Snapshots
from agent_recall.features.runners.service import RunnerService
from agent_recall.features.state import erasing
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.errors import Invalid
from agent_recall.kernel.purging import BLANK, Needle
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.terms import index_terms
from agent_recall.ports.table import Table, until_settled

#: Takes where it had come to, and gives where to go on, or None at its end.
Stage = Callable[[Scope, Needle, Tally, str], str | None]
_PAGE = 100
_SESSION_NAMES = msg("a session's id, or its computer's name")


class Purger:
    def __init__(
        self,
        table: Table,
        store: MemoryStore,
        transcripts: TranscriptPurge,
        others: tuple[LayerService, RecallLogger, Recent, RunnerService, ProjectService, SettingStore],
        snapshots: Snapshots,
        audit: AuditLog,
        rosters: Rosters,
        agenda: Agenda,
        remover: Remover,
        receipts: Receipts,
        clock: Clock,
    ) -> None:
        self._table = table
        self._store = store
        self._transcripts = transcripts
        self._layers, self._logger, self._recent, self._runners, self._projects, self._settings = others
        self._snapshots = snapshots
        self._audit = audit
        self._rosters = rosters
        self._agenda = agenda
        self._remover = remover
        self._receipts = receipts
        self._clock = clock
        #: By what the receipt calls it: whether a place that a purge does not change holds the text.
        self.keepers: dict[str, Callable[[Scope, Needle], bool]] = {}
        # Conversations come first, so that nothing new is distilled from them.
        self._stages: list[Stage] = [
            self._history,
            partial(self._chains, "observation"),
            partial(self._chains, "memory"),
            self._logs,
            self._records,
            self._finish,
        ]

    def purge(self, scope: Scope, request: Purge) -> Outcome:
        scope.require("all")
        needle = Needle(request.pattern or request.text or "", is_pattern=request.pattern is not None)
        agents = (agent for team in self._rosters.all() for agent in team.agents.values())
        whose = [scope, *(Scope(agent.id) for agent in agents if agent.owner_id == scope.user_id)]
        stages = [partial(stage, one) for one in whose for stage in self._stages]
        deadline, stage, place = time.monotonic() + SECONDS_A_REQUEST, 0, ""
        if request.cursor:
            name, number, place = [*request.cursor.split(" ", 2), "", ""][:3]
            if number not in map(str, range(len(stages))):
                raise Invalid("This is no cursor of a purge.")
            tally, stage = self._receipts.resume(scope, name, is_trial=request.dry_run), int(number)
        else:
            tally = self._receipts.begin("purge", is_trial=request.dry_run)
        while stage < len(stages):
            following = stages[stage](needle, tally, place)
            stage, place = (stage + 1, "") if following is None else (stage, following)
            if time.monotonic() > deadline:
                break
        tally.receipt.is_complete = stage == len(stages)
        receipt = self._receipts.save(scope, tally)
        return Outcome(receipt=receipt, next=None if receipt.is_complete else f"{receipt.id} {stage} {place}")

    def _history(self, scope: Scope, needle: Needle, tally: Tally, place: str) -> str | None:
        name, _, number = place.partition(" ")
        items = list(
            self._table.query(f"HISTORY#{scope.user_id}", upto=name or None, descending=True, limit=2)
        )
        if not items:
            return None
        start = int(number[:6]) if number.isdecimal() and items[0].key.sk == name else 0
        found, stop = self._transcripts.step(
            scope.user_id, items[0].key.sk, start, needle, is_trial=tally.is_trial
        )
        tally.receipt.removed.blanked += found
        if any(needle.is_in(items[0].data.get(field)) for field in ("native_id", "environment", "host")):
            _keep(tally, _SESSION_NAMES)
        return f"{items[0].key.sk} {stop}" if stop else items[1].key.sk if items[1:] else None

    def _chains(self, kind: str, scope: Scope, needle: Needle, tally: Tally, place: str) -> str | None:
        owner, partition = scope.user_id, rows.list_partition(scope.user_id, kind)
        if not place and not tally.is_trial:
            self._agenda.disturb(owner)
        items = list(
            self._table.query(partition, index="gsi1", upto=place or None, descending=True, limit=_PAGE + 1)
        )
        for memory in self._store.latest(owner, (item.data["chain_id"] for item in items[:_PAGE])):
            if any(_blanked(old, needle) != old for old in self._store.versions(owner, memory)):
                until_settled(partial(self._chain, owner, memory.chain_id, needle, tally))
            if needle.is_in(memory.session_id):
                _keep(tally, _SESSION_NAMES)
        return next((item.gsi1.sk for item in items[_PAGE:] if item.gsi1), None)

    def _chain(self, owner: str, chain_id: str, needle: Needle, tally: Tally) -> None:
        """What was distilled from the text goes whole, and so does what holds nothing else."""
        head = self._store.head(owner, chain_id)
        if head.memory is None:
            return
        versions = self._store.versions(owner, head.memory)
        *earlier, latest = (_blanked(old, needle) for old in versions)
        is_derived = head.memory.extractor and latest.content != head.memory.content
        if is_derived or not index_terms(latest.content.replace(BLANK, "")):
            if tally.is_trial:
                tally.receipt.removed.memories += 1
            else:
                self._remover.rebuild_pages(owner, self._remover.remove(owner, [head.memory], tally))
            return
        if not tally.is_trial:
            now = {"updated_at": self._clock.stamp()}
            self._store.put_history(owner, [version.model_copy(update=now) for version in earlier])
            self._store.commit(owner, [Change(head, latest.model_copy(update=now))])
            self._store.drop_texts(owner, (old for old in versions if needle.is_in(old.content)))
        tally.receipt.removed.blanked += 1

    def _logs(self, scope: Scope, needle: Needle, tally: Tally, _: str) -> None:
        counts = tally.receipt.removed

        def revised(log: RecallLog) -> RecallLog | None:
            """Its reasons quote the query's words, stemmed and in another order. So it goes whole."""
            holds = needle.is_in(log.query) or needle.is_in_json(
                [log.rerank_error, [r.get("why") for r in log.results]]
            )
            counts.log_entries += holds
            return None if holds and not tally.is_trial else log

        self._logger.revise(scope, "", revised)
        devices = self._runners.devices.all(scope)
        jobs = [job for device in devices for job in self._runners.jobs(scope, device.id, 1000)]
        for job in (
            job for job in jobs if needle.is_in_json([job.arguments, job.result, job.error, job.progress])
        ):
            counts.log_entries += 1
            if not tally.is_trial:
                self._runners.discard(scope, job)
        counts.log_entries += sum(needle.is_in(search.query) for search in self._recent.all(scope))
        if not tally.is_trial:
            self._recent.remove(scope, needle.is_in)

    def _records(self, scope: Scope, needle: Needle, tally: Tally, _: str) -> None:
        owner, counts = scope.user_id, tally.receipt.removed
        counts.blanked += erasing.purge(self._table, owner, needle, is_trial=tally.is_trial)
        counts.derived += self._snapshots.purge(owner, needle, is_trial=tally.is_trial)
        if not tally.is_trial:
            self._agenda.disturb(owner)
        self._remover.remove_drafts(owner, lambda draft: any(map(needle.is_in, draft.texts())), tally)
        counts.log_entries += self._audit.revise_reasons(owner, needle.blanked, is_trial=tally.is_trial)

    def _finish(self, scope: Scope, needle: Needle, tally: Tally, _: str) -> None:
        tally.receipt.removed.derived += self._layers.drop_where(
            scope.user_id, needle.is_in, is_trial=tally.is_trial
        )
        if any(needle.is_in_json([p.name, p.aliases, p.tags]) for p in self._projects.search(scope)):
            _keep(tally, msg("a project's name, tags or folder"))
        settings = self._settings.get(scope.user_id)
        if any(
            map(needle.is_in, (settings.extract_prompt, settings.scenario_prompt, settings.persona_prompt))
        ):
            _keep(tally, msg("one of your prompts for distilling"))
        for what in (what for what, holds in self.keepers.items() if holds(scope, needle)):
            _keep(tally, what)
        if not tally.is_trial:
            self._remover.scrub(scope)


def _keep(tally: Tally, what: str) -> None:
    tally.receipt.kept = sorted({*tally.receipt.kept, what})


def _blanked(memory: Memory, needle: Needle) -> Memory:
    """Short fields are dropped, since a blank might not fit in them."""
    sources = [
        s.model_copy(update={"quote": needle.blanked(s.quote)[: 2 * MAX_QUOTE]}) for s in memory.sources
    ]
    files = {path: seen for path, seen in memory.files.items() if not needle.is_in(path)}
    dropped = {name: None for name in ("topic", "branch", "tool_name") if needle.is_in(getattr(memory, name))}
    return memory.model_copy(
        update={
            "content": needle.blanked(memory.content)[:MAX_CONTENT],
            "tags": [tag for tag in memory.tags if not needle.is_in(tag)],
            "sources": sources,
            "files": files,
            "stale_files": [path for path in memory.stale_files if path in files],
            "unmerged": memory.unmerged and "branch" not in dropped,
            **dropped,
        }
    )
