"""Distils imported history, on request. Each session is read from where the last request left it."""

from collections.abc import Iterator
from itertools import islice
from math import ceil

from agent_recall.features.distill import prompts, sifting
from agent_recall.features.distill.agenda import Agenda
from agent_recall.features.distill.conversation import spoken
from agent_recall.features.distill.models import Backfill, Estimate
from agent_recall.features.distill.settings import SettingStore
from agent_recall.features.distill.work import Work
from agent_recall.features.history.header import NO_PROJECT, Header, header_of
from agent_recall.features.history.store import HistoryStore
from agent_recall.features.models.service import ModelService
from agent_recall.features.projects.service import ProjectService
from agent_recall.features.recall.wording import tokens
from agent_recall.kernel.errors import NotFound
from agent_recall.kernel.ids import new_id
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.transcripts import client_of
from agent_recall.ports.chat import Tokens
from agent_recall.ports.table import Item, Key, Table, until_settled

_SESSIONS_A_STEP, _MESSAGES_A_BATCH = 50, 300
#: The estimate reads so many sessions, spread over all, and so many messages of each.
_SAMPLED, _SAMPLED_MESSAGES = 40, 600
#: What a call is taken to carry of known memories, and to answer.
_KNOWN_TOKENS, _ANSWER_TOKENS = 500, 400


class Backfilling:
    def __init__(
        self,
        table: Table,
        history: HistoryStore,
        projects: ProjectService,
        models: ModelService,
        settings: SettingStore,
        agenda: Agenda,
    ) -> None:
        self._table = table
        self._history = history
        self._projects = projects
        self._models = models
        self._settings = settings
        self._agenda = agenda

    def estimate(self, scope: Scope, request: Backfill) -> Estimate:
        scope.require("all")
        walk = self._walk(scope, request)
        unread = list(self._unread(scope.user_id, walk, self._history.all(scope.user_id)))
        messages = sum(header.message_count - start for header, start in unread)
        if not walk.use_model or not unread:
            return Estimate(sessions=len(unread), messages=messages, model=None)
        calls, given = until_settled(lambda: self._sampled(scope.user_id, unread, messages))
        one = self._models.price(scope, Tokens(input=given // max(calls, 1), output=_ANSWER_TOKENS))
        dollars, cap = None if one is None else one * calls, self._models.spending(scope).cap
        days = None
        if cap.tokens and cap.dollars:
            days = max(
                ceil(max((given + calls * _ANSWER_TOKENS) / cap.tokens, (dollars or 0) / cap.dollars)), 1
            )
        return Estimate(
            sessions=len(unread),
            messages=messages,
            model=self._models.default(scope).model,
            calls=calls,
            input_tokens=given,
            output_tokens=calls * _ANSWER_TOKENS,
            dollars=dollars,
            days=days,
        )

    def start(self, scope: Scope, request: Backfill) -> Estimate:
        estimate = self.estimate(scope, request)
        self._agenda.add(scope.user_id, [self._walk(scope, request)])
        return estimate

    def walk_on(self, owner: str, walk: Work) -> list[Work]:
        items = self._table.query(f"HISTORY#{owner}", upto=walk.cursor or None, descending=True)
        page, batches, marks = list(islice(items, _SESSIONS_A_STEP + 1)), [], []
        for header, start in self._unread(owner, walk, filter(None, map(header_of, page[:_SESSIONS_A_STEP]))):
            session = {
                "client": client_of(header.source),
                "session_id": header.native_id,
                "transcript": header.id,
            }
            batches += [
                Work(
                    kind="new",
                    name=f"{header.started_at}#{header.id}#{first:09}",
                    start=first,
                    stop=min(first + _MESSAGES_A_BATCH, header.message_count),
                    project_id=header.project_id,
                    use_model=walk.use_model,
                ).model_copy(update=session)
                for first in range(start, header.message_count, _MESSAGES_A_BATCH)
            ]
            ways = {"rules", "model" if walk.use_model else "rules"}
            marks += [Item(_key(owner, way, header.id), {"messages": header.message_count}) for way in ways]
        self._agenda.add(owner, batches)
        self._table.batch(put=marks)
        rest = page[_SESSIONS_A_STEP:]
        return [walk.model_copy(update={"name": new_id(), "cursor": rest[0].key.sk})] if rest else []

    def _walk(self, scope: Scope, request: Backfill) -> Work:
        ids = self._projects.ids(scope, request.project, None, NO_PROJECT) if request.project else None
        if ids == set():
            raise NotFound("You have no project of this name. See them with: agent-recall project list")
        asks = (
            request.use_model
            and self._settings.get(scope.user_id).use_model
            and self._models.is_configured(scope)
        )
        return Work(
            kind="history",
            name=new_id(),
            project_ids=ids and sorted(ids),
            since=request.since or "",
            use_model=asks,
        )

    def _unread(self, owner: str, walk: Work, headers: Iterator[Header]) -> Iterator[tuple[Header, int]]:
        """Each session with its first unread message. A sub-agent's holds no word of the user's."""
        wanted = [
            header
            for header in headers
            if not header.parent_id and not header.hidden and header.last_at >= walk.since
            if walk.project_ids is None or header.project_id in walk.project_ids
        ]
        keys = [_key(owner, "model" if walk.use_model else "rules", header.id) for header in wanted]
        marks = self._table.get_many(keys)
        for header, key in zip(wanted, keys, strict=True):
            if (start := marks[key].data["messages"] if key in marks else 0) < header.message_count:
                yield header, start

    def _sampled(self, owner: str, unread: list[tuple[Header, int]], messages: int) -> tuple[int, int]:
        """The calls, and the tokens that they are given."""
        settings, calls, given, read = self._settings.get(owner), 0, 0, 0
        frame = tokens(prompts.system("extract", settings.extract_prompt)) + _KNOWN_TOKENS
        for header, start in unread[:: ceil(len(unread) / _SAMPLED)]:
            stored = list(islice(self._history.messages(owner, header, start), _SAMPLED_MESSAGES))
            turns, read = list(spoken(header, stored)), read + len(stored)
            texts = {turn.name: turn.text for turn in turns}
            for piece in sifting.pieces(
                turns, sifting.worth_reading(turns, set()), settings.piece_characters
            ):
                calls += 1
                given += frame + sum(tokens(texts[span.turn][span.start : span.stop]) + 8 for span in piece)
        return ceil(calls * messages / max(read, 1)), ceil(given * messages / max(read, 1))


def _key(owner: str, way: str, transcript: str) -> Key:
    return Key(f"READ#{owner}", f"{way}#{transcript}")
