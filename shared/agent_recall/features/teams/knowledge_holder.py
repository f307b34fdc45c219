"""Wikis and code graphs as assets."""

from collections.abc import Iterator, Sequence

from agent_recall.features.access.policy import Reader, Right, right, standing
from agent_recall.features.knowledge.models import Head
from agent_recall.features.knowledge.store import KnowledgeStore, uses_key
from agent_recall.features.teams.holdings import Edit, Holding
from agent_recall.kernel.scope import Scope
from agent_recall.ports.table import Write


class KnowledgeHolder:
    def __init__(self, store: KnowledgeStore) -> None:
        self._store = store

    def find(self, _: Scope, reader: Reader, asset_id: str) -> Holding | None:
        head = self._store.get(asset_id)
        return _holding(head) if head and right(reader, head.owner_id, head.access) >= Right.READ else None

    def listed(self, reader: Reader, team_id: str | None) -> Iterator[Holding]:
        for head in self._store.listed([team_id] if team_id else reader.teams):
            is_shared = standing(reader, head.owner_id, head.access).team_id
            if is_shared and right(reader, head.owner_id, head.access) >= Right.READ:
                yield _holding(head)

    def change(self, holding: Holding, edit: Edit) -> None:
        def apply(head: Head) -> Sequence[Write]:
            head.access, writes = edit(head.access)
            return writes

        self._store.change(holding.id, apply)


def _holding(head: Head) -> Holding:
    facts = (head.name, head.owner_id, head.access, head.version, head.updated_at, uses_key(head))
    return Holding(head.id, head.kind.replace("-", "_"), *facts, project=head.place.name)
