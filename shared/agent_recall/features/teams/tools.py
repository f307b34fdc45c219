from typing import Annotated

from pydantic import Field

from agent_recall.features.faces.tools import ToolCall, ToolSet
from agent_recall.features.memories.models import MemoryList, Paging
from agent_recall.features.teams.models import Audit, AuditQuery, Offered, Recipient
from agent_recall.features.teams.service import TeamService
from agent_recall.features.teams.shares import ShareService
from agent_recall.kernel.schema import Id, Schema

tools = ToolSet()


class Offer(Recipient):
    id: Id


class Latest(Schema):
    limit: Annotated[int, Field(ge=1, le=500)] = 100


@tools.add("full", "adds")
def memory_team_share(offer: Offer, call: ToolCall) -> Offered:
    """Offer one memory to another user, who has to accept it. Use it only when the user asks."""
    return call.services[ShareService].offer(call.scope, offer.id, offer.email)


@tools.add("full", "reads")
def memory_team_feed(latest: Latest, call: ToolCall) -> MemoryList:
    """List the memories that were shared with the user and by them, the latest first."""
    return MemoryList(memories=call.services[ShareService].feed(call.scope, Paging(limit=latest.limit)))


@tools.add("full", "reads")
def memory_audit(latest: Latest, call: ToolCall) -> Audit:
    """List who read, changed and shared the user's memories, newest first. It holds no content."""
    return call.services[TeamService].audit(call.scope, AuditQuery(limit=latest.limit))
