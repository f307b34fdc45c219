"""A build's way from queued to ready or failed."""

import secrets
import string
from collections.abc import Callable, Mapping, Sequence

from agent_recall.features.access.audit import AuditLog
from agent_recall.features.knowledge.models import MOST_SKIPPED, Head, Progress, Skipped, Wanted
from agent_recall.features.knowledge.service import KnowledgeService
from agent_recall.features.knowledge.store import KnowledgeStore
from agent_recall.features.memories.sharing import Place
from agent_recall.features.projects.service import ProjectService
from agent_recall.features.runners.models import Job
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.errors import AppError, TooMany
from agent_recall.kernel.ids import digest
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import Write, until_settled

MOST_OWNED = 200
_PREFIXES = {"wiki": "wiki-", "code-graph": "cg-"}


class Builds:
    def __init__(
        self,
        store: KnowledgeStore,
        knowledge: KnowledgeService,
        projects: ProjectService,
        audit: AuditLog,
        clock: Clock,
    ) -> None:
        self._store = store
        self._knowledge = knowledge
        self._projects = projects
        self._audit = audit
        self._clock = clock

    def ensure(self, scope: Scope, wanted: Wanted) -> Head:
        """The caller's of this kind, name and project. A new one is private and queued."""
        scope.require("all")
        project = self._projects.ensure(scope, wanted.project) if wanted.project else None
        homes, name = project.ids if project else [None], wanted.name.casefold()

        def attempt() -> Head:
            own, now = self._store.listed([scope.user_id]), self._clock.stamp()
            for head in own:
                if (head.kind, head.name.casefold()) == (wanted.kind, name) and head.project_id in homes:
                    facts = {"origin": wanted.origin or head.origin, "place": Place.of(project)}
                    return head if head.model_copy(update=facts) == head else self._set(head, **facts)
            if len(own) >= MOST_OWNED:
                raise TooMany(f"You have {MOST_OWNED} wikis and code graphs. Remove one first.")
            ending = "".join(secrets.choice(string.digits + string.ascii_lowercase) for _ in range(8))
            head = Head(
                id=_PREFIXES[wanted.kind] + ending,
                kind=wanted.kind,
                name=wanted.name,
                origin=wanted.origin,
                owner_id=scope.user_id,
                project_id=project.id if project else None,
                place=Place.of(project),
                claim=digest(wanted.kind, name, project.id if project else None),
                created_at=now,
                updated_at=now,
                heard_at=now,
            )
            self._store.create(head, *self._audit.writes(scope, "knowledge.create", assetId=head.id))
            return head

        return until_settled(attempt)

    def queue(self, head: Head) -> Head:
        return self._set(head, status="queued", progress=None, reason=None, job_id=None)

    def hand_over(self, head: Head, submit: Callable[[], Job]) -> None:
        """To a runner. The build fails when its job does."""
        queued = self.queue(head)  # First: the device may be done before the job's id is noted.
        try:
            job = submit()
        except AppError as error:
            self.fail(head, str(error))
            raise

        def edit(now: Head) -> Sequence[Write]:
            if (now.status, now.heard_at) == ("queued", queued.heard_at):
                now.job_id = job.id
            return ()

        self._store.change(head.id, edit)

    def tell(self, head: Head, progress: Progress) -> Head:
        """At least every few minutes, or the build counts as stopped."""
        return self._set(head, status="building", progress=progress, reason=None, job_id=None)

    def fail(self, head: Head, reason: str) -> Head:
        return self._set(head, status="failed", progress=None, reason=reason, job_id=None)

    def finish(
        self,
        head: Head,
        description: str,
        counts: Mapping[str, int],
        content: Mapping[str, str],
        skipped: Sequence[Skipped] | None = None,
        check: Callable[[Head], Sequence[Write]] = lambda _: (),
    ) -> Head:
        """Ready, and with other `content` a new version. With no `skipped`, the last build's list stays.

        `check` sees the head as it is. It may refuse, or give writes to commit with the change.
        """
        if skipped is not None:
            self._store.keep_skipped(head, skipped[:MOST_SKIPPED])

        def edit(now: Head) -> Sequence[Write]:
            more = check(now)
            if now.content != content or not now.version:
                now.version, now.updated_at = now.version + 1, self._clock.stamp()
            now.description, now.counts, now.content = description, dict(counts), dict(content)
            now.status, now.progress, now.reason, now.job_id = "ready", None, None, None
            now.skipped_count = now.skipped_count if skipped is None else len(skipped)
            return more

        return self._store.change(head.id, edit)

    def remove(self, scope: Scope, which: str) -> None:
        head = self._knowledge.own(scope, which)
        self._store.remove(
            head, *self._audit.writes(scope, "knowledge.delete", head.access.team_log, assetId=head.id)
        )

    def _set(self, head: Head, **facts: object) -> Head:
        def edit(now: Head) -> Sequence[Write]:
            for name, value in {**facts, "heard_at": self._clock.stamp()}.items():
                setattr(now, name, value)
            return ()

        return self._store.change(head.id, edit)
