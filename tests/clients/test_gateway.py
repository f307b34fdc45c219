"""The real agents call a real STDIO server through the gateway, set up by `connect --gateway` alone."""

from tests.support.agents import Agents
from tests.support.fake_model import FakeModel
from tests.support.services import serving
from tests.support.tool_sources import COMMAND, KEY
from tests.support.tools import eventually


def test_claude_code_and_codex_call_a_stdio_tool_without_being_asked(laptop):
    with serving(FakeModel()) as fake:
        agents, folder = Agents(laptop, fake), laptop.repository("api")
        laptop.run("connect", "--gateway", "--yes")
        eventually(lambda: laptop.client.request("GET", "/api/devices")["devices"])
        laptop.run("gateway", "add", "shed", "--env", f"SHED_KEY={KEY}", "--", *COMMAND)

        for agent in ("claude", "codex"):
            requests = agents.run(agent, folder, "Go.", tool="call_tool", args={"toolRef": "shed/key"})

            assert KEY[::-1] in requests[-1], agents.events
