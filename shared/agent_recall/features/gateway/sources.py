"""Defining sources, reading their catalogues, and their switches."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from agent_recall.features.faces.tools import Tool
from agent_recall.features.gateway import refs
from agent_recall.features.gateway.dispatch import Dispatcher
from agent_recall.features.gateway.models import (
    Catalogue,
    Described,
    OneSource,
    Source,
    SourceChange,
    SourceDraft,
    SourceTool,
    StoredSource,
    Target,
)
from agent_recall.features.gateway.store import SourceStore
from agent_recall.features.models.sealing import Sealer
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.errors import Conflict, Forbidden, Invalid, NotFound, SourceFailed
from agent_recall.kernel.purging import Needle, edited
from agent_recall.kernel.redaction import redact
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.wire import LONGEST_TOOL_CALL
from agent_recall.ports.tool_server import Question

_MOST_SOURCES = 50
#: Someone is waiting at a form.
_READING_SECONDS = 25
_UNKNOWN = "There is no such source. See them with search_tools, or: agent-recall gateway list"


@dataclass(frozen=True)
class OwnSource:
    id: str
    name: str
    tools: Mapping[str, Tool]
    #: The gateway shows these tools itself, so a search leaves them out.
    is_direct: bool = False

    @cached_property
    def catalogue(self) -> list[Described]:
        return [Described.model_validate(tool.describe()) for tool in self.tools.values()]

    def with_switches(self, stored: StoredSource | None) -> StoredSource:
        switches = stored.model_dump(include={"enabled", "disabled_tools"}) if stored else {}
        names = {"tool_names": list(self.tools), "tool_count": len(self.tools)}
        return StoredSource.model_validate(
            {"id": self.id, "name": self.name, "transport": "built-in"} | switches | names
        )


class SourceService:
    def __init__(
        self,
        store: SourceStore,
        dispatcher: Dispatcher,
        sealer: Sealer,
        own: Callable[[], Sequence[OwnSource]],
        clock: Clock,
    ) -> None:
        #: The most that one request may wait for a source. The assembly knows.
        self.longest_seconds = LONGEST_TOOL_CALL
        self._store = store
        self._dispatcher = dispatcher
        self._sealer = sealer
        self._own = own
        self._clock = clock

    @cached_property
    def own(self) -> dict[str, OwnSource]:
        """Loaded when first needed: a request that calls no tool does not pay for importing them all."""
        return {source.id: source for source in self._own()}

    def all(self, scope: Scope) -> list[Source]:
        scope.require("all")
        return [Source.model_validate(dict(source)) for source in self.stored(scope)]

    def get(self, scope: Scope, source_id: str) -> OneSource:
        scope.require("all")
        source = self.one(scope, source_id)
        tools = [
            SourceTool(
                **dict(tool),
                tool_ref=refs.join(source.id, tool.name),
                enabled=tool.name not in source.disabled_tools,
            )
            for tool in self.catalogues(scope, [source]).get(source.id, [])
        ]
        return OneSource(source=Source.model_validate(dict(source)), tools=tools)

    def add(self, scope: Scope, draft: SourceDraft) -> OneSource:
        """A source that does not answer is saved with its error. One at a refused address is not saved."""
        scope.require("all")
        source_id, present = refs.id_for(draft.name), self._store.all(scope.user_id)

        def check(before: StoredSource | None) -> None:
            if before:
                raise Conflict("You have a source of this name. Choose another name, or replace that one.")

        check(present.get(source_id))
        if len(present.keys() - self.own.keys()) >= _MOST_SOURCES:
            raise Conflict(f"You have {_MOST_SOURCES} sources. Remove one: agent-recall gateway remove NAME")
        return self._define(scope, source_id, draft, self._target(scope, draft), check)

    def replace(self, scope: Scope, source_id: str, draft: SourceDraft) -> OneSource:
        """Its id and switches stay. So do its secrets if none are given, for the same destination."""
        scope.require("all")
        old, target = self._users_own(scope, source_id), self._target(scope, draft)
        if old.secret_names and draft.headers is None and draft.env is None:
            earlier = self._opened(scope, old)
            if earlier.model_copy(update={"headers": None, "env": None}).model_dump() != target.model_dump():
                raise Invalid("With another address or command, give the headers or variables again.")
            target = earlier
        replaced = self._define(scope, old.id, draft, target, _existing)
        if old.device and old.device != target.device:
            self._dispatcher.stop(scope.user_id, old.id, old.device)
        return replaced

    def refresh(self, scope: Scope, source_id: str) -> OneSource:
        """A failure keeps the catalogue that there is, and is told in `error`."""
        scope.require("all")
        if (source := self.one(scope, source_id)).id not in self.own:
            try:
                catalogue, news = self._read(scope, source.id, self._opened(scope, source))
            except (Forbidden, Conflict) as error:
                catalogue, news = None, {"error": str(error)}

            def note(now: StoredSource | None) -> StoredSource:
                if (now := _existing(now)).sealed != source.sealed:
                    raise Conflict("This source was replaced meanwhile.")
                return now.model_copy(update=news)

            self._store.edit(scope.user_id, source.id, note, catalogue)
        return self.get(scope, source.id)

    def change(self, scope: Scope, source_id: str, change: SourceChange) -> OneSource:
        scope.require("all")
        source = self.one(scope, source_id)
        if unknown := change.tools.keys() - {*source.tool_names, *source.disabled_tools}:
            raise NotFound(f"{source.name} has no tool {redact(min(unknown))}.")
        if change.timeout_seconds and source.id in self.own:
            raise Invalid("A built-in source has no time limit to set.")

        def switch(now: StoredSource | None) -> StoredSource:
            now = self.own[source.id].with_switches(now) if source.id in self.own else _existing(now)
            states = dict.fromkeys(now.disabled_tools, False) | change.tools
            fields = change.model_dump(by_alias=False, exclude_none=True, exclude={"tools"})
            return now.model_copy(
                update=fields | {"disabled_tools": sorted(n for n in states if not states[n])}
            )

        self._store.edit(scope.user_id, source.id, switch)
        if change.enabled is False and source.device:
            self._dispatcher.stop(scope.user_id, source.id, source.device)
        return self.get(scope, source.id)

    def remove(self, scope: Scope, source_id: str) -> None:
        scope.require("all")
        source = self._users_own(scope, source_id)
        self._store.edit(scope.user_id, source.id, lambda _: None)
        if source.device:
            self._dispatcher.stop(scope.user_id, source.id, source.device)

    def holds(self, scope: Scope, needle: Needle) -> bool:
        sources = [source for source in self.stored(scope) if source.id not in self.own]
        parts: list[Any] = [
            [source.id, source.name, source.error, source.disabled_tools] for source in sources
        ]
        parts += [list(dict(t).values()) for tools in self.catalogues(scope, sources).values() for t in tools]
        for source in sources:
            try:
                parts.append(list(dict(self._opened(scope, source)).values()))
            except Conflict:  # Nobody can read it.
                parts.append([source.address, source.cwd, source.secret_names])
        return needle.is_in_json(parts)

    def stored(self, scope: Scope) -> list[StoredSource]:
        """The user's own first. These and the next three are for the gateway, which shows agents less."""
        found = self._store.all(scope.user_id)
        ours = [source.with_switches(found.get(source.id)) for source in self.own.values()]
        return [*(source for source in found.values() if source.transport != "built-in"), *ours]

    def one(self, scope: Scope, source_id: str) -> StoredSource:
        stored = self._store.get(scope.user_id, source_id)
        if source_id in self.own:
            return self.own[source_id].with_switches(stored)
        return _existing(stored if stored and stored.transport != "built-in" else None)

    def catalogues(self, scope: Scope, sources: Sequence[StoredSource]) -> dict[str, list[Described]]:
        ours = {source.id: self.own[source.id].catalogue for source in sources if source.id in self.own}
        return self._store.catalogues(scope.user_id, sources) | ours

    def ask(
        self, scope: Scope, source: StoredSource, tool: str, arguments: Mapping[str, Any]
    ) -> dict[str, Any]:
        scope.require("write")
        question = Question(
            tool, arguments, min(source.timeout_seconds or LONGEST_TOOL_CALL, self.longest_seconds)
        )
        return self._dispatcher.ask(scope.user_id, source.id, self._opened(scope, source), question)

    def _users_own(self, scope: Scope, source_id: str) -> StoredSource:
        if source_id in self.own:
            raise Conflict("A built-in source can only be switched off.")
        return self.one(scope, source_id)

    def _target(self, scope: Scope, draft: SourceDraft) -> Target:
        device = self._dispatcher.device_for(scope, draft.device) if draft.command else None
        return Target.model_validate(dict(draft) | {"device": device})

    def _opened(self, scope: Scope, source: StoredSource) -> Target:
        try:
            opened = self._sealer.open(source.sealed or "", scope.user_id, f"source {source.id}")
        except Conflict:
            raise Conflict(
                "This source cannot be decrypted: the server's secret is not the one that it was saved with. "
                "Remove it, and add it again."
            ) from None
        return Target.model_validate_json(opened)

    def _define(
        self,
        scope: Scope,
        source_id: str,
        draft: SourceDraft,
        target: Target,
        check: Callable[[StoredSource | None], object],
    ) -> OneSource:
        catalogue, news = self._read(scope, source_id, target)
        fields = news | {
            "id": source_id,
            "name": draft.name,
            "transport": "http" if target.url else "stdio",
            "address": target.shown,
            "secret_names": sorted(map(redact, target.secrets)),
            "device": target.device,
            "cwd": target.cwd and redact(target.cwd),
            "timeout_seconds": draft.timeout_seconds,
            "sealed": self._sealer.seal(target.model_dump_json(), scope.user_id, f"source {source_id}"),
        }

        def define(before: StoredSource | None) -> StoredSource:
            check(before)
            return StoredSource.model_validate(dict(before or {}) | fields)

        self._store.edit(scope.user_id, source_id, define, catalogue)
        return self.get(scope, source_id)

    def _read(
        self, scope: Scope, source_id: str, target: Target
    ) -> tuple[Catalogue | None, dict[str, str | None]]:
        """The catalogue, if it could be read, and what to note of the try."""
        question = Question(None, {}, min(_READING_SECONDS, self.longest_seconds))
        try:
            told = Catalogue.model_validate(self._dispatcher.ask(scope.user_id, source_id, target, question))
        except SourceFailed as error:
            return None, {"error": str(error)}
        except ValidationError:
            return None, {"error": "Its list of tools is not valid. A tool's name takes 1 to 128 characters."}
        tools = {
            tool.name: Described.model_validate(edited(tool.model_dump(), redact) | {"name": tool.name})
            for tool in told.tools
        }
        return Catalogue(tools=list(tools.values())), {"error": None, "refreshed_at": self._clock.stamp()}


def _existing(source: StoredSource | None) -> StoredSource:
    if source is None:
        raise NotFound(_UNKNOWN)
    return source
