"""Gives a request its memory on the way up, and captures its turn on the way down."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from urllib.parse import unquote

from agent_recall.features.capture.models import HookEvent
from agent_recall.features.memories.models import Memory
from agent_recall.features.memories.store import MemoryStore
from agent_recall.features.projects.service import ProjectService
from agent_recall.features.proxy import origin
from agent_recall.features.proxy.additions import Addition, Additions
from agent_recall.features.proxy.capturing import clean, happenings
from agent_recall.features.proxy.conversation import Conversation, Turn
from agent_recall.features.proxy.dialects import Dialect, word
from agent_recall.features.recall import wording
from agent_recall.features.recall.context import BRIEFING_TOKENS, ContextService
from agent_recall.features.recall.models import Context, ContextRequest, Given
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.ids import digest
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.transcripts import without_middle
from agent_recall.kernel.wire import DEVICE_HEADER, PROJECT_HEADER

_EVENT_PREFIX = "evp_"
_QUERY_CHARACTERS = 8000
_HOOKED = (wording.opening(None), wording.SKILLS_OPENING)
#: A client that has only the proxy has no tool with which to fetch a long skill.
_SKILL_TOKENS = 8000


@dataclass(slots=True)
class Exchange:
    """One request. Whoever forwards it may stop waiting at any time, and take what is ready."""

    scope: Scope
    headers: origin.Headers
    dialect: Dialect
    body: bytes
    #: Set once the turn is known to be one that is captured.
    conversation: Conversation | None = None
    project: str | None = None
    #: The body with memory, if it gets any.
    enriched: bytes | None = None
    is_late: threading.Event = field(default_factory=threading.Event)


class ProxyService:
    def __init__(
        self,
        additions: Additions,
        contexts: ContextService,
        projects: ProjectService,
        store: MemoryStore,
        record: Callable[[Scope, HookEvent], object],
        clock: Clock,
    ) -> None:
        self._additions = additions
        self._contexts = contexts
        self._projects = projects
        self._store = store
        self._record = record
        self._clock = clock

    def enrich(self, exchange: Exchange) -> None:
        try:
            conversation = Conversation(exchange.dialect, exchange.body)
        except (ValueError, RecursionError):
            return  # The provider will say what is wrong with it.
        purpose = origin.purpose_of(exchange.headers, conversation)
        if purpose == "aside" or not (conversation.turns or conversation.is_partial):
            return
        folder = origin.folder_of(exchange.headers, conversation)
        exchange.scope = self._in_session(exchange, conversation, folder)
        added = self._additions.of(exchange.scope, (turn.key for turn in conversation.turns))
        exchange.enriched = _with(conversation, added)
        if purpose != "turn" or not self._find_project(exchange, folder):
            return
        exchange.conversation = conversation
        turn = conversation.new_turn
        # What is kept will be added to later requests, so it must have been in this one.
        if turn and (addition := self._recall(exchange, turn, added)) and not exchange.is_late.is_set():
            self._additions.keep(exchange.scope, turn.key, addition)
            exchange.enriched = _with(conversation, added | {turn.key: addition})

    def capture(self, exchange: Exchange, reply: bytes) -> None:
        """A retry has the same ids, and so stores nothing twice."""
        scope, conversation = exchange.scope, exchange.conversation
        answer = exchange.dialect.answer(reply)
        if answer is None or conversation is None:
            return
        is_stored = conversation.fields.get("store") is not False
        if answer.id and is_stored and not origin.session_of(exchange.headers, conversation):
            self._additions.note_reply(scope, answer.id)
        if not scope.may("write") or self._has_hooks(scope):
            return
        turn = digest(conversation.turns[-1].key if conversation.turns else conversation.seed)
        found = [happening for happening in happenings(conversation, answer) if happening[1]]
        for number, (hook, content, tool, call) in enumerate(found):
            name = digest(scope.client, scope.session_id, exchange.project, turn, hook, call)
            event = HookEvent(
                event_id=_EVENT_PREFIX + name,
                hook=hook,
                content=content,
                session_id=scope.session_id,
                project=exchange.project,
                tool_name=tool,
                turn_id=turn,
                at=self._clock.stamp((number + 1 - len(found)) / 1000),
            )
            self._record(scope, event)

    def _in_session(
        self, exchange: Exchange, conversation: Conversation, folder: origin.Folder | None
    ) -> Scope:
        """A conversation that names no session is known by how it began."""
        scope = exchange.scope
        session = scope.session_id or clean(origin.session_of(exchange.headers, conversation), 128)
        if not session and conversation.follows:
            session = self._additions.session_of_reply(scope, conversation.follows)
        if not session:
            first = conversation.turns[0].key if conversation.turns else conversation.seed
            place = (
                exchange.headers.get(PROJECT_HEADER),
                folder and folder.path,
                word(conversation.fields, "user"),
            )
            session = f"proxy-{digest(first, *place)[:24]}"
        return replace(scope, client=scope.client or origin.client_of(exchange.headers), session_id=session)

    def _find_project(self, exchange: Exchange, folder: origin.Folder | None) -> bool:
        """Return whether the request may have memory. Only a device knows which folders are chosen ones."""
        scope, headers = exchange.scope, exchange.headers
        if named := clean(unquote(headers.get(PROJECT_HEADER, "")), 128):
            exchange.project = named
        elif scope.workspace:
            exchange.project = scope.workspace.name
        elif self._projects.has_isolated(scope):
            return False
        elif folder:
            device = clean(headers.get(DEVICE_HEADER, ""), 128) or None
            workspace = self._projects.workspace_at(scope, device, clean(folder.path, 4096), folder.remote)
            exchange.scope, exchange.project = replace(scope, workspace=workspace), workspace.name
        return True

    def _recall(self, exchange: Exchange, turn: Turn, added: dict[str, Addition]) -> Addition | None:
        """What to keep for a new turn, or None if what it has will do."""
        scope, conversation = exchange.scope, exchange.conversation
        assert conversation
        earlier = [other for other in conversation.turns if other is not turn and other.key in added]
        # Where hooks or the provider hold some of the context, the request does not show all that was given.
        texts = chain(conversation.instructions(), conversation.texts_of_user())
        is_hooked = any(opening in text for text in texts for opening in _HOOKED)
        held = [memory for other in earlier for memory in added[other.key].quoted()]
        told = None if is_hooked or conversation.is_partial else held
        skills = None if told is None else [s.given for other in earlier for s in added[other.key].skills]
        contexts = []
        is_opening = not is_hooked and set(earlier).isdisjoint(
            conversation.turns[conversation.compacted_after :]
        )
        if is_opening and not (conversation.is_partial and self._additions.knows(scope)):
            contexts.append(
                self._briefing(exchange, told, skills, is_compacted=conversation.compacted_after is not None)
            )
            told = None if contexts[0].memories else told
            skills = None if skills is None else skills + [skill.given for skill in contexts[0].skills]
        if query := clean(without_middle(turn.prompt, _QUERY_CHARACTERS), _QUERY_CHARACTERS):
            request = ContextRequest(
                query=query, project=exchange.project, session_id=scope.session_id, skill_budget=_SKILL_TOKENS
            )
            contexts.append(self._contexts.for_turn(scope, request, told, skills))
        memories = list({memory.id: memory for context in contexts for memory in context.memories}.values())
        offered = [skill for context in contexts for skill in context.skills]
        if (
            (kept := added.get(turn.key))
            and {m.id for m in memories} <= {m.id for m in kept.memories}
            and {s.given for s in offered} <= {s.given for s in kept.skills}
        ):
            return None
        text = "\n".join(context.context for context in contexts if context.context)
        return Addition(text, memories, offered) if memories or offered or is_opening else None

    def _briefing(
        self,
        exchange: Exchange,
        told: Sequence[Memory] | None,
        skills: Sequence[Given] | None,
        *,
        is_compacted: bool,
    ) -> Context:
        """A session that begins again has lost what it was told, as one that was compacted has."""
        scope = exchange.scope
        request = ContextRequest(
            query=exchange.project or "session",
            project=exchange.project,
            session_id=scope.session_id,
            moment="compact" if is_compacted or self._additions.knows(scope) else "start",
        )
        if not is_compacted:
            request.token_budget = BRIEFING_TOKENS
        return self._contexts.for_turn(scope, request, told, skills)

    def _has_hooks(self, scope: Scope) -> bool:
        """Then they capture the session. They send a prompt before the client does."""
        return any(
            memory.origin == "hook" and not (memory.event_id or "").startswith(_EVENT_PREFIX)
            for memory in self._store.of_session(
                scope.user_id, scope.session_id or "", newest_first=True, limit=4
            )
        )


def _with(conversation: Conversation, added: dict[str, Addition]) -> bytes | None:
    texts = {turn: text for turn, addition in added.items() if (text := addition.whole)}
    return conversation.with_added(texts) if texts else None
