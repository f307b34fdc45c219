import pytest

from agent_recall.ports.orchestrator import Flows
from agent_recall.server.wiring import Ports


@pytest.fixture
def steps(world, monkeypatch):
    """The steps of a flow called `test`."""
    monkeypatch.setitem(world.services[Flows]._steps, "test", steps := [])
    return steps


def test_steps_run_in_order_and_hand_their_state_on(world, steps):
    seen = []
    steps += [lambda state: {"sum": state["n"] + 1}, lambda _: None, seen.append]

    world.services[Ports].orchestrator.start("test", {"n": 1})

    assert (seen, world.owner.get("/api/status").json()["pendingJobs"]) == ([], 1)
    world.settle()
    assert (seen, world.owner.get("/api/status").json()["pendingJobs"]) == ([{"n": 1, "sum": 2}], 0)


def test_a_step_runs_again_for_as_long_as_it_asks_to(world, steps):
    seen = []
    steps += [lambda state: {"n": state["n"] + 1, "again": state["n"] < 3}, seen.append]

    world.services[Ports].orchestrator.start("test", {"n": 1})
    world.settle()

    assert seen == [{"n": 4}]


@pytest.mark.parametrize("backend", ["local"])
def test_only_the_step_that_failed_runs_again(world, steps):
    """For Step Functions, tests/aws shows this on the real machine."""
    ran = []
    steps += [
        lambda _: ran.append("first"),
        lambda _: ran.append("second") or {"quotient": 1 / (len(ran) - 2)},
    ]

    world.services[Ports].orchestrator.start("test", {})
    world.go_idle()

    assert ran == ["first", "second", "second"]
