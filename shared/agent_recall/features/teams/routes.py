from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from agent_recall.features.access.models import Prompts
from agent_recall.features.accounts.models import OneUser, Registration
from agent_recall.features.accounts.routes import Accounts, set_cookie
from agent_recall.features.distill.models import Ruling
from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.memories.models import MemoryList, Paging
from agent_recall.features.teams import models
from agent_recall.features.teams.agents import AgentService
from agent_recall.features.teams.assets import AssetService
from agent_recall.features.teams.people import PeopleService
from agent_recall.features.teams.service import TeamService
from agent_recall.features.teams.shares import ShareService

router = APIRouter(tags=["teams"])
Teams = Annotated[TeamService, provide(TeamService)]
Agents = Annotated[AgentService, provide(AgentService)]
Assets = Annotated[AssetService, provide(AssetService)]
Shares = Annotated[ShareService, provide(ShareService)]
People = Annotated[PeopleService, provide(PeopleService)]
Page = Annotated[Paging, Query()]
_AGENT = "/api/teams/{team}/agents/{agent}"


@router.post("/api/teams", status_code=201)
def create_team(draft: models.TeamDraft, scope: CallerScope, teams: Teams) -> models.OneTeam:
    """For a System Admin, who becomes its first Team Admin."""
    return models.OneTeam(team=teams.create(scope, draft))


@router.get("/api/teams")
def list_teams(scope: CallerScope, teams: Teams) -> models.TeamList:
    return models.TeamList(teams=teams.all(scope))


@router.get("/api/teams/{team}")
def get_team(team: str, scope: CallerScope, teams: Teams) -> models.TeamDetail:
    """A team and an agent are named by id or by name, and a user by id or by email address."""
    return teams.detail(scope, team)


@router.patch("/api/teams/{team}")
def rename_team(team: str, draft: models.TeamDraft, scope: CallerScope, teams: Teams) -> models.OneTeam:
    return models.OneTeam(team=teams.rename(scope, team, draft))


@router.delete("/api/teams/{team}", status_code=204)
def remove_team(team: str, scope: CallerScope, teams: Teams) -> None:
    teams.remove(scope, team)


@router.get("/api/teams/{team}/members")
def list_members(team: str, scope: CallerScope, teams: Teams) -> models.MemberList:
    return models.MemberList(members=teams.detail(scope, team).members)


@router.post("/api/teams/{team}/members", status_code=201)
def add_member(team: str, draft: models.MemberDraft, scope: CallerScope, teams: Teams) -> models.OneMember:
    return models.OneMember(member=teams.add_member(scope, team, draft))


@router.patch("/api/teams/{team}/members/{user}")
def change_role(
    team: str, user: str, change: models.RoleChange, scope: CallerScope, teams: Teams
) -> models.OneMember:
    return models.OneMember(member=teams.set_role(scope, team, user, change.role))


@router.delete("/api/teams/{team}/members/{user}", status_code=204)
def remove_member(team: str, user: str, scope: CallerScope, teams: Teams) -> None:
    """`me` leaves the team."""
    teams.remove_member(scope, team, user)


@router.get("/api/teams/{team}/prompts")
def get_prompts(team: str, scope: CallerScope, teams: Teams) -> Prompts:
    return teams.prompts(scope, team)


@router.patch("/api/teams/{team}/prompts")
def change_prompts(team: str, change: models.PromptChange, scope: CallerScope, teams: Teams) -> Prompts:
    return teams.change_prompts(scope, team, change)


@router.get("/api/teams/{team}/agents")
def list_agents(team: str, scope: CallerScope, teams: Teams) -> models.AgentList:
    return models.AgentList(agents=teams.detail(scope, team).agents)


@router.post("/api/teams/{team}/agents", status_code=201)
def create_agent(
    team: str, draft: models.AgentDraft, scope: CallerScope, agents: Agents
) -> models.IssuedAgent:
    return agents.create(scope, team, draft)


@router.post(f"{_AGENT}/token", status_code=201)
def replace_token(team: str, agent: str, scope: CallerScope, agents: Agents) -> models.IssuedAgent:
    return agents.new_token(scope, team, agent)


@router.delete(_AGENT, status_code=204)
def remove_agent(team: str, agent: str, scope: CallerScope, agents: Agents) -> None:
    """Its chat memory is erased."""
    agents.remove(scope, team, agent)


@router.get(f"{_AGENT}/memories")
def read_chat_memory(team: str, agent: str, paging: Page, scope: CallerScope, agents: Agents) -> MemoryList:
    return MemoryList(memories=agents.chat(scope, team, agent, paging))


@router.get(f"{_AGENT}/inbox")
def read_agent_inbox(team: str, agent: str, scope: CallerScope, agents: Agents) -> MemoryList:
    """For its owner: what came from tools and waits for approval."""
    return MemoryList(memories=agents.waiting(scope, team, agent))


