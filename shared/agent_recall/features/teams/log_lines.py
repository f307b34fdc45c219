"""An audit log as sentences."""

from typing import NamedTuple

from agent_recall.features.access.audit import AuditEntry
from agent_recall.features.faces.page import Page, checked
from agent_recall.features.faces.words import msg
from agent_recall.features.memories.pages import VISIBILITIES
from agent_recall.features.teams.models import AuditQuery
from agent_recall.features.teams.service import TeamService
from agent_recall.features.teams.showing import ROLES

SENTENCES = {
    "team.create": msg("{actor} created the team {name}."),
    "team.rename": msg("{actor} renamed a team to {name}."),
    "team.delete": msg("{actor} deleted the team {name}."),
    "team.prompts": msg("{actor} changed the prompts of {team}."),
    "member.add": msg("{actor} added {user} to {team} as {role}."),
    "member.role": msg("{actor} changed the role of {user} in {team} to {role}."),
    "member.remove": msg("{actor} removed {user} from {team}."),
    "agent.create": msg("{actor} created the agent {name} in {team}."),
    "agent.token": msg("{actor} replaced the token of {agent}."),
    "agent.remove": msg("{actor} removed the agent {name} from {team}."),
    "agent.review": msg("{actor} reviewed a memory of {agent}."),
    "asset.access": msg("{actor} set an asset's visibility to {visibility}."),
    "asset.delete": msg("{actor} deleted what they had shared with {team}."),
    "memory.update": msg("{actor} edited a memory."),
    "memory.delete": msg("{actor} forgot a memory."),
    "memory.batch_forget": msg("{actor} forgot several memories at once."),
    "memory.auto_forget": msg("{actor} cleared away what had expired or was never recalled."),
    "memory.consolidate": msg("{actor} consolidated memories."),
    "skill.version": msg("{actor} added a version of a skill."),
    "skill.remove": msg("{actor} removed a skill."),
    "knowledge.create": msg("{actor} began a wiki or a code graph."),
    "knowledge.delete": msg("{actor} removed a wiki or a code graph."),
    "snapshot.restore": msg("{actor} restored a snapshot."),
    "admin.heal": msg("{actor} had their memories indexed again."),
    "memory.import": msg("{actor} imported memories."),
    "memory.purge": msg("{actor} purged a text."),
    "memory.share": msg("{actor} offered a memory to {user}."),
    "session.delete": msg("{actor} forgot a session."),
    "project.delete": msg("{actor} deleted a project."),
    "share.accept": msg("{actor} accepted a memory from {owner}."),
    "share.reject": msg("{actor} rejected a memory from {owner}."),
    "share.withdraw": msg("{actor} withdrew a memory from {user}."),
    "user.add": msg("{actor} created an account for {user}."),
    "user.invite": msg("{actor} invited {user}."),
    "user.uninvite": msg("{actor} withdrew the invitation of {user}."),
    "user.join": msg("{actor} joined by invitation."),
    "user.promote": msg("{actor} made {user} a System Admin."),
    "user.demote": msg("{actor} made {user} an ordinary user."),
    "user.reset": msg("{actor} reset the password of {user}."),
    "user.password": msg("{actor} chose a new password."),
    "user.remove": msg("{actor} removed the user {user}."),
    "gateway.networks": msg("{actor} changed the private networks that tool sources may be in."),
}
_PAGE = 50


class Line(NamedTuple):
    sentence: str
    entry: AuditEntry
    #: Those that may still exist.
    asset_ids: list[str]


def page_of_log(page: Page, **which: object) -> dict[str, object]:
    """Changes and reads are shown apart, since looking at the console adds reads all the time."""
    asked = {"kind": page.get("kind") or "changes", "cursor": page.get("cursor"), "limit": _PAGE}
    log = page[TeamService].audit(page.scope, checked(AuditQuery, asked | which))
    return {
        "lines": [Line(_sentence(page, entry, log.names), entry, _assets(entry)) for entry in log.entries],
        "before": page.get("cursor") and page.url(),
        "after": log.next and page.url(cursor=log.next),
    }


def _assets(entry: AuditEntry) -> list[str]:
    if entry.action.endswith((".delete", ".purge", ".reject", ".review")):
        return []
    return [entry.detail["assetId"]] if "assetId" in entry.detail else entry.detail.get("assetIds", [])


def _sentence(page: Page, entry: AuditEntry, names: dict[str, str]) -> str:
    def fact(name: str) -> str:
        return str(entry.detail.get(name, ""))

    gone = page.t("(removed)")
    values = {
        "actor": entry.actor.name if entry.actor else gone,
        "user": names.get(fact("userId")) or fact("email") or gone,
        "owner": names.get(fact("ownerId"), gone),
        "agent": names.get(fact("agentId"), gone),
        "team": names.get(fact("teamId")) or page.t("a former team"),
        "name": fact("name"),
        "role": page.words.known(ROLES.get(fact("role"), "")),
        "visibility": page.words.known(VISIBILITIES.get(fact("visibility"), "")),
    }
    if entry.action == "asset.read":
        count = len(_assets(entry))
        return page.words.counted("{actor} read {n} asset.", "{actor} read {n} assets.", count, **values)
    if entry.action == "memory.batch_forget" and fact("deleted").isdecimal():
        count = int(fact("deleted"))
        return page.words.counted(
            "{actor} forgot {n} memory.", "{actor} forgot {n} memories.", count, **values
        )
    if entry.action == "member.remove" and fact("userId") == entry.actor_id:
        return page.t("{actor} left {team}.", **values)
    if entry.action == "asset.access" and fact("status") == "archived":
        return page.t("{actor} archived an asset.", **values)
    # A later release may have written an action that this one does not know.
    return page.words.plain(SENTENCES.get(entry.action, "{actor}: {action}"), action=entry.action, **values)
