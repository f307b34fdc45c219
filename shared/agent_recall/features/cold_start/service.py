"""Learns from a project's imported sessions: memories from all, and drafts of skills from the longest."""

from typing import Annotated

from pydantic import Field

from agent_recall.features.distill.backfill import Backfilling
from agent_recall.features.distill.models import Backfill, Estimate
from agent_recall.features.distill.service import DistillService
from agent_recall.features.drafting.service import DraftService
from agent_recall.features.history.models import ListRequest
from agent_recall.features.history.service import HistoryService
from agent_recall.features.projects.service import ProjectService
from agent_recall.kernel.schema import Name, Schema
from agent_recall.kernel.scope import Scope

#: A session with fewer messages shows no procedure.
_LEAST_MESSAGES = 20


class Lesson(Schema):
    project: Name
    use_model: bool = True
    #: From so many sessions at most, each with one call more.
    drafts: Annotated[int, Field(ge=0, le=30)] = 5


class Plan(Estimate):
    #: Its name, or its id where another has that name too.
    project: str
    #: How many have been distilled there so far.
    memories: int
    #: The sessions that skills are drafted from.
    drafted_from: list[str]


class ColdStart:
    def __init__(
        self,
        backfilling: Backfilling,
        distilling: DistillService,
        history: HistoryService,
        drafts: DraftService,
        projects: ProjectService,
    ) -> None:
        self._backfilling = backfilling
        self._distilling = distilling
        self._history = history
        self._drafts = drafts
        self._projects = projects

    def estimate(self, scope: Scope, lesson: Lesson) -> Plan:
        estimate = self._backfilling.estimate(scope, Backfill(**dict(lesson)))
        return self._plan(scope, lesson, estimate, self._longest(scope, lesson))

    def start(self, scope: Scope, lesson: Lesson) -> Plan:
        estimate = self._backfilling.start(scope, Backfill(**dict(lesson)))
        for session in (sessions := self._longest(scope, lesson)):
            self._drafts.extract(scope, session)
        return self._plan(scope, lesson, estimate, sessions)

    def _plan(self, scope: Scope, lesson: Lesson, estimate: Estimate, sessions: list[str]) -> Plan:
        project = self._projects.find(scope, lesson.project)
        return Plan(
            **dict(estimate),
            project=self._projects.handle(scope, project) if project else lesson.project,
            memories=self._distilling.counts(scope, project).distilled if project else 0,
            drafted_from=sessions,
        )

    def _longest(self, scope: Scope, lesson: Lesson) -> list[str]:
        """Of the latest thousand. One that has been read for this is not read again."""
        if not (lesson.use_model and self._drafts.can_extract(scope)):
            return []
        listed = self._history.page(scope, ListRequest(project=lesson.project, limit=1000)).sessions
        sessions = (session for session in listed if session.message_count >= _LEAST_MESSAGES)
        longest = sorted(sessions, key=lambda session: session.message_count, reverse=True)[: lesson.drafts]
        return [s.id for s in longest if self._drafts.extraction(scope, s.id).status in ("none", "failed")]
