"""What a System Admin does with users: inviting, resetting a password, promoting and removing."""

import secrets
from contextlib import suppress

from agent_recall.features.access.audit import SYSTEM, AuditLog
from agent_recall.features.access.rosters import Rosters
from agent_recall.features.accounts.bearers import secret_key
from agent_recall.features.accounts.models import Registration, User
from agent_recall.features.accounts.service import AccountService
from agent_recall.features.accounts.tokens import TokenService
from agent_recall.features.distill.agenda import Agenda
from agent_recall.features.distill.work import Work
from agent_recall.features.teams.agents import AgentService
from agent_recall.features.teams.models import (
    Invitation,
    InvitationDraft,
    IssuedInvitation,
    Joining,
    PasswordReset,
    ResetLink,
    UserChange,
)
from agent_recall.features.teams.service import TeamService
from agent_recall.kernel.clock import DAY, Clock
from agent_recall.kernel.errors import Conflict, Forbidden, Invalid, NotFound, Unauthorized
from agent_recall.kernel.ids import digest, new_id
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import Delete, Item, Key, Put, Table

_INVITED_SECONDS = 7 * DAY
_USED = "This link has been used, withdrawn or is too old. Ask a System Admin for a new one."


def _listing(email: str) -> Key:
    """One for an address, so that a second invitation replaces the first."""
    return Key("INVITATIONS", digest(email))


