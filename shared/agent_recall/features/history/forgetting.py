"""A session is one thing, so its transcript and what its hooks captured are forgotten together."""

from agent_recall.features.history.models import Removal
from agent_recall.features.history.service import HistoryService
from agent_recall.features.history.store import HistoryStore
from agent_recall.features.memories.erasing import Eraser, Receipt
from agent_recall.features.memories.sessions import SessionService
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.transcripts import client_of


class Forgetting:
    def __init__(
        self, history: HistoryService, store: HistoryStore, eraser: Eraser, captured: SessionService
    ) -> None:
        self._history = history
        self._store = store
        self._eraser = eraser
        self._captured = captured

    def preview(self, scope: Scope, name: str) -> Removal:
        header = self._history.header(scope, name)
        children = self._store.descendants(scope.user_id, header.id)
        members = self._captured.members(scope, header.native_id, client_of(header.source))
        observations = sum(memory.origin == "hook" for memory in members)
        return Removal(
            messages=sum(session.message_count for session in (header, *children)),
            subagents=len(children),
            has_native_records=header.has_records,
            observations=observations,
            memories=len(members) - observations,
        )

    def delete(self, scope: Scope, name: str) -> tuple[Removal, Receipt]:
        scope.require("write")
        return self.preview(scope, name), self._eraser.transcript(scope, name)
