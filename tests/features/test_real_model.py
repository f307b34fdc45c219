"""Distilling with a real model, so small that it seldom does as it is told. Nothing may come of that."""

import re

import pytest

from agent_recall.backends.models.providers import connect
from agent_recall.features.distill.worker import MAX_ATTEMPTS
from agent_recall.kernel.clock import MINUTE
from agent_recall.ports.chat import Endpoint
from tests.support.distilling import atoms, briefing, status, talk
from tests.support.tools import contents
from tests.support.world import local_only, ok

pytestmark = pytest.mark.xdist_group("small-model")

SESSIONS = {
    "first": [
        ("user", "We use npm."),
        ("agent", "Understood."),
        ("user", "After the outage the orders ended up living in the ledger schema."),
    ],
    "second": [("user", "We moved to pnpm.")],
}


def test_the_converted_model_makes_sense(small_model):
    model = connect(Endpoint("compatible", small_model["model"], small_model["baseUrl"], None))

    answer = model.complete("", "What is the capital of France?", max_tokens=300, seconds=120)

    assert "Paris" in answer.text


@local_only
def test_the_work_ends_and_nothing_is_invented_or_lost(world, alice, small_model):
    ok(alice.post("/api/llm-configs", json=small_model))
    ok(alice.patch("/api/distill/settings", json={"answerTokens": 100}))
    for session, turns in SESSIONS.items():
        talk(alice, session, *turns)
        for _ in range(MAX_ATTEMPTS):
            world.settle()
            world.clock.advance(2 * MINUTE)

    told, usage = status(alice), ok(alice.get("/api/llm-usage"))
    assert (told["gathering"], told["waiting"], told["hold"]) == (0, 0, None)
    assert not [failure for failure in told["failures"] if "server failed" in failure["problem"]]
    assert len(SESSIONS) <= usage["byCapability"]["distill"]["calls"] <= MAX_ATTEMPTS * len(SESSIONS)
    assert all(call["usage"]["output"] > 0 for call in usage["logs"])
    assert told["spending"]["tokens"] == usage["totalTokens"] > 0

    stored = atoms(alice, includeSuperseded=True)
    assert {"We use npm.", "We moved to pnpm."} <= set(contents(stored))
    for memory in stored:
        assert memory["sources"]
        for source in memory["sources"]:
            turns = SESSIONS[source["sessionId"]]
            assert any(source["quote"] in text for by, text in turns if by == source["saidBy"])
    assert {text for turns in SESSIONS.values() for _, text in turns} <= set(alice.listed(origin="hook"))

    for context in briefing(alice), alice.context("Do we use npm or pnpm?", project="web")["context"]:
        assert "pnpm" in context
        assert not re.search(r"\bnpm\b", context)
