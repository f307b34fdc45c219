"""Reranking may improve a search, and may never break one: whatever goes wrong, the fused order stands."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from agent_recall.features.models.sealing import Sealer, preview
from agent_recall.features.models.service import ModelService
from agent_recall.features.rerank.chat import ChatReranker
from agent_recall.features.rerank.models import Reranked, SettingsChange, StoredSettings, UserSettings
from agent_recall.kernel.errors import AppError, Conflict, Invalid, Unexpected
from agent_recall.kernel.scope import Scope
from agent_recall.ports.chat import Endpoint, ModelFailed
from agent_recall.ports.reranker import ConnectReranker, Reranker
from agent_recall.ports.table import Item, Key, Put, Table, until_settled

log = logging.getLogger(__name__)

#: How many hits are worth reranking, however few are asked for.
DEPTH = 20
_MAX_CHARACTERS = 2000
_NO_LOCAL = (
    "This server has no local reranker: AWS runs none, and AGENT_RECALL_RERANKER=off turns it off. "
    "Choose api or chat with: agent-recall model rerank KIND"
)


def _key(scope: Scope) -> Key:
    return Key(f"USER#{scope.user_id}", "RERANK")


def _stored(item: Item | None) -> StoredSettings:
    return StoredSettings.model_validate(item.data if item else {})


class RerankService:
    def __init__(
        self,
        table: Table,
        models: ModelService,
        local: Reranker | None,
        connect: ConnectReranker,
        secret: Callable[[], str],
    ) -> None:
        self._table = table
        self._models = models
        self._local = local
        self._connect = connect
        self._sealer = Sealer(secret)
        # It starts threads only as they are needed. As many as may be answering requests.
        self._pool = ThreadPoolExecutor(40, "rerank")

    def is_wanted(self, scope: Scope, asked: bool | None) -> bool:
        return self._read(scope).rerank_enabled if asked is None else asked

    def rerank(self, scope: Scope, query: str, texts: Sequence[str], asked: bool | None) -> Reranked:
        """`texts` are in the fused order. `asked=None` follows the settings."""
        if asked is False or not texts:
            return Reranked()
        settings, name = self._read(scope), None
        if not (asked or settings.rerank_enabled):
            return Reranked()
        seconds, cut = settings.rerank_timeout_ms / 1000, [text[:_MAX_CHARACTERS] for text in texts]
        try:
            reranker = self._reranker(scope, settings)
            name = reranker.name
            # In another thread, because no adapter can stop a name's look-up or a trickle of headers.
            scoring = self._pool.submit(reranker.score, query[:_MAX_CHARACTERS], cut, seconds)
            try:
                return Reranked(_holding_places(scoring.result(seconds), name), name)
            finally:
                scoring.cancel()
        except TimeoutError:
            cause = (
                f"{name} did not answer within {seconds:g} seconds. "
                "Allow more with: agent-recall model rerank --seconds N"
            )
        except AppError as error:
            cause = str(error)
        except Exception:
            log.exception("A reranker failed.")
            cause = str(Unexpected())
        return Reranked(None, name, f"Not reranked: {cause}")

    def settings(self, scope: Scope) -> UserSettings:
        scope.require("all")
        return self._shown(self._read(scope))

    def change(self, scope: Scope, change: SettingsChange) -> UserSettings:
        scope.require("all")

        def attempt() -> StoredSettings:
            seen = self._table.get(_key(scope))
            new = self._changed(scope, _stored(seen), change)
            self._table.transact(Put.over(seen, Item(_key(scope), new.model_dump(by_alias=False))))
            return new

        settings = until_settled(attempt)
        if self._local and settings.rerank_enabled and settings.rerank_kind == "local":
            self._local.prepare()
        return self._shown(settings)

    def _read(self, scope: Scope) -> StoredSettings:
        return _stored(self._table.get(_key(scope)))

    def _shown(self, settings: StoredSettings) -> UserSettings:
        local = self._local.name if self._local else None
        return UserSettings.model_validate(dict(settings) | {"rerank_local_model": local})

    def _changed(self, scope: Scope, old: StoredSettings, change: SettingsChange) -> StoredSettings:
        given = {name: value for name, value in change if value is not None}
        key = given.pop("rerank_api_key", None)
        new = old.model_copy(update=given)
        new.rerank_model = new.rerank_model or None
        if "rerank_base_url" in change.model_fields_set and change.rerank_base_url != old.rerank_base_url:
            new.rerank_base_url = change.rerank_base_url
            # A stored key goes only where it was first sent. Otherwise a change of address would reveal it.
            if key is None and old.sealed_key and new.rerank_base_url:
                raise Invalid("With another base URL, give the API key again, or clear it.")
            key = key or ""
            if not change.rerank_kind and (new.rerank_base_url or old.rerank_kind == "api"):
                new.rerank_kind = "api" if new.rerank_base_url else "local"
        if key and not new.rerank_base_url:
            raise Invalid("Give the base URL that the API key is for.")
        if key is not None:
            new.sealed_key = self._sealer.seal(key, scope.user_id, "rerank") if key else None
            new.rerank_api_key_preview = preview(key)
        if new.rerank_kind == "api" and not (new.rerank_base_url and new.rerank_model):
            raise Invalid("A rerank API needs a base URL and a model.")
        if new.rerank_enabled and new.rerank_kind == "local" and not self._local:
            raise Conflict(_NO_LOCAL)
        return new

    def _reranker(self, scope: Scope, settings: StoredSettings) -> Reranker:
        if settings.rerank_kind == "local":
            if not self._local:
                raise Conflict(_NO_LOCAL)
            return self._local
        scope.require("write")  # As with every model: a token that may only read spends no money.
        if settings.rerank_kind == "chat":
            complete = partial(self._models.complete, scope, "rerank")
            return ChatReranker(self._models.default(scope).model, complete)
        try:
            key = settings.sealed_key and self._sealer.open(settings.sealed_key, scope.user_id, "rerank")
        except Conflict:
            raise Conflict(
                "The rerank API's key cannot be decrypted, since the server's secret has changed. "
                "Give it again: agent-recall model rerank api --base-url URL"
            ) from None
        return self._connect(
            Endpoint("compatible", settings.rerank_model or "", settings.rerank_base_url, key)
        )


def reordered(scores: Sequence[float | None], timely: Sequence[bool]) -> list[int]:
    """The new order of hits that come in the fused order. What has no score follows the rest.

    A reranker sees no dates. So the hits from the days that a query names trade places only with each other.
    """
    by_score = sorted(range(len(scores)), key=lambda at: 1 if (score := scores[at]) is None else -score)
    queues = {side: iter([at for at in by_score if timely[at] == side]) for side in (False, True)}
    return [next(queues[side]) for side in timely]


def _holding_places(scores: Sequence[float | None], model: str) -> list[float]:
    """A model has no say on a text that it cannot read, which gets the score that keeps it where it is."""
    if not (best := sorted((score for score in scores if score is not None), reverse=True)):
        raise ModelFailed(f"{model} does not know the results' language. Choose a reranker that does.")
    filled, above = [], 0
    for score in scores:
        neighbours = best[max(above - 1, 0) : above + 1]
        filled.append(sum(neighbours) / len(neighbours) if score is None else score)
        above += score is not None
    return filled
