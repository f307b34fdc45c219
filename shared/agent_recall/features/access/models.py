from typing import Literal

from pydantic import Field

from agent_recall.kernel.schema import Schema

Role = Literal["admin", "member"]
Visibility = Literal["private", "team", "restricted", "agent"]


class Access(Schema):
    """Who may read an asset besides its owner. Every kind of asset holds one."""

    visibility: Visibility = "private"
    team_id: str | None = None
    #: The owner's membership when they shared it. What they shared ends with that.
    seat: str | None = None
    users: list[str] = Field(default_factory=list)
    roles: list[Role] = Field(default_factory=list)
    #: Its bindings.
    agents: list[str] = Field(default_factory=list)
    #: People who were offered it one by one, and those who have accepted.
    invited: list[str] = Field(default_factory=list)
    recipients: list[str] = Field(default_factory=list)
    is_archived: bool = False

    def without_team(self) -> "Access":
        return Access(invited=self.invited, recipients=self.recipients, is_archived=self.is_archived)

    @property
    def team_log(self) -> str | None:
        return self.team_id if self.visibility == "team" and not self.is_archived else None

    @property
    def shown_as(self) -> Visibility:
        return "restricted" if self.visibility == "private" and self.recipients else self.visibility


class Member(Schema):
    role: Role
    #: New each time that they join.
    seat: str
    joined_at: str


class Agent(Schema):
    id: str
    name: str
    description: str = ""
    owner_id: str
    created_at: str
    #: Of its chat memory.
    access: Access = Field(default_factory=Access)
    version: int = 1
    updated_at: str


class Roster(Schema):
    """A team, as one item: a request learns all that it needs of it in one consistent read."""

    id: str
    name: str
    created_at: str
    members: dict[str, Member] = Field(default_factory=dict)
    agents: dict[str, Agent] = Field(default_factory=dict)

    def holds(self, user_id: str) -> bool:
        """An agent is in the team for as long as its owner is."""
        agent = self.agents.get(user_id)
        return (agent.owner_id if agent else user_id) in self.members

    def role_of(self, user_id: str) -> Role | None:
        return self.members[user_id].role if user_id in self.members else None


class Author(Schema):
    id: str
    name: str
    #: None for an agent.
    email: str | None
    is_agent: bool


class Prompts(Schema):
    extract_prompt: str = ""
    scenario_prompt: str = ""
    persona_prompt: str = ""
