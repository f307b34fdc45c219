from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from agent_recall.features.access.audit import AuditEntry, Kind
from agent_recall.features.access.models import Author, Role, Visibility
from agent_recall.features.accounts.models import Email, Password, User
from agent_recall.features.distill.models import Prompt
from agent_recall.features.memories.models import Memory, Paging
from agent_recall.kernel.schema import AnyCase, Cursor, Id, Listed, Name, Redacted, Schema, text

#: An index keeps a label for each, and S3 Vectors has room for about seventy.
MOST_NAMED, MOST_RECIPIENTS = 25, 10
MOST_MEMBERS, MOST_AGENTS, MOST_TEAMS = 200, 50, 20

AnyRole = Annotated[Role, AnyCase]
Names = Annotated[list[Annotated[str, text(254)]], Field(max_length=MOST_NAMED), Listed]
Status = Literal["active", "archived", "superseded", "expired", "pending"]


def _addressable(name: str) -> str:
    if "/" in name or not name.strip("."):
        raise ValueError("cannot have a slash, or dots alone")
    return name


class TeamDraft(Schema):
    name: Annotated[Name, AfterValidator(_addressable)]


class Team(Schema):
    id: str
    name: str
    created_at: str
    #: The caller's. None for an agent, and for a System Admin who is no member.
    role: Role | None
    member_count: int
    agent_count: int


class TeamMember(Schema):
    id: str
    name: str
    email: str | None
    role: Role
    joined_at: str


class TeamAgent(Schema):
    id: str
    name: str
    description: str
    team_id: str
    #: None once they have been removed.
    owner: Author | None
    #: False while its owner is not in the team.
    is_active: bool
    created_at: str


class OneTeam(Schema):
    team: Team


class TeamDetail(OneTeam):
    members: list[TeamMember]
    agents: list[TeamAgent]


class TeamList(Schema):
    teams: list[Team]


class RoleChange(Schema):
    role: AnyRole


class MemberDraft(Schema):
    email: Email
    role: AnyRole = "member"


class OneMember(Schema):
    member: TeamMember


class MemberList(Schema):
    members: list[TeamMember]


class PromptChange(Schema):
    """What is left out stays. Empty for none."""

    extract_prompt: Prompt = ""
    scenario_prompt: Prompt = ""
    persona_prompt: Prompt = ""


class AgentDraft(Schema):
    name: Annotated[str, text(60), Redacted, AfterValidator(_addressable)]
    description: Annotated[str, StringConstraints(strip_whitespace=True, max_length=300), Redacted] = ""


class IssuedAgent(Schema):
    agent: TeamAgent
    #: Its token, shown once.
    secret: str


class AgentList(Schema):
    agents: list[TeamAgent]


class AccessChange(Schema):
    """It replaces who in a team may read an asset. `private` also ends sharing with single people."""

    #: It may be left out to change the status alone.
    visibility: Annotated[Visibility, AnyCase] | None = None
    #: An id or a name. It may be left out if the asset is in a team already, or the caller in only one.
    team_id: Name | None = None
    #: For `restricted`: email addresses or ids, and roles.
    users: Names = Field(default_factory=list)
    roles: Annotated[list[AnyRole], Field(max_length=2), Listed] = Field(default_factory=list)
    #: Names or ids. They are bound to it, and under `restricted` or `agent` that lets them read it.
    agents: Names = Field(default_factory=list)
    #: Only its owner reads what is archived.
    status: Annotated[Literal["active", "archived"], AnyCase] = "active"

    @model_validator(mode="after")
    def _names_only_whom_it_can(self) -> Self:
        if self.visibility is None and self.model_fields_set != {"status"}:
            raise ValueError("Say the visibility: private, team, restricted or agent.")
        if (self.users or self.roles) and self.visibility != "restricted":
            raise ValueError("Only a restricted asset names users or roles.")
        if self.agents and self.visibility == "private":
            raise ValueError("A private asset is bound to no agent.")
        if len(self.users) + len(self.agents) > MOST_NAMED:
            raise ValueError(f"Name at most {MOST_NAMED} users and agents, or name a role.")
        return self


class Asset(Schema):
    #: For a memory, its chain id; for a chat memory, its agent's id.
    id: str
    kind: str
    title: str
    project: str | None
    owner: Author
    version: int
    status: Status
    visibility: Visibility
    team_id: str | None
    use_count: int
    updated_at: str
    #: Whether the caller may change who reads it. Only then are users and roles given.
    may_manage: bool
    users: list[Author]
    roles: list[Role]
    #: The agents that it is bound to.
    bindings: list[Author]
    #: For its owner: the people who have accepted it.
    recipients: list[Author]


class OneAsset(Schema):
    #: None if a Team Admin has just closed it to themselves.
    asset: Asset | None


class AssetQuery(Schema):
    team_id: Name | None = None
    #: Only what this agent of the team may read too.
    agent_id: Name | None = None
    limit: Annotated[int, Field(ge=1, le=200)] = 50
    offset: Annotated[int, Field(ge=0, le=100_000)] = 0


class AssetList(Schema):
    assets: list[Asset]
    #: The next page's offset.
    next: int | None


class Recipient(Schema):
    email: Email


class Share(Schema):
    id: str
    status: Literal["pending", "accepted", "rejected", "withdrawn"]
    from_email: str | None
    from_display_name: str
    to_email: str | None
    to_display_name: str
    memory_id: str
    content: str
    project: str | None
    created_at: str


class Offered(Schema):
    shared: bool = True
    delivery: str
    share: Share


class Answered(Schema):
    delivery: str
    #: If it was accepted.
    memory: Memory | None = None


class InviteQuery(Paging):
    accepted: bool = False


class Invites(Schema):
    invites: list[Share]


class ShareList(Schema):
    shares: list[Share]


class AuditQuery(Schema):
    #: A team's log, for its admins. Default: the caller's own.
    team_id: Name | None = None
    #: The log of users and teams, for a System Admin.
    system: bool = False
    kind: Annotated[Kind, AnyCase] | None = None
    limit: Annotated[int, Field(ge=1, le=500)] = 100
    cursor: Cursor = ""


class Audit(Schema):
    entries: list[AuditEntry]
    #: The names of the users, agents and teams that the entries speak of.
    names: dict[str, str]
    next: str | None


class UserList(Schema):
    users: list[User]


class UserChange(Schema):
    is_admin: bool


class PasswordReset(Schema):
    #: Without one, the reply has a link with which they choose their own.
    password: Password | None = None
    revoke_tokens: bool = False


class ResetLink(Schema):
    url: str | None


class InvitationDraft(MemberDraft):
    team_id: Name | None = None


class Invitation(Schema):
    id: str
    email: str
    team_id: str | None
    role: Role
    invited_by: str
    expires_at: str


class IssuedInvitation(Schema):
    invitation: Invitation
    #: Shown once. No mail is sent.
    url: str


class InvitationList(Schema):
    invitations: list[Invitation]


class Joining(Schema):
    """For an invitation or a reset."""

    code: Id
    password: Password
    display_name: Name | None = None
