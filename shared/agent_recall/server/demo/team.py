"""The sample's team: two invented teammates, two agents, and what they share."""

import secrets
from collections.abc import Mapping
from typing import Any

from agent_recall.features.accounts.models import Registration
from agent_recall.features.accounts.service import AccountService
from agent_recall.features.faces.services import Services
from agent_recall.features.indexing.service import Indexer
from agent_recall.features.memories.models import MemoryDraft
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.teams.agents import AgentService
from agent_recall.features.teams.assets import AssetService
from agent_recall.features.teams.models import AccessChange, AgentDraft, MemberDraft, TeamDraft
from agent_recall.features.teams.people import PeopleService
from agent_recall.features.teams.service import TeamService
from agent_recall.features.teams.shares import ShareService
from agent_recall.kernel.scope import Scope


def seed_team(services: Services, owner: Scope, sample: Mapping[str, Any], project: str) -> None:
    team = services[TeamService].create(owner, TeamDraft(name=sample["name"]))
    scopes = {"Demo": owner}
    for name in sample["members"]:
        email = f"{name.lower()}@example.com"
        registration = Registration(email=email, password=secrets.token_urlsafe(), display_name=name)
        scopes[name] = Scope(services[PeopleService].add(owner, registration).id)
        services[TeamService].add_member(owner, team.id, MemberDraft(email=email))
    for agent in sample["agents"]:
        issued = services[AgentService].create(scopes[agent["by"]], team.id, AgentDraft.model_validate(agent))
        scopes[agent["name"]] = Scope(issued.agent.id, "write", token_id="sample")
    for told in sample["memories"]:
        scope, draft = scopes[told["by"]], MemoryDraft.model_validate({"project": project, **told})
        memory = services[MemoryService].save(scope, draft).memory
        if "visibility" in told:
            services[AssetService].set_access(scope, memory.id, AccessChange.model_validate(told))
        if "offered_to" in told:
            recipient = services[AccountService].user(scopes[told["offered_to"]])
            services[ShareService].offer(scope, memory.id, recipient.email)
    for scope in scopes.values():
        services[Indexer].catch_up(scope)
