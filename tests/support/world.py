"""The whole server in this process, on either back end, with a clock that tests can move."""

from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from agent_recall.features.accounts.models import TokenDraft
from agent_recall.features.accounts.service import AccountService
from agent_recall.features.accounts.tokens import TokenService
from agent_recall.kernel.ids import new_id
from agent_recall.kernel.scope import Scope
from agent_recall.ports.embedder import NoEmbedder
from agent_recall.server.wiring import Ports
from tests.support.backends import AwsBackend, LocalBackend
from tests.support.tools import MovableClock, contents

PASSWORD = "correct horse battery"


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


class Caller(TestClient):
    """An HTTP client, with short words for the requests that tests make most."""

    def save(self, content, **fields):
        return ok(self.post("/api/memories", json={"content": content, **fields}))["memory"]

    def load(self, texts, **fields):
        rows = [{"content": text, **fields} for text in texts]
        return ok(self.post("/api/memories/import", json={"memories": rows}))

    def listed(self, **query):
        return contents(ok(self.get("/api/memories", params=query))["memories"])

    def recall(self, query, limit=10, **wanted):
        body = {"query": query, "limit": limit, "filter": wanted}
        return contents(ok(self.post("/api/memories/recall", json=body))["memories"])

    def context(self, query, **fields):
        return ok(self.post("/api/hooks/context", json={"query": query, **fields}))

    def injected(self, query, **fields):
        return contents(self.context(query, **fields)["memories"])

    def event(self, hook, content, **fields):
        body = {"eventId": new_id(), "hook": hook, "content": content, **fields}
        return self.post("/api/hooks/events", json=body)

    def stats(self):
        return ok(self.get("/api/memories/stats"))["stats"]


class World:
    def __init__(self, backend, folder, stack):
        self.folder, self.clock, self._stack = folder, MovableClock(), stack
        self.backend = {"local": LocalBackend, "aws": AwsBackend}[backend](folder, self.clock, stack)
        self.start(NoEmbedder())
        self.owner = self.caller(self.token(self.services[AccountService].owner().user_id))

    def start(self, embedder, **options):
        """Start, or start again on the same data. Callers that exist go on working."""
        self.services, self.app = self.backend.start(embedder, options)
        self.table, self.blobs = self.services[Ports].table, self.services[Ports].blobs

    def settle(self):
        """Do the background work that is due."""
        self.backend.settle()

    def go_idle(self):
        self.settle()
        self.clock.advance(360)
        self.settle()

    def openapi(self):
        return ok(self.caller().get("/openapi.json"))

    def token(self, user_id, rights="all"):
        return (
            self.services[TokenService].issue(Scope(user_id), TokenDraft(name="test", rights=rights)).secret
        )

    def caller(self, token=None, **headers):
        async def app(*arguments):
            await self.app(*arguments)

        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        client = Caller(app, base_url="http://127.0.0.1", headers=bearer | headers)
        return self._stack.enter_context(client)

    def user(self, name):
        body = {"email": f"{name}@example.com", "password": PASSWORD}
        user_id = ok(self.owner.post("/api/admin/users", json=body))["user"]["id"]
        caller = self.caller(self.token(user_id))
        caller.user_id, caller.email = user_id, body["email"]
        return caller


@pytest.fixture(params=["local", "aws"])
def backend(request):
    if request.param == "aws":
        request.getfixturevalue("aws")
    return request.param


@pytest.fixture
def new_world(backend, tmp_path):
    with ExitStack() as stack:
        yield lambda name: World(backend, tmp_path / name, stack)


@pytest.fixture
def world(new_world):
    """Keyword search alone. A test that needs vectors asks for `with_model` too."""
    return new_world("first")


@pytest.fixture
def with_model(world, model):
    world.start(model)
    world.settle()


@pytest.fixture
def alice(world):
    return world.user("alice")


@pytest.fixture
def bob(world):
    return world.user("bob")


#: For a rule that no back end has a part in.
local_only = pytest.mark.parametrize("backend", ["local"], indirect=True)
