"""Teams and their members."""

from collections.abc import Iterable, Sequence

from agent_recall.features.access.audit import SYSTEM, AuditLog
from agent_recall.features.access.models import Access, Member, Prompts, Role, Roster
from agent_recall.features.access.rosters import NO_TEAM, Rosters
from agent_recall.features.accounts.service import AccountService
from agent_recall.features.accounts.tokens import TokenService
from agent_recall.features.distill.agenda import Agenda
from agent_recall.features.teams.models import (
    MOST_MEMBERS,
    MOST_TEAMS,
    Audit,
    AuditQuery,
    MemberDraft,
    PromptChange,
    Team,
    TeamAgent,
    TeamDetail,
    TeamDraft,
    TeamMember,
)
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.errors import Conflict, Forbidden, NotFound
from agent_recall.kernel.ids import new_id
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import Write

_NO_MEMBER = "This team has no member with this email address or id."


def chosen(teams: Iterable[Roster], name: str) -> Roster:
    """By id or by name."""
    found = [team for team in teams if name == team.id or name.casefold() == team.name.casefold()]
    if not found:
        raise NotFound(NO_TEAM)
    if len(found) > 1:
        raise Conflict(f"Several teams have this name. Pass the id of one: {', '.join(t.id for t in found)}")
    return found[0]


def _shown(team: Roster, user_id: str) -> Team:
    counts = {"member_count": len(team.members), "agent_count": len(team.agents)}
    return Team(id=team.id, name=team.name, created_at=team.created_at, role=team.role_of(user_id), **counts)


