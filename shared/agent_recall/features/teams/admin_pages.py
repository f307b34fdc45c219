"""A System Admin's pages, and the public one to which their links lead."""

from fastapi import APIRouter, Response

from agent_recall.features.accounts.pages import signed_in
from agent_recall.features.accounts.service import AccountService
from agent_recall.features.faces.page import AnyPage, Page, SignedIn
from agent_recall.features.faces.words import msg
from agent_recall.features.teams.log_lines import page_of_log
from agent_recall.features.teams.models import InvitationDraft, Joining, PasswordReset, UserChange
from agent_recall.features.teams.people import PeopleService
from agent_recall.features.teams.service import TeamService
from agent_recall.features.teams.showing import render
from agent_recall.kernel.errors import AppError, Unauthorized

router = APIRouter()


def _users(page: Page, **links: object) -> Response:
    return render(
        page,
        "users",
        users=page[PeopleService].all(page.scope),
        invitations=page[PeopleService].invitations(page.scope),
        teams={team.id: team.name for team in page[TeamService].all(page.scope)},
        owner=page[AccountService].owner().user_id,
        **{"invited": None, "reset": None, **links},
    )


@router.get("/admin")
def users(page: SignedIn) -> Response:
    return _users(page)


@router.post("/admin/invitations")
def invite(page: SignedIn) -> Response:
    draft, base_url = page.read(InvitationDraft), page.request.state.base_url
    return _users(page, invited=page[PeopleService].invite(page.scope, draft, base_url))


@router.post("/admin/invitations/withdraw")
def uninvite(page: SignedIn) -> Response:
    page[PeopleService].uninvite(page.scope, page.get("id"))
    return page.go("/admin", msg("Withdrawn."))


@router.post("/admin/users/role")
def change_user(page: SignedIn) -> Response:
    page[PeopleService].change(page.scope, page.get("id"), page.read(UserChange))
    return page.go("/admin", msg("Saved."))


@router.post("/admin/users/reset")
def reset_password(page: SignedIn) -> Response:
    reset = PasswordReset(revoke_tokens=bool(page.get("revoke_tokens")))
    link = page[PeopleService].reset(page.scope, page.get("id"), reset, page.request.state.base_url)
    return _users(page, reset=link, user=page[AccountService].named(page.get("id")))


@router.post("/admin/users/remove")
def remove_user(page: SignedIn) -> Response:
    page[PeopleService].remove(page.scope, page.get("id"))
    return page.go("/admin", msg("Removed."))


@router.get("/admin/teams")
def teams(page: SignedIn) -> Response:
    page[AccountService].require_admin(page.scope)
    return render(page, "all_teams", teams=page[TeamService].all(page.scope))


@router.get("/admin/log")
def log(page: SignedIn) -> Response:
    return render(page, "system_log", **page_of_log(page, system=True))


def _join_form(page: Page, error: AppError | None = None) -> Response:
    if error and page.is_partial:
        raise error
    try:
        email, is_reset = page[PeopleService].addressee(page.get("code"))
    except Unauthorized as refusal:
        email, is_reset, error = None, False, refusal
    values = {"email": email, "is_reset": is_reset, "problem": str(error or "")}
    return page.render("teams/join.html", error.status if error else 200, **values)


@router.get("/join")
def join_form(page: AnyPage) -> Response:
    return _join_form(page)


@router.post("/join")
def join(page: AnyPage) -> Response:
    try:
        return signed_in(page, page[PeopleService].join(page.read(Joining)).id, "/dashboard")
    except AppError as error:
        return _join_form(page, error)
