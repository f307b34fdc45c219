"""The caller's teams, and one team's members, assets, prompts, log and name."""

from fastapi import APIRouter, Response

from agent_recall.features.distill.prompts import GUIDANCE
from agent_recall.features.faces.page import SignedIn
from agent_recall.features.faces.words import msg
from agent_recall.features.teams.log_lines import page_of_log
from agent_recall.features.teams.models import MemberDraft, PromptChange, RoleChange, TeamDraft
from agent_recall.features.teams.service import TeamService
from agent_recall.features.teams.showing import page_of_assets, render, render_team, team_of

router = APIRouter()


@router.get("/teams")
def hub(page: SignedIn) -> Response:
    return render(page, "hub", teams=[team for team in page[TeamService].all(page.scope) if team.role])


@router.post("/teams")
def create(page: SignedIn) -> Response:
    return page.go(f"/teams/{page[TeamService].create(page.scope, page.read(TeamDraft)).id}")


@router.get("/teams/{team_id}")
def members(team_id: str, page: SignedIn) -> Response:
    return render_team(page, "members", team_of(page, team_id))


@router.post("/teams/{team_id}/members")
def add_member(team_id: str, page: SignedIn) -> Response:
    page[TeamService].add_member(page.scope, team_id, page.read(MemberDraft))
    return page.done(f"/teams/{team_id}", msg("Saved."))


@router.post("/teams/{team_id}/members/role")
def change_role(team_id: str, page: SignedIn) -> Response:
    page[TeamService].set_role(page.scope, team_id, page.get("id"), page.read(RoleChange).role)
    return page.done(f"/teams/{team_id}", msg("Saved."))


@router.post("/teams/{team_id}/members/remove")
def remove_member(team_id: str, page: SignedIn) -> Response:
    page[TeamService].remove_member(page.scope, team_id, page.get("id"))
    if page.get("id") == page.scope.user_id:
        return page.go("/teams", msg("You have left the team."))
    return page.done(f"/teams/{team_id}", msg("Removed."))


@router.get("/teams/{team_id}/assets")
def assets(team_id: str, page: SignedIn) -> Response:
    detail = team_of(page, team_id)
    return render_team(page, "assets", detail, **page_of_assets(page, detail.team.id))


@router.get("/teams/{team_id}/prompts")
def prompts(team_id: str, page: SignedIn) -> Response:
    chosen = page[TeamService].prompts(page.scope, team_id)
    return render_team(page, "prompts", team_of(page, team_id), prompts=chosen, defaults=GUIDANCE)


@router.post("/teams/{team_id}/prompts")
def change_prompts(team_id: str, page: SignedIn) -> Response:
    change = page.read(PromptChange, keep=PromptChange.model_fields)
    page[TeamService].change_prompts(page.scope, team_id, change)
    return page.done(f"/teams/{team_id}/prompts", msg("Saved."))


@router.get("/teams/{team_id}/log")
def log(team_id: str, page: SignedIn) -> Response:
    detail = team_of(page, team_id)
    return render_team(page, "team_log", detail, **page_of_log(page, team_id=detail.team.id))


@router.get("/teams/{team_id}/settings")
def settings(team_id: str, page: SignedIn) -> Response:
    return render_team(page, "settings", team_of(page, page[TeamService].managed(page.scope, team_id).id))


@router.post("/teams/{team_id}/settings")
def rename(team_id: str, page: SignedIn) -> Response:
    team = page[TeamService].rename(page.scope, team_id, page.read(TeamDraft))
    return page.go(f"/teams/{team.id}/settings", msg("Saved."))


@router.post("/teams/{team_id}/delete")
def remove(team_id: str, page: SignedIn) -> Response:
    page[TeamService].remove(page.scope, team_id)
    return page.go("/teams", msg("The team is deleted."))
