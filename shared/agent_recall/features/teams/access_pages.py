"""One asset, and who may read it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from fastapi import APIRouter, Response

from agent_recall.features.faces.page import Page, SignedIn, checked
from agent_recall.features.faces.words import msg
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.teams.assets import AssetService
from agent_recall.features.teams.models import AccessChange, Asset, Recipient, Share
from agent_recall.features.teams.service import TeamService
from agent_recall.features.teams.shares import ShareService
from agent_recall.features.teams.showing import render, team_of
from agent_recall.kernel.errors import Invalid
from agent_recall.kernel.ids import digest

router = APIRouter()
#: The form's word for a memory that is in no team and is offered to single people. `private` would end that.
_OFFERS = "offers"


class _Choice(NamedTuple):
    """What the form says, without what does not apply to its visibility."""

    visibility: str
    status: str
    team_id: str | None
    users: list[str]
    roles: list[str]
    agents: list[str]

    @classmethod
    def of(cls, visibility: str, status: str, team_id: str | None, *named: Iterable[str]) -> Self:
        users, roles, agents = (sorted(set(names)) for names in named)
        if visibility in ("private", _OFFERS):
            team_id, agents = None, []
        if visibility != "restricted":
            users, roles = [], []
        return cls(visibility, status, team_id, users, roles, agents)

    @property
    def fingerprint(self) -> str:
        return digest(repr(self))


def _stored(page: Page, asset: Asset, offers: Sequence[Share]) -> _Choice:
    status = "archived" if asset.status == "archived" else "active"
    if asset.team_id is None:
        is_offered = asset.recipients or any(offer.status == "pending" for offer in offers)
        return _Choice.of(_OFFERS if is_offered else "private", status, None, [], [], [])
    # Someone who has left the team has no box, and that must not count as a change.
    team = page[TeamService].roster(page.scope, asset.team_id)
    users = (user.id for user in asset.users if user.id in team.members)
    agents = (agent.id for agent in asset.bindings if agent.id in team.agents)
    return _Choice.of(asset.visibility, status, team.id, users, asset.roles, agents)


def _is_own_memory(page: Page, asset: Asset) -> bool:
    return asset.kind == "memory" and asset.owner.id == page.scope.user_id


def _offers(page: Page, asset: Asset) -> list[Share]:
    if not _is_own_memory(page, asset):
        return []
    chain_id = page[MemoryService].latest(page.scope, asset.id).chain_id
    sent = page[ShareService].offers_of(page.scope, chain_id)
    return [share for share in sent if share.status != "withdrawn"]


@router.get("/assets/{asset_id}")
def show(asset_id: str, page: SignedIn) -> Response:
    asset = page[AssetService].get(page.scope, asset_id)
    teams = {team.id: team.name for team in page[TeamService].all(page.scope) if team.role}
    is_own_memory, offers = _is_own_memory(page, asset), _offers(page, asset)
    may_move = asset.kind != "chat_memory" and asset.owner.id == page.scope.user_id
    wishes = (page.get("team") if may_move else None, asset.team_id, *teams)
    team_id = next((wish for wish in wishes if wish in teams), None)
    return render(
        page,
        "access",
        asset=asset,
        teams=teams,
        detail=team_id and team_of(page, team_id),
        choice=_stored(page, asset, offers),
        is_own_memory=is_own_memory,
        may_move=may_move,
        offers=offers,
    )


@router.post("/assets/{asset_id}")
def change(asset_id: str, page: SignedIn) -> Response:
    asset = page[AssetService].get(page.scope, asset_id)
    ticked = map(page.all, ("users", "roles", "agents"))
    choice = _Choice.of(page.get("visibility"), page.get("status"), page.get("team") or None, *ticked)
    # An untouched form must not undo what was done elsewhere since it was shown.
    if choice.fingerprint == page.get("shown"):
        return page.go(f"/assets/{asset.id}", msg("Nothing was changed."))
    if choice.visibility == _OFFERS:
        raise Invalid(msg("To change its status, choose another visibility too."))
    if page[AssetService].set_access(page.scope, asset.id, checked(AccessChange, choice._asdict())):
        return page.go(f"/assets/{asset.id}", msg("Saved."))
    return page.go(f"/teams/{asset.team_id}/assets", msg("Saved. You can no longer read it."))


@router.post("/assets/{asset_id}/offer")
def offer(asset_id: str, page: SignedIn) -> Response:
    page[ShareService].offer(page.scope, asset_id, page.read(Recipient).email)
    return page.done(f"/assets/{asset_id}", msg("Offered."))
