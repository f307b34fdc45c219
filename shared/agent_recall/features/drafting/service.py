"""Asking for drafts, and reviewing them. A draft reaches no agent until a person has approved it."""

from contextlib import suppress

from agent_recall.features.access.rosters import Rosters
from agent_recall.features.distill.agenda import Agenda, work_of
from agent_recall.features.distill.settings import SettingStore
from agent_recall.features.distill.work import Work
from agent_recall.features.distill.worker import Worker
from agent_recall.features.drafting.drafter import read_key, work_for
from agent_recall.features.drafting.models import Approval, Draft, Extraction, OneDraft, ShownDraft
from agent_recall.features.drafting.store import DraftStore
from agent_recall.features.history.service import HistoryService
from agent_recall.features.memories.sessions import SessionService
from agent_recall.features.models.service import ModelService
from agent_recall.features.skills.editing import SkillEditor
from agent_recall.features.skills.models import AddedSkill, Provenance
from agent_recall.features.skills.service import SkillService
from agent_recall.features.skills.store import SkillStore
from agent_recall.kernel.differences import unified
from agent_recall.kernel.errors import Conflict, NotFound
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.transcripts import client_of
from agent_recall.ports.table import Key, Table


class DraftService:
    def __init__(
        self,
        table: Table,
        drafts: DraftStore,
        library: tuple[SkillStore, SkillService, SkillEditor],
        sessions: tuple[HistoryService, SessionService],
        distilling: tuple[Agenda, Worker, SettingStore],
        models: ModelService,
        rosters: Rosters,
    ) -> None:
        self._table = table
        self._drafts = drafts
        self._store, self._skills, self._editor = library
        self._history, self._captured = sessions
        self._agenda, self._worker, self._settings = distilling
        self._models = models
        self._rosters = rosters

    def all(self, scope: Scope) -> list[ShownDraft]:
        """Newest first, with those from the sessions of the caller's agents."""
        found = (self._shown(scope, o, draft) for o in self._owners(scope) for draft in self._drafts.all(o))
        return sorted(found, key=lambda draft: draft.created_at, reverse=True)

    def get(self, scope: Scope, draft_id: str) -> OneDraft:
        draft = self._shown(scope, *self._find(scope, draft_id))
        if (seen := self._store.by_name(scope.user_id, draft.name)) is None:
            return OneDraft(draft=draft, replaces=None, diff=None)
        now = self._skills.read(scope, seen.data["id"])
        diff = unified(
            now.markdown.encode(), draft.markdown.encode(), (f"version {now.skill.version}", "draft")
        )
        return OneDraft(draft=draft, replaces=now.skill, diff=diff)

    def approve(self, scope: Scope, draft_id: str, approval: Approval) -> AddedSkill:
        """A new skill is private. A new version has its skill's readers. The evidence is not kept."""
        owner, draft = self._find(scope, draft_id)
        whence = Provenance(source="session", origin=draft.transcript or draft.session_id)
        base = draft.base if approval.base is None else approval.base
        added = self._editor.write(
            scope,
            draft.markdown if approval.markdown is None else approval.markdown,
            draft.name,
            whence,
            base,
        )
        self._drafts.commit(owner, [], [draft])
        return added

    def reject(self, scope: Scope, draft_id: str) -> None:
        owner, draft = self._find(scope, draft_id)
        self._drafts.commit(owner, [], [draft])

    def can_extract(self, scope: Scope) -> bool:
        return self._settings.get(scope.user_id).use_model and self._models.is_configured(scope)

    def extract(self, scope: Scope, session: str) -> Extraction:
        """Of a session of any size. The model is asked in the background."""
        work = self._work(scope, session)
        self._models.default(scope)
        if not self._settings.get(scope.user_id).use_model:
            raise Conflict(
                "No conversation is sent to your model. Allow it: agent-recall distill settings --model"
            )
        self._table.batch(delete=[self._keys(scope, work)[1]])
        self._agenda.add(scope.user_id, [work])
        return self.extraction(scope, session)

    def extraction(self, scope: Scope, session: str) -> Extraction:
        work, owner = self._work(scope, session), scope.user_id
        waiting, failed, read = map(self._table.get, (*self._keys(scope, work), read_key(owner, work)))
        drafts = [draft for draft in self._drafts.all(owner) if draft.session_id == work.session_id]
        hold = self._worker.hold(owner) if waiting else None
        return Extraction(
            session=work.transcript or session,
            status="waiting" if waiting else "failed" if failed else "done" if read else "none",
            problem=hold.message if hold else work_of(item).problem if (item := waiting or failed) else None,
            drafts=[self._shown(scope, owner, draft) for draft in drafts],
        )

    def _keys(self, scope: Scope, work: Work) -> tuple[Key, Key]:
        """Where it waits, and where it is once it has failed."""
        key = self._agenda.item(scope.user_id, work).key
        return key, Key(key.pk, f"FAILED#{key.sk}")

    def _work(self, scope: Scope, session: str) -> Work:
        """A transcript has more than the hooks saw."""
        scope.require("all")
        with suppress(NotFound):
            header = self._history.header(scope, session)
            return work_for(client_of(header.source), header.native_id, header.id)
        for memory in self._captured.members(scope, session):
            if memory.origin == "hook":
                return work_for(memory.client, session)
        raise NotFound("You have no session with this id. See them with: agent-recall history list")

    def _owners(self, scope: Scope) -> list[str]:
        scope.require("all")
        agents = self._rosters.reader(scope.user_id).agents()
        return [scope.user_id, *(agent.id for agent in agents if agent.owner_id == scope.user_id)]

    def _find(self, scope: Scope, draft_id: str) -> tuple[str, Draft]:
        if (found := self._drafts.find(self._owners(scope), draft_id.strip().lower()[:100] or "-")) is None:
            raise NotFound("You have no draft with this id. See them with: agent-recall skills drafts")
        return found

    def _shown(self, scope: Scope, owner: str, draft: Draft) -> ShownDraft:
        if owner == scope.user_id:
            return ShownDraft(**dict(draft))
        # The caller's routes for turns and transcripts do not reach an agent's.
        evidence = [s.model_copy(update={"observation_id": None, "position": None}) for s in draft.evidence]
        return ShownDraft(
            **dict(draft) | {"evidence": evidence}, agent=self._rosters.authors([owner]).get(owner)
        )
