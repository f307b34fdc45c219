"""What a user can see of distillation, and ask of it."""

from itertools import islice

from agent_recall.features.distill.agenda import Agenda, work_of
from agent_recall.features.distill.models import Counts, Failure, Progress, Settings, SettingsReply, Status
from agent_recall.features.distill.prompts import GUIDANCE
from agent_recall.features.distill.review import ReviewService
from agent_recall.features.distill.settings import SettingStore
from agent_recall.features.distill.work import LANES
from agent_recall.features.distill.worker import Worker
from agent_recall.features.memories import rows
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.models.service import ModelService
from agent_recall.features.projects.models import Project
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import Key, Table

_COUNTED, _LISTED = 1000, 20


class DistillService:
    def __init__(
        self,
        table: Table,
        agenda: Agenda,
        worker: Worker,
        settings: SettingStore,
        review: ReviewService,
        memories: MemoryService,
        models: ModelService,
    ) -> None:
        self._table = table
        self._agenda = agenda
        self._worker = worker
        self._settings = settings
        self._review = review
        self._memories = memories
        self._models = models

    def progress(self, scope: Scope) -> Progress:
        def count(prefix: str) -> int:
            """Watching a session for its end is no work that waits."""
            items = self._agenda.waiting(scope.user_id, prefix, _COUNTED)
            return sum(not (item.data["kind"] == "finished" and item.data.get("due")) for item in items)

        by_lane = {lane: count(lane) for lane in LANES}
        return Progress(
            gathering=count("OPEN"),
            waiting=min(sum(by_lane.values()), _COUNTED),
            failed=count("FAILED"),
            hold=self._worker.hold(scope.user_id) if by_lane["model"] else None,
        )

    def status(self, scope: Scope) -> Status:
        counts = self._memories.stats(scope).by_origin
        asks = self._settings.get(scope.user_id).use_model and self._models.is_configured(scope)
        failed = map(work_of, self._agenda.waiting(scope.user_id, "FAILED", _LISTED))
        return Status(
            **dict(self.progress(scope)),
            model=self._models.default(scope).model if asks else None,
            captured=counts.get("hook", 0),
            distilled=counts.get("distilled", 0),
            to_review=len(self._review.cases(scope)),
            failures=[Failure.model_validate(dict(work)) for work in failed],
            spending=self._models.spending(scope),
        )

    def counts(self, scope: Scope, project: Project) -> Counts:
        owner = scope.user_id
        counters = self._table.get_many(Key(f"STATS#{owner}", f"DISTILLED#{name}") for name in project.ids)
        lists = (rows.list_partition(owner, "observation", name) for name in project.ids)
        return Counts(
            project_id=project.id,
            project=project.name,
            folder=project.folder,
            captured=sum(self._table.count(partition, index="gsi2") for partition in lists),
            distilled=sum(counter.count for counter in counters.values()),
        )

    def run_now(self, scope: Scope) -> Progress:
        """Do not wait for sessions to end."""
        scope.require("write")
        self._agenda.close(scope.user_id, everything=True)
        return self.progress(scope)

    def retry(self, scope: Scope) -> Progress:
        """Give what has failed new attempts, and try a provider that was away at once."""
        scope.require("all")
        while items := list(islice(self._agenda.waiting(scope.user_id, "FAILED"), 100)):
            fresh = {"attempts": 0, "due": "", "problem": None}
            self._agenda.add(scope.user_id, [work_of(item).model_copy(update=fresh) for item in items])
            self._table.batch(delete=[item.key for item in items])
        self._worker.resume(scope)
        return self.progress(scope)

    def settings(self, scope: Scope) -> SettingsReply:
        scope.require("all")
        defaults = {str(purpose): text for purpose, text in GUIDANCE.items()}
        defaults |= self._settings.team_prompts(scope.user_id)
        return SettingsReply(**dict(self._settings.get(scope.user_id)), default_prompts=defaults)

    def configure(self, scope: Scope, change: Settings) -> SettingsReply:
        self._settings.change(scope, change)
        self._worker.resume(scope)
        return self.settings(scope)
