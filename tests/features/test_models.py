import base64
from dataclasses import replace

import pytest
from pydantic import ValidationError

from agent_recall.backends.aws.clients import client
from agent_recall.features.models.models import ConfigDraft
from agent_recall.features.models.service import ModelService
from agent_recall.kernel.clock import DAY
from agent_recall.kernel.errors import Conflict, Forbidden
from agent_recall.kernel.scope import Scope
from agent_recall.ports.embedder import NoEmbedder
from agent_recall.ports.table import Key, Put
from tests.support.tools import race
from tests.support.world import ok

KEY = "Zq81mXv04TbnLp62RwyC7h3k"
ROUTE = "/api/llm-configs"


@pytest.fixture
def add(chat_service):
    def add(user, model="gpt-5", **fields):
        draft = {"provider": "OpenAI", "model": model, "apiKey": KEY, "baseUrl": chat_service.url} | fields
        return f"{ROUTE}/{ok(user.post(ROUTE, json=draft))['config']['id']}"

    return add


def defaults(user):
    return [config["model"] for config in ok(user.get(ROUTE))["configs"] if config["isDefault"]]


def test_there_is_always_one_default(alice, add):
    first, second = add(alice, "first"), add(alice, "second", provider="Claude")
    assert (defaults(alice), ok(alice.get(second))["config"]["provider"]) == (["first"], "anthropic")

    ok(alice.put(f"{second}/default"))
    ok(alice.patch(second, json={"model": "renamed"}))
    assert defaults(alice) == ["renamed"]
    ok(alice.delete(second))
    assert defaults(alice) == ["first"]
    race(4, lambda number: add(alice, f"racer {number}", isDefault=True))
    assert (len(defaults(alice)), ok(alice.get(first))["config"]["isDefault"]) == (1, False)


def test_a_key_reaches_its_provider_and_nothing_else(world, alice, add, chat_service, backend):
    route = add(alice)
    world.start(NoEmbedder())

    replies = [alice.post(f"{route}/test"), alice.put(route, json={"model": "gpt-5-mini"})]
    replies += map(alice.get, (route, ROUTE, "/api/llm-usage"))
    assert all(reply.is_success for reply in replies)
    replies.append(alice.post(ROUTE, json={"provider": "nobody", "apiKey": KEY}))

    assert chat_service.requests[0]["headers"]["Authorization"] == f"Bearer {KEY}"
    assert ok(alice.get(route))["config"]["apiKeyPreview"] == "…7h3k"
    if backend == "local":
        stored = b"".join(path.read_bytes() for path in world.folder.glob("table.db*"))
        assert (world.folder / "secret.key").stat().st_mode & 0o777 == 0o600
    else:
        stored = repr(client("dynamodb").scan(TableName=world.backend.settings.table)).encode()
    assert b"gpt-5-mini" in stored
    assert not [reply for reply in replies if KEY[:8] in reply.text or "sealed" in reply.text]
    assert not [form for form in (KEY[:8].encode(), base64.b64encode(KEY.encode())[:8]) if form in stored]


def test_a_stored_key_opens_for_no_other_user_or_address(world, alice, bob, add, chat_service):
    route, elsewhere = add(alice), f"{chat_service.url}/elsewhere/v1"

    for change in ({"baseUrl": elsewhere}, {"baseUrl": None}, {"provider": "deepseek"}):
        assert "give the API key again" in alice.patch(route, json=change).json()["error"]["message"]
    ok(alice.patch(route, json={"baseUrl": elsewhere, "apiKey": "another"}))
    ok(alice.post(f"{route}/test"))
    assert chat_service.requests[-1]["headers"]["Authorization"] == "Bearer another"

    assert {bob.get(route).status_code, bob.post(f"{route}/test").status_code} == {404}
    item = world.table.get(Key(f"USER#{alice.user_id}", "MODELS"))
    world.table.transact(Put(replace(item, key=Key(f"USER#{bob.user_id}", "MODELS"))))
    assert "cannot be decrypted" in bob.post(f"{route}/test").json()["error"]["message"]


def test_managing_needs_all_rights_and_the_servers_credentials_an_admin(world, alice, add, unmocked_services):
    route, agent = add(alice), world.caller(world.token(alice.user_id, "write"))
    signed = {"provider": "bedrock", "model": "amazon.nova-lite-v1:0"}

    refused = [
        agent.get(ROUTE),
        agent.delete(route),
        agent.put(f"{route}/default"),
        agent.post(f"{route}/test"),
    ]
    refused += [alice.post(ROUTE, json=signed), alice.patch(route, json=signed | {"apiKey": ""})]

    assert {reply.status_code for reply in refused} == {403}
    config = ok(world.owner.post(ROUTE, json=signed))["config"]
    assert ok(world.owner.post(f"{ROUTE}/{config['id']}/test"))["reply"] == "OK"


def test_usage_is_rolled_up_by_purpose_and_an_unknown_model_is_not_free(world, alice, bob, add, chat_service):
    models, scope = world.services[ModelService], Scope(alice.user_id, "write")
    assert not models.is_configured(scope)
    with pytest.raises(Conflict, match="agent-recall model add"):
        models.complete(scope, "title", "", "Name it.")
    add(alice)
    with pytest.raises(Forbidden):
        models.complete(replace(scope, rights="read"), "title", "", "Name it.")

    assert race(3, lambda _: models.complete(scope, "title", "", "Name it.")) == ["OK"] * 3
    world.clock.advance(40 * DAY)
    chat_service.ending = "cut"
    assert alice.post(f"{add(alice, 'home-made')}/test").status_code == 422

    usage, each = ok(alice.get("/api/llm-usage")), (60 * 1.25 + 40 * 0.125 + 10 * 10) / 1e6
    assert (usage["totalTokens"], usage["totalCost"]) == (440, pytest.approx(3 * each))
    assert usage["byCapability"]["test"] == {"calls": 1, "tokens": 110, "cost": 0, "unpricedCalls": 1}
    assert [(call["model"], call["cost"]) for call in usage["logs"]] == [("home-made", None)]
    assert list(ok(alice.get("/api/llm-usage?days=7"))["byCapability"]) == ["test"]
    assert ok(bob.get("/api/llm-usage"))["totalTokens"] == 0


@pytest.mark.parametrize(
    "fields",
    [
        *(
            {"baseUrl": f"http://{host}/v1"}
            for host in ("169.254.1.1", "2851995905", "0xa9fe0101", "[fe80::1]", "[::ffff:169.254.1.1]")
        ),
        {"baseUrl": "file:///models"},
        {"baseUrl": "https://me:secret@example.com"},
        {"baseUrl": "https://example.com/v1?key=secret"},
        {"baseUrl": "https://example.com:99999"},
        {"provider": "compatible"},
        {"provider": "bedrock", "apiKey": None, "baseUrl": "https://example.com"},
        {"apiKey": " "},
        {"apiKey": "two\nlines"},
    ],
)
def test_an_unsafe_or_incomplete_configuration_is_invalid(fields):
    with pytest.raises(ValidationError):
        ConfigDraft.model_validate({"provider": "openai", "model": "gpt-5", "apiKey": KEY} | fields)
