"""Signing in, the account, and what connects programs: tokens and MCP clients."""

import re

from fastapi import APIRouter, Response

from agent_recall.features.accounts.models import (
    ClientDraft,
    Credentials,
    ProfileChange,
    Registration,
    TokenDraft,
)
from agent_recall.features.accounts.routes import log_out, set_cookie
from agent_recall.features.accounts.service import AccountService
from agent_recall.features.accounts.tokens import TokenService
from agent_recall.features.faces.page import AnyPage, Page, SignedIn
from agent_recall.features.faces.parts import Link, Section
from agent_recall.features.faces.words import msg
from agent_recall.kernel.errors import AppError, Invalid

router = APIRouter()
#: A path of ours. A browser takes two slashes, or a slash and a backslash, for another site.
_OUR_PATH = re.compile(r"/(?![/\\])[!-~]{0,4000}")


def _next(page: Page) -> str:
    return page.get("next") if _OUR_PATH.fullmatch(page.get("next")) else "/dashboard"


def _form(page: Page, template: str, error: AppError | None = None) -> Response:
    if error and page.is_partial:
        raise error
    values = {
        "next": _next(page),
        "may_register": page[AccountService].open_signup,
        "problem": str(error or ""),
    }
    return page.render(template, error.status if error else 200, **values)


def signed_in(page: Page, user_id: str, to: str, message: str = "") -> Response:
    response = page.go(to, message)
    set_cookie(page.request, response, page[AccountService].sign_in(user_id))
    return response


@router.get("/login")
def sign_in_form(page: AnyPage) -> Response:
    return _form(page, "accounts/login.html")


@router.post("/login")
def sign_in(page: AnyPage) -> Response:
    try:
        return signed_in(page, page[AccountService].check_password(page.read(Credentials)).id, _next(page))
    except Invalid:
        return _form(page, "accounts/login.html", Invalid(msg("Enter your email address and password.")))
    except AppError as error:
        return _form(page, "accounts/login.html", error)


@router.get("/login/link")
def follow_link(page: AnyPage) -> Response:
    try:
        return signed_in(page, page[AccountService].use_link(page.get("code")), _next(page))
    except AppError as error:
        return _form(page, "accounts/login.html", error)


@router.get("/register")
def registration_form(page: AnyPage) -> Response:
    return _form(page, "accounts/register.html")


@router.post("/register")
def register(page: AnyPage) -> Response:
    try:
        return signed_in(page, page[AccountService].register(page.read(Registration)).id, _next(page))
    except AppError as error:
        return _form(page, "accounts/register.html", error)


@router.post("/logout")
def sign_out(page: AnyPage) -> Response:
    response = page.go("/login")
    log_out(page[AccountService], page.request, response)
    return response


@router.get("/settings/account")
def account(page: SignedIn) -> Response:
    return page.render("accounts/account.html")


@router.post("/settings/account")
def change_account(page: SignedIn) -> Response:
    change = page.read(ProfileChange)
    user = page[AccountService].change_profile(page.scope, change)
    if change.password:
        return signed_in(page, user.id, "/settings/account", msg("Saved. Other browsers are signed out."))
    return page.done("/settings/account", msg("Saved."))


def _connect(page: Page, **new: object) -> Response:
    tokens, clients = (page[TokenService].list(page.scope, kind) for kind in ("TOKEN", "CLIENT"))
    values = {"issued": None, "registered": None, **new}
    return page.render("accounts/connect.html", tokens=tokens, clients=clients, **values)


@router.get("/connect")
def connect(page: SignedIn) -> Response:
    return _connect(page)


@router.post("/connect/tokens")
def create_token(page: SignedIn) -> Response:
    return _connect(page, issued=page[TokenService].issue(page.scope, page.read(TokenDraft)))


@router.post("/connect/clients")
def register_client(page: SignedIn) -> Response:
    client = page[TokenService].register_client(
        page.scope, page.read(ClientDraft), page.request.state.base_url
    )
    return _connect(page, registered=client)


@router.post("/connect/revoke")
def revoke(page: SignedIn) -> Response:
    page[TokenService].revoke(
        page.scope, page.get("id"), "CLIENT" if page.get("kind") == "client" else "TOKEN"
    )
    return page.done("/connect", msg("Revoked."))


_ICON = "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3"
section = Section(
    __package__,
    router,
    menu=[Link("/connect", msg("Connect"), _ICON, "c")],
    settings=[Link("/settings/account", msg("Account"))],
)
