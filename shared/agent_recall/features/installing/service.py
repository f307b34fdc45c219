"""Takes the skill that a device was asked to add."""

from dataclasses import replace

from agent_recall.features.runners.models import Renewal
from agent_recall.features.runners.service import RunnerService
from agent_recall.features.skills.editing import SkillEditor
from agent_recall.features.skills.models import AddedSkill, Folder
from agent_recall.kernel.errors import Forbidden
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.wire import SKILLS_KIND


class Deliveries:
    def __init__(self, runners: RunnerService, editor: SkillEditor) -> None:
        self._runners = runners
        self._editor = editor

    def take(self, scope: Scope, job_id: str, attempt: int, folder: Folder, base: int | None) -> AddedSkill:
        """A runner's token may not add skills. The job, which takes `all` to start, lends it the right."""
        # Only the runner of the job's device can renew it, and only while it holds the lease.
        job = self._runners.renew(scope, job_id, Renewal(attempt=attempt))
        if job.kind != SKILLS_KIND or job.arguments.get("action") != "add":
            raise Forbidden("This job does not ask for a skill. Add one with: agent-recall skills add FOLDER")
        return self._editor.add(replace(scope, rights="all"), folder, base=base)
