"""A skill goes from one real agent's transcript into another's request."""

from tests.support.agents import Agents
from tests.support.fake_model import FakeModel
from tests.support.services import serving
from tests.support.skills import AIM, COMMAND, Drafting
from tests.support.tools import eventually


def test_what_claude_code_did_is_drafted_and_codex_loads_it(laptop, scripted):
    folder, client = laptop.repository("api"), laptop.client
    Drafting(scripted)
    with serving(FakeModel()) as fake:
        agents, call = Agents(laptop, fake), {"command": f"echo {COMMAND}"}
        agents.run("claude", folder, AIM, "--allowedTools", "Bash", tool="Bash", args=call)
        laptop.run("history", "upload", "manual")
        laptop.run("history", "import")
        client.request("POST", "/api/llm-configs", scripted.config)
        client.request("POST", "/api/skill-extractions", {"session": agents.session})
        (draft,) = eventually(lambda: client.request("GET", "/api/skill-drafts")["drafts"])
        client.request("POST", f"/api/skill-drafts/{draft['id']}/approve", {})
        laptop.run("connect", "codex", "--yes")

        request = agents.run("codex", folder, "Use the rotate-certificate skill.")[-1]

    assert [source["quote"] for source in draft["evidence"]] == [AIM, COMMAND]
    assert "curl works" in request
    assert client.request("GET", "/api/skills")["skills"][0]["useCount"] == 1
