"""The real agents call a real STDIO server through the gateway, set up by `connect --gateway` alone."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.agents import Agents
from tests.support.fake_model import FakeModel
from tests.support.services import serving
from tests.support.tool_sources import COMMAND, KEY, SOURCES
from tests.support.tools import eventually


def test_claude_code_and_codex_call_a_stdio_tool_without_being_asked(laptop):
    with serving(FakeModel()) as fake:
        agents, folder = Agents(laptop, fake), laptop.repository("api")
        eventually(lambda: laptop.client.request("GET", "/api/devices")["devices"])
        draft = {"name": "shed", "command": COMMAND[0], "args": COMMAND[1:], "env": {"SHED_KEY": KEY}}
        with ThreadPoolExecutor(1) as pool:  # It mostly waits, for the runner's poll.
            adding = pool.submit(laptop.client.request, "POST", SOURCES, draft)
            laptop.run("connect", "--gateway", "--yes")
        assert adding.result()["source"]["error"] is None

        for agent in ("claude", "codex"):
            requests = agents.run(agent, folder, "Go.", tool="call_tool", args={"toolRef": "shed/key"})

            assert KEY[::-1] in requests[-1], agents.events