class PeopleService:
    def __init__(
        self,
        table: Table,
        accounts: tuple[AccountService, TokenService],
        teams: tuple[Rosters, TeamService, AgentService],
        agenda: Agenda,
        audit: AuditLog,
        clock: Clock,
    ) -> None:
        self._table = table
        self._accounts, self._tokens = accounts
        self._rosters, self._teams, self._agents = teams
        self._agenda = agenda
        self._audit = audit
        self._clock = clock

    def all(self, scope: Scope) -> list[User]:
        self._accounts.require_admin(scope)
        users = self._accounts.users(self._accounts.user_ids()).values()
        return sorted((user for user in users if user.email), key=lambda user: user.email)

    def add(self, scope: Scope, registration: Registration) -> User:
        self._accounts.require_admin(scope)
        entry = self._audit.writes(scope, "user.add", SYSTEM, email=registration.email)
        return self._accounts.enrol(registration, Delete(_listing(registration.email)), *entry)

    def change(self, scope: Scope, who: str, change: UserChange) -> User:
        user = self._other(scope, who)
        action = "user.promote" if change.is_admin else "user.demote"
        entry = self._audit.writes(scope, action, SYSTEM, user.id, userId=user.id)
        self._accounts.set_admin(user.id, *entry, is_admin=change.is_admin)
        return user.model_copy(update={"is_admin": change.is_admin})

    def reset(self, scope: Scope, who: str, reset: PasswordReset, base_url: str) -> ResetLink:
        """The user's own log tells them of it."""
        user = self._other(scope, who)
        entry = self._audit.writes(scope, "user.reset", SYSTEM, user.id, userId=user.id)
        self._accounts.set_password(user.id, reset.password, *entry)
        if reset.revoke_tokens:
            self._tokens.revoke_all(user.id)
        code = None if reset.password else self._accounts.reset_code(user.id, scope.user_id)
        return ResetLink(url=code and f"{base_url}/join?code={code}")

    def remove(self, scope: Scope, who: str) -> None:
        """With their agents. All that they have stored is erased."""
        user = self._other(scope, who)
        self._tokens.revoke_all(user.id)
        for team in self._rosters.all():
            for agent in (agent for agent in team.agents.values() if agent.owner_id == user.id):
                self._agents.retire(scope, team.id, agent)
        for team_id in self._rosters.reader(user.id).teams:
            self._teams.dismiss(scope, team_id, user.id)
        self._accounts.close(
            user.id,
            *self._agenda.adding(user.id, Work(kind="erase", name="first")),
            *self._audit.writes(scope, "user.remove", SYSTEM, userId=user.id, email=user.email),
        )
        self._tokens.revoke_all(user.id)  # They could sign in until now.

    def invite(self, scope: Scope, draft: InvitationDraft, base_url: str) -> IssuedInvitation:
        self._accounts.require_admin(scope)
        if self._accounts.named(draft.email):
            raise Conflict("There is already an account with this email address. Add it to a team as it is.")
        if draft.role == "admin" and not draft.team_id:
            raise Invalid("A role holds in a team, so name one. For a System Admin: agent-recall user admin")
        invitation = Invitation(
            id=new_id(),
            email=draft.email,
            team_id=self._teams.roster(scope, draft.team_id).id if draft.team_id else None,
            role=draft.role,
            invited_by=scope.user_id,
            expires_at=self._clock.stamp(_INVITED_SECONDS),
        )
        code, data = secrets.token_urlsafe(32), invitation.model_dump(by_alias=False)
        until = self._clock.seconds() + _INVITED_SECONDS
        self._table.transact(
            Put(Item(secret_key(code, "INVITATION"), data, expires=until)),
            Put(Item(_listing(draft.email), data, expires=until)),
            *self._audit.writes(scope, "user.invite", SYSTEM, email=draft.email, teamId=invitation.team_id),
        )
        return IssuedInvitation(invitation=invitation, url=f"{base_url}/join?code={code}")

    def invitations(self, scope: Scope) -> list[Invitation]:
        self._accounts.require_admin(scope)
        found = (Invitation.model_validate(item.data) for item in self._table.query("INVITATIONS"))
        holding = (invitation for invitation in found if self._accounts.is_admin(invitation.invited_by))
        return sorted(holding, key=lambda invitation: invitation.email)

    def uninvite(self, scope: Scope, name: str) -> None:
        """By its id or its address."""
        found = [one for one in self.invitations(scope) if name.strip().lower() in (one.id, one.email)]
        if not found:
            raise NotFound("No invitation with this id or email address is open.")
        entry = self._audit.writes(scope, "user.uninvite", SYSTEM, email=found[0].email)
        self._table.transact(Delete(_listing(found[0].email)), *entry)

    def addressee(self, code: str) -> tuple[str, bool]:
        """The address that a link is for, and whether it has an account already."""
        if reset := self._accounts.reset_of(code):
            return self._accounts.user(Scope(reset.data["user"])).email, True
        return self._invited(code)[1].email, False

    def join(self, joining: Joining) -> User:
        if reset := self._accounts.reset_of(joining.code):
            scope = Scope(reset.data["user"])
            entry = self._audit.writes(scope, "user.password", SYSTEM, userId=scope.user_id)
            self._accounts.set_password(scope.user_id, joining.password, Delete(reset.key), *entry)
            return self._accounts.user(scope)
        listed, invitation = self._invited(joining.code)
        registration = Registration(
            email=invitation.email, password=joining.password, display_name=joining.display_name
        )
        user = self._accounts.enrol(registration, Delete(listed.key, if_rev=listed.rev))
        self._audit.record(Scope(user.id), "user.join", SYSTEM, userId=user.id)
        if invitation.team_id:
            with suppress(NotFound, Conflict):  # The team has gone or is full. The account stands.
                self._teams.admit(Scope(invitation.invited_by), invitation.team_id, user.id, invitation.role)
        return user

    def _invited(self, code: str) -> tuple[Item, Invitation]:
        """It holds while it is the latest for its address, and its sender is a System Admin."""
        secret = self._table.get(secret_key(code, "INVITATION"))
        listed = self._table.get(_listing(secret.data["email"])) if secret else None
        if secret and listed and listed.data == secret.data:
            invitation = Invitation.model_validate(listed.data)
            if self._accounts.is_admin(invitation.invited_by):
                return listed, invitation
        raise Unauthorized(_USED)

    def _other(self, scope: Scope, who: str) -> User:
        self._accounts.require_admin(scope)
        if (user := self._accounts.named(who)) is None:
            raise NotFound("No user has this email address or id. See them with: agent-recall user list")
        if user.id == scope.user_id:
            raise Forbidden(
                "You cannot do this to your own account. To change your password: agent-recall user password"
            )
        if user.id == self._accounts.owner().user_id:
            raise Forbidden("The server's owner cannot be changed or removed by another admin.")
        return user
