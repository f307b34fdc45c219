"""Where a user's requests go, and with which stored key."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from agent_recall.features.access.rosters import Rosters
from agent_recall.features.accounts.service import AccountService
from agent_recall.features.gateway.networks import NetworkService
from agent_recall.features.models.sealing import Sealer
from agent_recall.features.models.service import ModelService
from agent_recall.features.proxy.models import Upstream, UpstreamDraft
from agent_recall.kernel.errors import Conflict, Forbidden, Invalid, NotFound
from agent_recall.kernel.scope import Scope, is_agent
from agent_recall.ports.table import Item, Key, Put, Table, until_settled

#: The models whose key serves where none is stored for the upstream.
_PROVIDERS = {"anthropic": ("anthropic",), "openai": ("openai", "compatible")}
_KEY_HEADERS = {"anthropic": "x-api-key", "openai": "authorization"}
_MOST = 30

Stored = dict[str, dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Destination:
    url: str
    key: str | None = field(default=None, repr=False)
    #: Where the key goes. With None, it goes where the client put our token.
    key_header: str | None = None
    #: Raises Forbidden for an IP address that is refused. None where an admin has chosen the URL.
    admit: Callable[[str], None] | None = None


def _key(user_id: str) -> Key:
    return Key(f"USER#{user_id}", "UPSTREAMS")


class UpstreamService:
    def __init__(
        self,
        table: Table,
        people: tuple[AccountService, Rosters],
        models: ModelService,
        networks: NetworkService,
        sealer: Sealer,
        roots: Mapping[str, str],
    ) -> None:
        """`roots` has the addresses of `anthropic` and `openai`, which every user has."""
        self._table = table
        self._accounts, self._rosters = people
        self._models = models
        self._networks = networks
        self._sealer = sealer
        self._roots = roots

    def all(self, scope: Scope) -> list[Upstream]:
        stored = self._stored(self._person(scope))
        return [self._shown(name, stored.get(name, {})) for name in {**self._roots, **stored}]

    def save(self, scope: Scope, name: str, draft: UpstreamDraft) -> Upstream:
        """A stored key goes only where it was first sent. Otherwise a change of address would reveal it."""
        scope.require("all")

        def edit(stored: Stored) -> None:
            old, root = stored.get(name, {}), self._roots.get(name)
            if not (url := draft.base_url or old.get("url") or root):
                raise Invalid("Give a base URL: the one that the client would use without the proxy.")
            if not old and len(stored) >= _MOST:
                raise Conflict(f"You have {_MOST} upstreams. Remove one: agent-recall proxy remove NAME")
            url = url.removesuffix("/v1") if root else url
            entry = {"url": None if url == root else url}
            sealed = draft.api_key and self._sealer.seal(draft.api_key, scope.user_id, f"upstream {name}")
            is_kept = draft.api_key is None and old.get("url") == entry["url"]
            stored[name] = entry | {"sealed": old.get("sealed") if is_kept else sealed}

        return self._shown(name, self._edit(scope, edit)[name])

    def remove(self, scope: Scope, name: str) -> None:
        scope.require("all")

        def edit(stored: Stored) -> None:
            if stored.pop(name, None) is None:
                raise NotFound("You have stored no upstream of this name. See yours: agent-recall proxy list")

        self._edit(scope, edit)

    def destination(self, scope: Scope, name: str, path: str, *, needs_key: bool) -> Destination:
        """`path` is what follows the name. An agent's requests go where its owner's do."""
        person = self._person(scope)
        entry, key = self._stored(person).get(name, {}), None
        if not (base := entry.get("url") or self._roots.get(name)):
            raise NotFound(
                "You have no upstream of this name. Add it: agent-recall proxy set NAME --base-url URL"
            )
        if needs_key:
            scope.require("write")
            if entry.get("sealed"):
                key = self._sealer.open(entry["sealed"], person.user_id, f"upstream {name}")
            elif name in self._roots and not entry.get("url"):
                base, path, key = self._of_a_model(person, name, path)
        is_trusted = base.removesuffix("/v1") in self._roots.values() or self._accounts.user(person).is_admin
        return Destination(
            base + path, key, _KEY_HEADERS.get(name), None if is_trusted else self._networks.guard()
        )

    def as_agent(self, scope: Scope, name: str) -> Scope:
        """The caller's own agent of this name or id."""
        scope.require("all")
        own = (
            agent for agent in self._rosters.reader(scope.user_id).agents() if agent.owner_id == scope.user_id
        )
        found = [agent for agent in own if name.casefold() in (agent.id.casefold(), agent.name.casefold())]
        if len(found) != 1:
            raise NotFound("You own no agent of this name, or several. Give its id, or use its own token.")
        return Scope(found[0].id, "write", scope.token_id)

    def _of_a_model(self, person: Scope, name: str, path: str) -> tuple[str, str, str | None]:
        endpoint = self._models.endpoint(person, _PROVIDERS[name])
        if endpoint is None:
            raise Forbidden(
                f"No key is stored for {name}. Store one: agent-recall proxy set {name} --key. "
                "Or send your own key, and our token in x-agent-recall-token."
            )
        if not endpoint.base_url:
            return self._roots[name], path, endpoint.api_key
        if name == "openai":  # Its base URL holds the version.
            return endpoint.base_url, path.removeprefix("/v1"), endpoint.api_key
        return endpoint.base_url.removesuffix("/v1"), path, endpoint.api_key

    def _person(self, scope: Scope) -> Scope:
        if not is_agent(scope.user_id):
            return scope
        agents = self._rosters.reader(scope.user_id).agents()
        return next((Scope(agent.owner_id) for agent in agents if agent.id == scope.user_id), scope)

    def _stored(self, scope: Scope) -> Stored:
        return dict(item.data) if (item := self._table.get(_key(scope.user_id))) else {}

    def _edit(self, scope: Scope, edit: Callable[[Stored], None]) -> Stored:
        def attempt() -> Stored:
            seen = self._table.get(_key(scope.user_id))
            edit(stored := dict(seen.data) if seen else {})
            self._table.transact(Put.over(seen, Item(_key(scope.user_id), stored)))
            return stored

        return until_settled(attempt)

    def _shown(self, name: str, entry: Mapping[str, Any]) -> Upstream:
        return Upstream(
            name=name,
            base_url=entry.get("url") or self._roots[name],
            has_key=bool(entry.get("sealed")),
            is_stored=bool(entry),
        )
