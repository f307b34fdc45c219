from typing import Annotated

from fastapi import APIRouter, Request, Response

from agent_recall.features.accounts.models import (
    ClientDraft,
    ClientList,
    Credentials,
    IssuedToken,
    OneClient,
    OneToken,
    OneUser,
    ProfileChange,
    RegisteredClient,
    Registration,
    SignInLink,
    TokenDraft,
    TokenList,
)
from agent_recall.features.accounts.service import SIGN_IN_SECONDS, AccountService
from agent_recall.features.accounts.tokens import TokenService
from agent_recall.features.faces.http import COOKIE, CallerScope, TokenScope, provide

router = APIRouter(tags=["accounts"])
Accounts = Annotated[AccountService, provide(AccountService)]
Tokens = Annotated[TokenService, provide(TokenService)]


def set_cookie(request: Request, response: Response, secret: str) -> None:
    secure = request.state.is_secure
    response.set_cookie(COOKIE, secret, max_age=SIGN_IN_SECONDS, httponly=True, samesite="lax", secure=secure)


@router.post("/api/auth/register", status_code=201)
def register(registration: Registration, accounts: Accounts, request: Request, response: Response) -> OneUser:
    """Create an account and sign in, if the server allows sign-up."""
    user = accounts.register(registration)
    set_cookie(request, response, accounts.sign_in(user.id))
    return OneUser(user=user)


@router.post("/api/auth/login")
def log_in(credentials: Credentials, accounts: Accounts, request: Request, response: Response) -> OneUser:
    user = accounts.check_password(credentials)
    set_cookie(request, response, accounts.sign_in(user.id))
    return OneUser(user=user)


@router.post("/api/auth/logout", status_code=204)
def log_out(accounts: Accounts, request: Request, response: Response) -> None:
    accounts.sign_out(request.cookies.get(COOKIE, ""))
    response.delete_cookie(COOKIE)


@router.post("/api/auth/revoke", status_code=204)
def revoke_own_token(scope: TokenScope, tokens: Tokens) -> None:
    """Revoke the token that this request carries, whatever its rights."""
    tokens.give_up(scope)


@router.get("/api/auth/me")
def me(scope: CallerScope, accounts: Accounts) -> OneUser:
    return OneUser(user=accounts.user(scope))


@router.patch("/api/auth/me")
def change_profile(
    change: ProfileChange, scope: CallerScope, accounts: Accounts, request: Request, response: Response
) -> OneUser:
    """Change the email address, name or password. A new password signs out all other browsers."""
    user = accounts.change_profile(scope, change)
    if change.password and scope.token_id is None:
        set_cookie(request, response, accounts.sign_in(user.id))
    return OneUser(user=user)


@router.post("/api/auth/link", status_code=201)
def make_link(scope: CallerScope, accounts: Accounts, request: Request) -> SignInLink:
    """A link that signs a browser in, once."""
    return SignInLink(url=f"{request.state.base_url}/login/link?code={accounts.link_code(scope)}")


@router.post("/api/tokens", status_code=201)
def create_token(draft: TokenDraft, scope: CallerScope, tokens: Tokens) -> IssuedToken:
    """The secret is shown here, and never again."""
    return tokens.issue(scope, draft)


@router.get("/api/tokens")
def list_tokens(scope: CallerScope, tokens: Tokens) -> TokenList:
    return TokenList(tokens=tokens.list(scope))


@router.post("/api/tokens/{token_id}/revoke")
def revoke_token(token_id: str, scope: CallerScope, tokens: Tokens) -> OneToken:
    return OneToken(token=tokens.revoke(scope, token_id))


@router.post("/api/mcp/clients", status_code=201)
def register_client(
    draft: ClientDraft, scope: CallerScope, tokens: Tokens, request: Request
) -> RegisteredClient:
    """A token that reaches memory only, with an MCP configuration for each transport."""
    return tokens.register_client(scope, draft, request.state.base_url)


@router.get("/api/mcp/clients")
def list_clients(scope: CallerScope, tokens: Tokens) -> ClientList:
    return ClientList(clients=tokens.list(scope, "CLIENT"))


@router.post("/api/mcp/clients/{client_id}/revoke")
def revoke_client(client_id: str, scope: CallerScope, tokens: Tokens) -> OneClient:
    return OneClient(client=tokens.revoke(scope, client_id, "CLIENT"))
