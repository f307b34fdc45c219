"""What follows when somebody reads another's skill, wiki or code graph."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

from agent_recall.features.access.audit import AuditLog
from agent_recall.features.access.models import Access
from agent_recall.features.access.policy import Reader, Right, right
from agent_recall.features.access.rosters import Rosters
from agent_recall.features.memories.stamping import Stamper
from agent_recall.kernel.scope import Scope


class Head(Protocol):
    id: str
    owner_id: str
    access: Access
    description: str


class Reads:
    """Each is logged. What an agent learns from an asset stays as narrowly shared as that is."""

    def __init__(self, audit: AuditLog, stamper: Stamper, rosters: Rosters) -> None:
        self._audit = audit
        self._stamper = stamper
        self._rosters = rosters

    def listed(self, scope: Scope, reader: Reader, heads: Sequence[Head]) -> None:
        """A description alone does not confine a whole session: bound skills are listed in every one."""
        read = defaultdict(list)
        for head in (head for head in heads if head.owner_id != reader.id):
            self.opened(scope, reader, head, head.description, marks_session=False)
            for log in filter(None, (head.owner_id, head.access.team_log)):
                read[log].append(head.id)
        for log, asset_ids in read.items():
            self._audit.note_read(scope, log, asset_ids)

    def opened(
        self, scope: Scope, reader: Reader, head: Head, text: str, *, marks_session: bool = True
    ) -> None:
        agent = next((agent for agent in reader.agents() if agent.id == reader.id), None)
        if agent and head.access.visibility != "team":
            is_open = right(self._rosters.reader(agent.owner_id), head.owner_id, head.access) >= Right.READ
            self._stamper.note_given(
                scope, text, "CONFINED" if is_open else "SEALED", marks_session=marks_session
            )
