"""A team's agents, and what one of them can see and has learnt."""

from functools import partial

from fastapi import APIRouter, Response

from agent_recall.features.access.rosters import Rosters
from agent_recall.features.distill.models import Ruling
from agent_recall.features.distill.pages import OUTCOMES
from agent_recall.features.faces.page import Page, SignedIn
from agent_recall.features.faces.words import msg
from agent_recall.features.teams.agents import AgentService, agent_of
from agent_recall.features.teams.models import AgentDraft, IssuedAgent
from agent_recall.features.teams.service import TeamService
from agent_recall.features.teams.showing import page_of, page_of_assets, render, render_team, team_of

router = APIRouter()
_AGENTS = "/teams/{team_id}/agents"
_AGENT = _AGENTS + "/{agent_id}"
_CASES = 50


def _listing(page: Page, team_id: str, issued: IssuedAgent | None = None) -> Response:
    return render_team(page, "agents", team_of(page, team_id), issued=issued)


@router.get(_AGENTS)
def agents(team_id: str, page: SignedIn) -> Response:
    return _listing(page, team_id)


@router.post(_AGENTS)
def create(team_id: str, page: SignedIn) -> Response:
    return _listing(page, team_id, page[AgentService].create(page.scope, team_id, page.read(AgentDraft)))


@router.post(f"{_AGENT}/token")
def replace_token(team_id: str, agent_id: str, page: SignedIn) -> Response:
    return _listing(page, team_id, page[AgentService].new_token(page.scope, team_id, agent_id))


@router.post(f"{_AGENT}/remove")
def remove(team_id: str, agent_id: str, page: SignedIn) -> Response:
    page[AgentService].remove(page.scope, team_id, agent_id)
    return page.go(f"/teams/{team_id}/agents", msg("Removed."))


def _show(page: Page, template: str, team_id: str, name: str, /, **values: object) -> Response:
    team = page[TeamService].roster(page.scope, team_id)
    agent_id = agent_of(team, name).id
    agent = next(agent for agent in page[TeamService].agents(team) if agent.id == agent_id)
    rights = {
        "owns": agent.is_active and team.agents[agent_id].owner_id == page.scope.user_id,
        "reads_chat": agent_id in page[Rosters].reader(page.scope.user_id).chats,
    }
    return render(page, template, team=team, agent=agent, **rights, **values)


@router.get(_AGENT)
def sight(team_id: str, agent_id: str, page: SignedIn) -> Response:
    return _show(page, "agent_sight", team_id, agent_id, **page_of_assets(page, team_id, agent_id))


@router.get(f"{_AGENT}/chat")
def chat(team_id: str, agent_id: str, page: SignedIn) -> Response:
    found = page_of("memories", page, partial(page[AgentService].chat, page.scope, team_id, agent_id))
    return _show(page, "agent_chat", team_id, agent_id, **found)


@router.post(f"{_AGENT}/chat")
def forget(team_id: str, agent_id: str, page: SignedIn) -> Response:
    page[AgentService].forget(page.scope, team_id, agent_id, page.get("id"))
    return page.done(f"/teams/{team_id}/agents/{agent_id}/chat", msg("Forgotten."))


@router.get(f"{_AGENT}/inbox")
def inbox(team_id: str, agent_id: str, page: SignedIn) -> Response:
    waiting = page[AgentService].waiting(page.scope, team_id, agent_id)
    return _show(
        page, "agent_inbox", team_id, agent_id, memories=waiting[:_CASES], more=len(waiting[_CASES:])
    )


@router.post(f"{_AGENT}/inbox")
def review(team_id: str, agent_id: str, page: SignedIn) -> Response:
    ruling = page.read(Ruling)
    page[AgentService].review(page.scope, team_id, agent_id, page.get("id"), ruling)
    return page.done(f"/teams/{team_id}/agents/{agent_id}/inbox", OUTCOMES[ruling.action])