@router.post(f"{_AGENT}/memories/{{memory_id}}/review", status_code=204)
def review_for_agent(
    team: str, agent: str, memory_id: str, ruling: Ruling, scope: CallerScope, agents: Agents
) -> None:
    agents.review(scope, team, agent, memory_id, ruling)


@router.delete(f"{_AGENT}/memories/{{memory_id}}", status_code=204)
def forget_for_agent(team: str, agent: str, memory_id: str, scope: CallerScope, agents: Agents) -> None:
    agents.forget(scope, team, agent, memory_id)


@router.get("/api/assets")
def list_assets(
    query: Annotated[models.AssetQuery, Query()], scope: CallerScope, assets: Assets
) -> models.AssetList:
    """What is shared with the caller and by them. `agentId` asks what of that an agent can see."""
    return assets.page(scope, query)


@router.get("/api/assets/{asset_id}")
def get_asset(asset_id: str, scope: CallerScope, assets: Assets) -> models.OneAsset:
    return models.OneAsset(asset=assets.get(scope, asset_id))


@router.put("/api/assets/{asset_id}/access")
def set_access(
    asset_id: str, change: models.AccessChange, scope: CallerScope, assets: Assets
) -> models.OneAsset:
    """The id of any version of a memory names its asset, and an agent's id its chat memory."""
    return models.OneAsset(asset=assets.set_access(scope, asset_id, change))


@router.post("/api/memories/{memory_id}/share")
def share_memory(
    memory_id: str, recipient: models.Recipient, scope: CallerScope, shares: Shares
) -> models.Offered:
    return shares.offer(scope, memory_id, recipient.email)


@router.get("/api/memories/shared-feed")
def shared_feed(paging: Page, scope: CallerScope, shares: Shares) -> MemoryList:
    return MemoryList(memories=shares.feed(scope, paging))


@router.get("/api/shares/incoming")
def incoming_shares(
    query: Annotated[models.InviteQuery, Query()], scope: CallerScope, shares: Shares
) -> models.Invites:
    return models.Invites(invites=shares.incoming(scope, query, "accepted" if query.accepted else "pending"))


@router.get("/api/shares/outgoing")
def outgoing_shares(paging: Page, scope: CallerScope, shares: Shares) -> models.ShareList:
    return models.ShareList(shares=shares.outgoing(scope, paging))


@router.post("/api/shares/{share_id}/accept")
def accept_share(share_id: str, scope: CallerScope, shares: Shares) -> models.Answered:
    return shares.accept(scope, share_id)


@router.post("/api/shares/{share_id}/reject")
def reject_share(share_id: str, scope: CallerScope, shares: Shares) -> models.Answered:
    return shares.reject(scope, share_id)


@router.post("/api/shares/{share_id}/withdraw")
def withdraw_share(share_id: str, scope: CallerScope, shares: Shares) -> models.Answered:
    return shares.withdraw(scope, share_id)


@router.get("/api/audit")
def read_audit(
    query: Annotated[models.AuditQuery, Query()], scope: CallerScope, teams: Teams
) -> models.Audit:
    """Who read, changed and shared what, newest first. It holds no content."""
    return teams.audit(scope, query)


@router.get("/api/admin/users")
def list_users(scope: CallerScope, people: People) -> models.UserList:
    return models.UserList(users=people.all(scope))


@router.post("/api/admin/users", status_code=201)
def add_user(registration: Registration, scope: CallerScope, people: People) -> OneUser:
    return OneUser(user=people.add(scope, registration))


@router.patch("/api/admin/users/{user}")
def change_user(user: str, change: models.UserChange, scope: CallerScope, people: People) -> OneUser:
    return OneUser(user=people.change(scope, user, change))


@router.post("/api/admin/users/{user}/password")
def reset_password(
    user: str, reset: models.PasswordReset, scope: CallerScope, people: People, request: Request
) -> models.ResetLink:
    """The old password stops working, and every browser is signed out."""
    return people.reset(scope, user, reset, request.state.base_url)


@router.delete("/api/admin/users/{user}", status_code=204)
def remove_user(user: str, scope: CallerScope, people: People) -> None:
    """With their agents. All that they have stored is erased."""
    people.remove(scope, user)


@router.get("/api/admin/invitations")
def list_invitations(scope: CallerScope, people: People) -> models.InvitationList:
    return models.InvitationList(invitations=people.invitations(scope))


@router.post("/api/admin/invitations", status_code=201)
def invite(
    draft: models.InvitationDraft, scope: CallerScope, people: People, request: Request
) -> models.IssuedInvitation:
    return people.invite(scope, draft, request.state.base_url)


@router.delete("/api/admin/invitations/{invitation}", status_code=204)
def withdraw_invitation(invitation: str, scope: CallerScope, people: People) -> None:
    people.uninvite(scope, invitation)


@router.post("/api/auth/join")
def join(
    joining: models.Joining, people: People, accounts: Accounts, request: Request, response: Response
) -> OneUser:
    """Choose a password with the code of an invitation or a reset, and sign in."""
    user = people.join(joining)
    set_cookie(request, response, accounts.sign_in(user.id))
    return OneUser(user=user)
