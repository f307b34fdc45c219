"""Learns from a project's imported sessions: memories from all, and drafts of skills from the longest."""

from typing import Annotated

from pydantic import Field

from agent_recall.features.distill.backfill import Backfilling
from agent_recall.features.distill.models import Backfill, Estimate
from agent_recall.features.drafting.service import DraftService
from agent_recall.features.history.models import ListRequest
from agent_recall.features.history.service import HistoryService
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
    #: The sessions that skills are drafted from.
    drafted_from: list[str]


class ColdStart:
    def __init__(self, backfilling: Backfilling, history: HistoryService, drafts: DraftService) -> None:
        self._backfilling = backfilling
        self._history = history
        self._drafts = drafts

    def estimate(self, scope: Scope, lesson: Lesson) -> Plan:
        estimate = self._backfilling.estimate(scope, Backfill(**dict(lesson)))
        return Plan(**dict(estimate), drafted_from=self._longest(scope, lesson))

    def start(self, scope: Scope, lesson: Lesson) -> Plan:
        estimate = self._backfilling.start(scope, Backfill(**dict(lesson)))
        for session in (sessions := self._longest(scope, lesson)):
            self._drafts.extract(scope, session)
        return Plan(**dict(estimate), drafted_from=sessions)

    def _longest(self, scope: Scope, lesson: Lesson) -> list[str]:
        """Of the latest thousand. One that has been read for this is not read again."""
        if not (lesson.use_model and self._drafts.can_extract(scope)):
            return []
        listed = self._history.page(scope, ListRequest(project=lesson.project, limit=1000)).sessions
        sessions = (session for session in listed if session.message_count >= _LEAST_MESSAGES)
        longest = sorted(sessions, key=lambda session: session.message_count, reverse=True)[: lesson.drafts]
        return [s.id for s in longest if self._drafts.extraction(scope, s.id).status in ("none", "failed")]