class TeamService:
    def __init__(
        self,
        rosters: Rosters,
        accounts: AccountService,
        tokens: TokenService,
        agenda: Agenda,
        audit: AuditLog,
        clock: Clock,
    ) -> None:
        self._rosters = rosters
        self._accounts = accounts
        self._tokens = tokens
        self._agenda = agenda
        self._audit = audit
        self._clock = clock

    def create(self, scope: Scope, draft: TeamDraft) -> Team:
        """Teammates put text before each other's agents, so not everyone may start a team."""
        self._accounts.require_admin(scope)
        team = Roster(id=new_id(), name=draft.name, created_at=self._clock.stamp())
        self._check_free(team.id, draft.name)
        self._seat(team, scope.user_id, "admin")
        self._rosters.create(team, *self._entry(scope, "team.create", team, name=team.name))
        return _shown(team, scope.user_id)

    def all(self, scope: Scope) -> list[Team]:
        """A System Admin gets those that they are not in too."""
        return [_shown(team, scope.user_id) for team in self._known_to(scope)]

    def roster(self, scope: Scope, name: str) -> Roster:
        return chosen(self._known_to(scope), name)

    def may_manage(self, scope: Scope, team: Roster) -> bool:
        return scope.may("all") and (team.role_of(scope.user_id) == "admin" or self._is_system_admin(scope))

    def managed(self, scope: Scope, name: str) -> Roster:
        team = self.roster(scope, name)
        self._require_admin(scope, team)
        return team

    def detail(self, scope: Scope, name: str) -> TeamDetail:
        team = self.roster(scope, name)
        return TeamDetail(
            team=_shown(team, scope.user_id), members=self._members(team), agents=self.agents(team)
        )

    def agents(self, team: Roster) -> list[TeamAgent]:
        owners = self._rosters.authors(agent.owner_id for agent in team.agents.values())
        return [
            TeamAgent(
                **agent.model_dump(include={"id", "name", "description", "created_at"}),
                team_id=team.id,
                owner=owners.get(agent.owner_id),
                is_active=team.holds(agent.id),
            )
            for agent in team.agents.values()
        ]

    def rename(self, scope: Scope, name: str, draft: TeamDraft) -> Team:
        def edit(team: Roster) -> Sequence[Write]:
            self._require_admin(scope, team)
            self._check_free(team.id, draft.name)
            team.name = draft.name
            return self._entry(scope, "team.rename", team, name=team.name)

        return _shown(self._rosters.change(self.roster(scope, name).id, edit), scope.user_id)

    def remove(self, scope: Scope, name: str) -> None:
        """What was shared with it is its owners' alone again."""
        team = self.roster(scope, name)
        self._accounts.require_admin(scope)
        if team.agents:
            raise Conflict("This team still has agents. Remove them first, which erases their chat memory.")
        self._rosters.remove(team, *self._entry(scope, "team.delete", team, name=team.name))
        for user_id in team.members:
            self._agenda.review_sharing(user_id)

    def add_member(self, scope: Scope, name: str, draft: MemberDraft) -> TeamMember:
        """Someone who is in the team already gets the role, if one is named."""
        team = self.managed(scope, name)
        if (user := self._accounts.named(draft.email)) is None:
            raise NotFound(
                "No user has this email address. A System Admin can invite them: agent-recall user "
                "invite EMAIL"
            )
        kept = None if "role" in draft.model_fields_set else team.role_of(user.id)
        return self.admit(scope, team.id, user.id, kept or draft.role)

    def set_role(self, scope: Scope, name: str, who: str, role: Role) -> TeamMember:
        team = self.managed(scope, name)
        return self.admit(scope, team.id, self._member_id(team, who), role)

    def admit(self, scope: Scope, team_id: str, user_id: str, role: Role) -> TeamMember:
        def edit(team: Roster) -> Sequence[Write]:
            self._require_admin(scope, team)
            if member := team.members.get(user_id):
                if role != "admin":
                    self._keep_an_admin(scope, team, user_id)
                member.role = role
            else:
                self._seat(team, user_id, role)
            return self._entry(
                scope, "member.role" if member else "member.add", team, userId=user_id, role=role
            )

        return next(m for m in self._members(self._rosters.change(team_id, edit)) if m.id == user_id)

    def remove_member(self, scope: Scope, name: str, who: str) -> None:
        """Anyone may leave. `who` may be `me`."""
        team = self.roster(scope, name)
        scope.require("all")
        self.dismiss(scope, team.id, self._member_id(team, scope.user_id if who == "me" else who))

    def dismiss(self, scope: Scope, team_id: str, user_id: str) -> None:
        """What they shared leaves with them, and their agents lose their tokens."""

        def edit(team: Roster) -> Sequence[Write]:
            if user_id != scope.user_id:
                self._require_admin(scope, team)
            self._keep_an_admin(scope, team, user_id)
            team.members.pop(user_id, None)
            for agent in (agent for agent in team.agents.values() if agent.owner_id == user_id):
                agent.access = Access()
            return self._entry(scope, "member.remove", team, userId=user_id)

        for agent in self._rosters.change(team_id, edit).agents.values():
            if agent.owner_id == user_id:
                self._tokens.revoke_all(agent.id)
        self._agenda.review_sharing(user_id)

    def prompts(self, scope: Scope, name: str) -> Prompts:
        return self._rosters.prompts(self.roster(scope, name).id)

    def change_prompts(self, scope: Scope, name: str, change: PromptChange) -> Prompts:
        team, fields = self.managed(scope, name), change.model_dump(by_alias=False, exclude_unset=True)
        self._rosters.change_prompts(
            team.id, fields, *self._audit.writes(scope, "team.prompts", team.id, teamId=team.id)
        )
        return self._rosters.prompts(team.id)

    def audit(self, scope: Scope, query: AuditQuery) -> Audit:
        log = scope.user_id
        if query.team_id:
            team = self.roster(scope, query.team_id)
            scope.require("all")
            if team.role_of(scope.user_id) != "admin":
                raise Forbidden("Only a Team Admin can read a team's log.")
            log = team.id
        elif query.system:
            self._accounts.require_admin(scope)
            log = SYSTEM
        kinds = [query.kind] if query.kind else None
        entries, following = self._audit.latest(log, kinds or ("reads", "changes"), query.limit, query.cursor)
        named = (e.detail.get(key) for e in entries for key in ("userId", "agentId", "ownerId"))
        people = self._rosters.authors([*(entry.actor_id for entry in entries), *filter(None, named)])
        for entry in entries:
            entry.actor = people.get(entry.actor_id)
        spoken_of = {entry.detail.get("teamId") for entry in entries}
        names = {team.id: team.name for team in self._known_to(scope) if team.id in spoken_of}
        return Audit(entries=entries, names=names | {p.id: p.name for p in people.values()}, next=following)

    def _check_free(self, team_id: str, name: str) -> None:
        if any(
            team.id != team_id and team.name.casefold() == name.casefold() for team in self._rosters.all()
        ):
            raise Conflict("A team has this name already.")

    def _known_to(self, scope: Scope) -> list[Roster]:
        own = self._rosters.reader(scope.user_id).teams
        others = self._rosters.all() if self._is_system_admin(scope) else []
        return [*own.values(), *(team for team in others if team.id not in own)]

    def _is_system_admin(self, scope: Scope) -> bool:
        return scope.may("all") and self._accounts.user(scope).is_admin

    def _require_admin(self, scope: Scope, team: Roster) -> None:
        scope.require("all")
        if not self.may_manage(scope, team):
            raise Forbidden("Only a Team Admin or a System Admin can do this.")

    def _keep_an_admin(self, scope: Scope, team: Roster, leaving: str) -> None:
        """A System Admin can appoint another later."""
        admins = [user_id for user_id, member in team.members.items() if member.role == "admin"]
        if admins == [leaving] and not self._is_system_admin(scope):
            raise Conflict("This is the team's last Team Admin. Make another member one first.")

    def _seat(self, team: Roster, user_id: str, role: Role) -> None:
        if len(team.members) >= MOST_MEMBERS:
            raise Conflict(f"A team has at most {MOST_MEMBERS} members.")
        if len(self._rosters.reader(user_id).teams) >= MOST_TEAMS:
            raise Conflict(f"A user is in at most {MOST_TEAMS} teams. Leave one first.")
        team.members[user_id] = Member(role=role, seat=new_id()[:8], joined_at=self._clock.stamp())

    def _members(self, team: Roster) -> list[TeamMember]:
        return [
            TeamMember(**dict(person), **dict(team.members[person.id]))
            for person in sorted(
                self._rosters.authors(team.members).values(), key=lambda p: p.name.casefold()
            )
        ]

    def _member_id(self, team: Roster, who: str) -> str:
        user = self._accounts.named(who)
        if user is None or user.id not in team.members:
            raise NotFound(_NO_MEMBER)
        return user.id

    def _entry(self, scope: Scope, action: str, team: Roster, **detail: str) -> list[Write]:
        return self._audit.writes(
            scope, action, team.id, SYSTEM, detail.get("userId"), teamId=team.id, **detail
        )
