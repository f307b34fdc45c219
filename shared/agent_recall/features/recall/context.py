"""Context for an agent: only what is relevant, each memory once in a session, within a budget."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

from agent_recall.features.memories.models import Memory, MemoryFilter
from agent_recall.features.memories.rows import PERSONAL
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.store import MemoryStore
from agent_recall.features.projects.models import Project
from agent_recall.features.projects.service import ProjectService
from agent_recall.features.recall import wording
from agent_recall.features.recall.log import RecallLogger
from agent_recall.features.recall.models import (
    Considered,
    Context,
    ContextRequest,
    Injected,
    LastInjection,
    Preview,
)
from agent_recall.features.recall.relevance import PROMPT_BAR, prompt_relevance, relevance, worth_injecting
from agent_recall.features.recall.search import Found, MemorySearch, Reach
from agent_recall.kernel.clock import DAY, Clock
from agent_recall.kernel.errors import NotFound
from agent_recall.kernel.ids import digest
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.terms import is_small_talk, query_terms
from agent_recall.ports.table import Item, Key, Put, Table, until_settled

Offer = tuple[Memory, str]

#: A briefing is given before anyone knows what the session is about, so it stays short.
_BRIEFING_TOKENS = 800
_BRIEFING_MEMORIES = 8
_PROMPT_MEMORIES = 8
_CONSIDERED = 12
_SEEN_SECONDS, _SEEN_MARKS = 30 * DAY, 2000


@dataclass(slots=True)
class _Seen:
    """What an agent session has in its context already."""

    item: Item | None = None
    marks: list[str] = field(default_factory=list)
    chains: list[str] = field(default_factory=list)
    #: The session's own memories from before this time were lost when it compacted its context.
    compacted_at: str = ""


class ContextService:
    def __init__(
        self,
        table: Table,
        store: MemoryStore,
        search: MemorySearch,
        memories: MemoryService,
        projects: ProjectService,
        logger: RecallLogger,
        clock: Clock,
    ) -> None:
        self._table = table
        self._store = store
        self._search = search
        self._memories = memories
        self._projects = projects
        self._logger = logger
        self._clock = clock

    def for_hook(self, scope: Scope, request: ContextRequest) -> Context:
        """What nobody asked for, which a project's pause switches off."""
        # The first prompt in a folder comes before any of its events, and is logged under its project too.
        find = self._projects.ensure if scope.workspace and scope.may("write") else self._projects.find
        project = find(scope, request.project) if request.project else None
        if project and project.paused:
            return Context(notice="This project is paused.")
        return self._build(scope, request, project, request.moment)

    def on_request(self, scope: Scope, request: ContextRequest) -> Context:
        project = self._projects.find(scope, request.project) if request.project else None
        return self._build(scope, request, project, "context")

    def preview(self, scope: Scope, request: ContextRequest) -> Preview:
        """What `for_hook` would give, and why. Nothing is logged, counted or marked as given."""
        project = self._projects.find(scope, request.project) if request.project else None
        if project and project.paused:
            return Preview(paused=True)
        context, reach, found = self._compose(scope, request, project, is_given=False)
        preview = Preview(**dict(context), tokens=wording.tokens(context.context), bar=PROMPT_BAR)
        if found is None:
            preview.small_talk = request.moment == "prompt"
            return preview
        preview.relevance = prompt_relevance(found.ranked)
        worth, injected = {e.id for e in worth_injecting(found.ranked)}, {m.id for m in context.memories}
        for entry, memory in islice(self._search.verified(reach, found.ranked, _CONSIDERED), _CONSIDERED):
            passed_over = "left_out" if entry.id in worth else "weak" if worth else "quiet"
            preview.considered.append(
                Considered(
                    memory=memory,
                    relevance=relevance(entry),
                    similarity=entry.similarity,
                    matched=entry.telling_terms(),
                    outcome="injected" if memory.id in injected else passed_over,
                )
            )
        self._memories.present(scope, (entry.memory for entry in preview.considered))
        return preview

    def given_to(self, scope: Scope) -> list[str]:
        """The latest chains that the Scope's session was given."""
        return self._seen(scope).chains

    def last_injection(self, scope: Scope, project: str | None) -> LastInjection:
        found = None if project is None else self._projects.find(scope, project)
        project_ids = found.ids if found else []
        last = LastInjection(paused=bool(found and found.paused))
        for log in self._logger.latest(scope, 1000):
            if log.purpose in ("recall", "context") or (
                project is not None and log.project_id not in project_ids
            ):
                continue
            if log.results:
                last.log = log
                break
            last.silent_prompts_since += log.purpose == "prompt"
        for result in last.log.results if last.log else []:
            with suppress(NotFound):
                last.memories.append(
                    Injected(**self._memories.get(scope, result["id"]).__dict__, why=result["why"])
                )
        return last

    def _build(self, scope: Scope, request: ContextRequest, project: Project | None, purpose: str) -> Context:
        started = time.perf_counter()
        context, reach, found = self._compose(scope, request, project, is_given=True)
        results = [(memory, {"why": memory.why}) for memory in context.memories]
        strategy = found.strategy if found else "none"
        self._logger.record(reach, request.query, purpose, strategy, results, started)
        return context

    def _compose(
        self, scope: Scope, request: ContextRequest, project: Project | None, *, is_given: bool
    ) -> tuple[Context, Reach, Found | None]:
        scope = replace(scope, session_id=request.session_id)
        project_ids = [*(project.ids if project else []), PERSONAL] if request.project else None
        reach = Reach(scope, MemoryFilter(), project_ids)
        found, terms = None, query_terms(request.query)
        if request.moment == "prompt" and not is_small_talk(terms):
            # "Ship it today" asks nothing about when a memory was made.
            found = self._search.find(reach, request.query, terms, depth=0, dated=False)
        named = self._projects.handle(scope, project) if project and request.moment != "prompt" else None

        def attempt() -> Context:
            seen = self._seen(scope)
            if request.moment == "prompt":
                offers = self._relevant(reach, found) if found else iter(())
            else:
                offers = self._briefing(reach, seen.chains if request.moment == "compact" else [])
            if request.moment == "compact":
                seen = _Seen(seen.item, compacted_at=self._clock.stamp())
            context = self._pack(
                scope, request, named, (offer for offer in offers if _is_new(scope, seen, offer[0]))
            )
            if is_given and (context.memories or request.moment == "compact"):
                self._remember(scope, seen, context.memories)
            return context

        context = until_settled(attempt)
        context.notice = found.notice if found else None
        return context, reach, found

    def _relevant(self, reach: Reach, found: Found) -> Iterator[Offer]:
        for entry, memory in self._search.verified(reach, worth_injecting(found.ranked), _PROMPT_MEMORIES):
            reasons = [f"shares {', '.join(entry.telling_terms())}"] if entry.matched else []
            if entry.similarity is not None:
                reasons.append(f"similarity {entry.similarity:.2f}")
            yield memory, "; ".join(reasons)

    def _briefing(self, reach: Reach, chains_before: list[str]) -> Iterator[Offer]:
        owner, session_id, now = reach.scope.user_id, reach.scope.session_id, self._clock.stamp()
        project_ids = reach.project_ids or [PERSONAL]
        listed = (
            memory.chain_id for memory in islice(self._store.newest(owner, ["memory"], project_ids), 200)
        )
        recent = self._store.latest(owner, listed)  # A list may lag behind what was forgotten.
        in_project = [memory for memory in recent if memory.project_id]
        groups = {
            "given before the context was compacted": self._store.latest(owner, chains_before[::-1][:50]),
            "saved earlier in this session": [m for m in recent if session_id and m.session_id == session_id],
            "a standing preference": [m for m in recent if m.type == "preference"][:_BRIEFING_MEMORIES],
            "the latest session here": [m for m in in_project if m.origin == "summary"][:1],
            "recent in this project": [m for m in in_project if m.origin != "summary"][:_BRIEFING_MEMORIES],
        }
        for why, memories in groups.items():
            for memory in memories:
                if (memory.project_id or PERSONAL) in project_ids and not memory.has_expired(now):
                    yield memory, why

    def _pack(
        self, scope: Scope, request: ContextRequest, project: str | None, offers: Iterable[Offer]
    ) -> Context:
        """Whole memories, best first. One that does not fit makes way for smaller ones."""
        budget = (
            min(request.token_budget, _BRIEFING_TOKENS) if request.moment == "start" else request.token_budget
        )
        text, now = wording.opening(project), self._clock.seconds()
        chosen: dict[str, Injected] = {}
        for memory, why in offers:
            self._memories.present(scope, [memory])
            longer = text + wording.line(memory, now, name_project=request.project is None)
            whole = longer + wording.CLOSING
            fits = wording.tokens(whole) <= budget and len(whole.encode()) <= (
                request.max_bytes or len(whole) * 4
            )
            if fits and memory.content not in chosen:
                text, chosen[memory.content] = longer, Injected(**memory.__dict__, why=why)
            if request.moment == "prompt" and len(chosen) == _PROMPT_MEMORIES:
                break
        return (
            Context(context=text + wording.CLOSING, memories=list(chosen.values())) if chosen else Context()
        )

    def _seen(self, scope: Scope) -> _Seen:
        item = self._table.get(_seen_key(scope)) if scope.session_id else None
        return _Seen(item, **item.data) if item else _Seen()

    def _remember(self, scope: Scope, seen: _Seen, given: Sequence[Memory]) -> None:
        if scope.session_id:
            data = {
                "marks": [*seen.marks, *(_mark(memory) for memory in given)][-_SEEN_MARKS:],
                "chains": [*seen.chains, *(memory.chain_id for memory in given)][-100:],
                "compacted_at": seen.compacted_at,
            }
            item = Item(_seen_key(scope), data, expires=self._clock.seconds() + _SEEN_SECONDS)
            self._table.transact(Put.over(seen.item, item))


def _seen_key(scope: Scope) -> Key:
    return Key(f"SEEN#{scope.user_id}", digest(scope.client, scope.session_id))


def _mark(memory: Memory) -> str:
    """By its words: a corrected memory is given again, and a second copy of one is not.

    A summary grows with its session, and is given once all the same.
    """
    return digest(memory.chain_id if memory.origin == "summary" else memory.content)[:16]


def _is_new(scope: Scope, seen: _Seen, memory: Memory) -> bool:
    is_own = (
        scope.session_id is not None
        and memory.session_id == scope.session_id
        and (None in (memory.client, scope.client) or memory.client == scope.client)
        # A memory may have been corrected from elsewhere since. A summary only retells the session.
        and (memory.origin == "summary" or (memory.version == 1 and memory.created_at > seen.compacted_at))
    )
    return not is_own and _mark(memory) not in seen.marks
