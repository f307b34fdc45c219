"""An agent on a user's device as their model. The test plays the runner."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from agent_recall.features.models.service import ModelService
from agent_recall.kernel.errors import Unavailable
from agent_recall.kernel.scope import Scope
from tests.support.distilling import atoms, status, talk
from tests.support.remains import holders
from tests.support.tools import eventually
from tests.support.world import local_only, ok

MODELS = "/api/llm-configs"
SAID = "We decided that migrations run through Flyway."


@pytest.fixture
def runner(world, alice):
    body = {"id": "d1", "name": "laptop", "platform": "linux", "kinds": ["model", "providers"]}
    return world.caller(ok(alice.post("/api/devices", json=body))["secret"])


@pytest.fixture
def config(alice, runner):
    return ok(alice.post(MODELS, json={"provider": "codex", "model": "default"}))["config"]


def answered(runner, ask, **result):
    """What `ask` gives, and what the runner was asked."""

    def lease():
        return (taken := ok(runner.post("/api/devices/d1/lease", json={})))["job"] and taken

    with ThreadPoolExecutor() as pool:
        asking, taken = pool.submit(ask), eventually(lease)
        ok(runner.post(f"/api/jobs/{taken['job']['id']}/finish", json={"attempt": 1, "result": result}))
        return asking.result(), taken["private"]


def test_distilling_waits_for_the_runner_goes_on_when_it_is_back_and_leaves_no_job(
    world, alice, runner, config
):
    ok(runner.patch("/api/devices/d1", json={"stopped": True}))
    talk(alice, "s1", SAID)
    world.settle()
    assert "laptop, which is offline" in status(alice)["hold"]["message"]
    assert ok(alice.get("/api/llm-cap"))["tokens"] == 0

    ok(runner.post("/api/devices/d1/lease", json={}))
    assert status(alice)["hold"] is None
    found = f'{{"memories": [{{"quote": "{SAID}", "content": "Migrations run through Flyway."}}]}}'
    _, question = answered(runner, world.settle, text=found, tokens=[70, 20, 0, 10])

    assert question["client"] == "codex"
    assert SAID in question["prompt"]
    assert "Migrations run through Flyway." in [atom["content"] for atom in atoms(alice)]
    assert ok(alice.get("/api/llm-cap"))["tokens"] == 100
    assert ok(alice.get("/api/devices/d1/jobs"))["jobs"] == []


@local_only
def test_failures_are_told_by_their_cause_and_the_cap_holds(world, alice, runner, config):
    def trial():
        return alice.post(f"{MODELS}/{config['id']}/test")

    for cause, code in {"setup": 422, "request": 422, "limit": 429, "away": 503}.items():
        reply, _ = answered(runner, trial, problem="codex failed.", cause=cause)
        assert (reply.status_code, reply.json()["error"]["message"]) == (code, "codex failed.")
    with pytest.raises(Unavailable, match="did not take the question"):
        world.services[ModelService].complete(Scope(alice.user_id), "test", "", "Hello.", seconds=0.05)
    assert ok(alice.get("/api/llm-cap"))["tokens"] == 0

    ok(alice.patch("/api/llm-cap", json={"tokens": 3000}))
    assert trial().json()["error"]["code"] == "SPEND_CAP"
    assert ok(alice.get("/api/devices/d1/jobs"))["jobs"] == []
    ok(runner.patch("/api/devices/d1", json={"kinds": ["import"]}))
    assert "runner allow --kind model" in trial().text
    ok(alice.delete("/api/devices/d1"))
    assert "was removed" in trial().text


@local_only
def test_an_agent_takes_a_device_of_its_user_and_no_key(alice, bob, config):
    codex, address = {"provider": "codex", "model": "default"}, f"{MODELS}/{config['id']}"

    assert (config["device"], config["deviceName"]) == ("d1", "laptop")
    assert "you have none" in bob.post(MODELS, json=codex).text
    assert bob.post(MODELS, json=codex | {"device": "d1"}).status_code == 404
    assert "its own sign-in" in alice.post(MODELS, json=codex | {"apiKey": "k"}).text
    assert ok(alice.patch(address, json={"provider": "openai", "apiKey": "k"}))["config"]["device"] is None
    assert "Give no device" in alice.patch(address, json={"device": "d1", "apiKey": "k"}).text
    changed = ok(alice.patch(address, json={"provider": "claude-code"}))["config"]
    assert (changed["device"], changed["apiKeyPreview"]) == ("d1", None)


def test_a_key_on_its_way_to_a_device_is_for_its_runner_alone(world, alice, runner, visitor):
    key, fields = "zqxwalrus-key", {"action": "add", "client": "codex", "name": "other"}
    agents = world.caller(world.token(alice.user_id, "write"))
    body = {"kind": "providers", "arguments": fields, "private": {"apiKey": key}}
    assert agents.post("/api/devices/d1/jobs", json=body).status_code == 403
    assert agents.post("/devices/d1/providers", data=fields).status_code == 403

    replies = [
        alice.post("/api/devices/d1/jobs", json=body),
        visitor.post("/devices/d1/providers", **fields, apiKey=key),
        alice.get("/api/devices/d1/jobs"),
    ]

    assert [reply.is_success and key not in reply.text for reply in replies] == [True] * 3
    assert holders(world, key) == []
    assert agents.post("/api/devices/d1/lease", json={}).status_code == 403
    for _ in range(2):
        assert ok(runner.post("/api/devices/d1/lease", json={}))["private"] == {"apiKey": key}
