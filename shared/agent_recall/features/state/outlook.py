"""What to do next, and what happened last."""

from agent_recall.features.memories.models import ListRequest, Memory
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.sessions import SessionService
from agent_recall.features.state.actions import ActionService
from agent_recall.features.state.models import Action, Frontier
from agent_recall.features.state.store import Shelf
from agent_recall.kernel.transcripts import headline

_ACTIONS, _MEMORIES = 20, 5


class Outlook:
    def __init__(self, actions: ActionService, memories: MemoryService, sessions: SessionService) -> None:
        self._actions = actions
        self._memories = memories
        self._sessions = sessions

    def frontier(self, shelf: Shelf, project: str | None, limit: int) -> Frontier:
        ready = [action for action in self._actions.all(shelf, project) if action.is_ready]
        return Frontier(actions=ready[:limit], memories=self._newest(shelf, project, limit))

    def next(self, shelf: Shelf, project: str | None) -> str:
        unfinished = [action for action in self._actions.all(shelf, project) if action.status != "done"]
        unfinished.sort(key=lambda action: not action.is_ready)
        if unfinished and (first := unfinished[0]).is_ready:
            lines = [f"Next: {_line(first)}", *filter(None, [first.detail])]
            lines.append(f"Claim it with memory_lease, under the name action:{first.id}")
        else:
            lines = ["No action is ready."]
        if others := unfinished[bool(unfinished and unfinished[0].is_ready) :]:
            lines += ["", f"Unfinished actions ({len(others)}):"]
            lines += (f"- {_line(action)}" for action in others[:_ACTIONS])
        for session in self._sessions.latest(shelf.scope, project or "", limit=1):
            lines += ["", f"Latest session: {session.session_id}, at {session.last_at[:16]}"]
        if memories := self._newest(shelf, project, _MEMORIES):
            lines += ["", "Newest memories:"]
            lines += (
                " · ".join([f"- {headline(memory.content, 120)}", *memory.cautions(None)])
                for memory in memories
            )
        return "\n".join(lines)

    def _newest(self, shelf: Shelf, project: str | None, limit: int) -> list[Memory]:
        request = ListRequest(project=project, include_personal=True, limit=limit)
        return self._memories.page(shelf.scope, request)


def _line(action: Action) -> str:
    states = {
        "blocked": action.status == "blocked",
        f"waits for {', '.join(action.waiting_for)}": action.waiting_for,
        f"held by {action.held_by}": action.held_by,
    }
    return " · ".join([headline(action.title, 300), action.id, *(s for s, holds in states.items() if holds)])
