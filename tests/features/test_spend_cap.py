import pytest

from agent_recall.features.models.budget import CapReached
from agent_recall.features.models.service import ModelService
from agent_recall.kernel.clock import DAY
from agent_recall.kernel.errors import AppError
from agent_recall.kernel.scope import Scope
from tests.support.distilling import atoms, status, talk
from tests.support.tools import eventually, race
from tests.support.world import ok


def cap(caller, **limits):
    return ok(caller.patch("/api/llm-cap", json=limits))


@pytest.mark.parametrize("limit", [{"tokens": 3400}, {"dollars": 0.032}])
def test_racing_calls_never_pass_the_cap(world, alice, llm, limit):
    """Each may come to 1,102 tokens, or about a cent. None is answered before all have tried."""
    cap(alice, **limit)
    refused = []

    def answer(*_):
        eventually(lambda: len(refused) + len(llm.prompts) == 10)
        return "OK"

    def ask(_):
        try:
            world.services[ModelService].complete(Scope(alice.user_id), "test", "a", "b", max_tokens=1000)
        except CapReached:
            refused.append(True)

    llm.service.answer = answer
    race(10, ask)

    assert (len(llm.prompts), len(refused)) == (3, 7)
    assert ok(alice.get("/api/llm-cap"))["tokens"] == 330


@pytest.mark.parametrize("relief", ["the next day", "a higher cap"])
def test_work_waits_at_the_cap_and_the_user_is_told(world, alice, bob, llm, relief):
    llm.finds("The ledger holds all orders.")
    ok(alice.patch("/api/distill/settings", json={"answerTokens": 100}))
    world.clock.advance(DAY - world.clock.seconds() % DAY)
    cap(alice, tokens=5000)
    llm.service.script = [(200, llm.service.chat(None) | {"usage": {"prompt_tokens": 4000}})]
    world.services[ModelService].complete(Scope(alice.user_id), "test", "a", "b")

    talk(alice, "s1", "The ledger holds all orders.")
    world.go_idle()

    told = status(alice)
    assert (len(llm.prompts), told["waiting"], told["failed"], told["hold"]["cause"]) == (1, 1, 0, "cap")
    assert "5,000 tokens" in told["hold"]["message"]
    assert ok(bob.get("/api/llm-cap"))["tokens"] == 0
    if relief == "the next day":
        world.clock.advance(DAY)
    else:
        cap(alice, tokens=50_000)
    world.settle()
    assert (len(atoms(alice)), status(alice)["hold"]) == (1, None)


def test_a_call_that_may_have_been_paid_for_counts_in_full_and_a_refused_one_does_not(world, alice, llm):
    llm.service.script, llm.service.answer, spent = [(500, {})], lambda *_: None, []
    for _ in range(2):
        with pytest.raises(AppError):
            world.services[ModelService].complete(
                Scope(alice.user_id), "test", "a", "b", max_tokens=1000, seconds=0.5
            )
        spent.append(ok(alice.get("/api/llm-cap"))["tokens"])

    assert spent == [0, 1102]


def test_zero_stops_every_call_and_an_agent_cannot_raise_it(world, alice, llm):
    cap(alice, dollars=0)
    config = ok(alice.get("/api/llm-configs"))["configs"][0]

    assert alice.post(f"/api/llm-configs/{config['id']}/test").json()["error"]["code"] == "SPEND_CAP"
    agent = world.caller(world.token(alice.user_id, "write"))
    assert (agent.patch("/api/llm-cap", json={"dollars": 9}).status_code, llm.prompts) == (403, [])
