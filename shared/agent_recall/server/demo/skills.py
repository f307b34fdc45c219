"""The sample's skills, and a draft."""

from collections.abc import Mapping
from typing import Any

from agent_recall.features.distill.conversation import Conversations
from agent_recall.features.drafting.drafter import work_for
from agent_recall.features.drafting.models import Draft
from agent_recall.features.drafting.store import DraftStore
from agent_recall.features.faces.services import Services
from agent_recall.features.skills.editing import SkillEditor
from agent_recall.features.skills.models import Provenance
from agent_recall.kernel import skill_folder
from agent_recall.kernel.ids import new_id
from agent_recall.kernel.scope import Scope
from agent_recall.server.wiring import Ports


def seed_skills(services: Services, scope: Scope, sample: Mapping[str, Any]) -> None:
    for versions in sample["library"]:
        for base, markdown in enumerate(versions):
            services[SkillEditor].write(scope, markdown, None, Provenance(source="console"), base)
    told = sample["draft"]
    turns = services[Conversations].whole(scope.user_id, work_for(told["client"], told["session"]))
    about = skill_folder.describe(told["markdown"], None)
    draft = Draft(
        id=new_id(),
        name=about.name,
        description=about.description,
        markdown=told["markdown"],
        evidence=[turn.source(turn.text.partition("\n")[0]) for turn in turns if turn.said_by != "tool"],
        session_id=told["session"],
        client=told["client"],
        transcript=None,
        project_id=turns[0].project_id,
        base=0,
        created_at=turns[-1].at,
    )
    DraftStore(services[Ports].table).commit(scope.user_id, [draft])
