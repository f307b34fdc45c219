"""The real Claude Code and Codex: with a profile, through the proxy, and as the model that distils."""

import json

import pytest

from agent_recall.device import headless
from agent_recall.device.headless.asking import Question, Unanswered
from agent_recall.device.routing import managing, profiles
from agent_recall.device.routing.findings import proxy_findings
from agent_recall.device.routing.switch import Switch
from agent_recall.device.routing.targets import switchable
from tests.support.agents import Agents
from tests.support.fake_model import offered_tools
from tests.support.routing import KEY, OWN_KEY, HeardModel, command, files, reported, run_as_set, sign_in
from tests.support.services import http_stand_in, serving
from tests.support.tools import eventually

SAID = "We decided that migrations run through Flyway."
CLIENTS = {"claude": "claude-code", "codex": "codex"}


@pytest.fixture
def fake():
    with serving(HeardModel()) as fake:
        yield fake


@pytest.fixture
def agents(device, fake, monkeypatch):
    """This process runs them too, and so needs the same variables."""
    agents = Agents(device, fake)
    quiet = {name: value for name, value in agents.variables("claude").items() if value == "1"}
    device.variables |= quiet
    for name in (*quiet, "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"):
        monkeypatch.setenv(name, device.variables[name])
    return agents


def base_url(agent, root):
    return root if agent == "claude" else f"{root}/v1"


@pytest.mark.parametrize("agent", CLIENTS)
def test_a_profile_is_tried_used_and_undone_and_each_service_gets_its_own_key(device, agents, fake, agent):
    theirs = sign_in(device.home, base_url(agent, f"{fake.url}/own"), agent)
    before, folder = files(theirs), device.repository("api")
    address = base_url(agent, f"{fake.url}/other")
    added = command("provider", "add", agent, "other", "--base-url", address, "--model", "m1", stdin=KEY)

    assert reported("provider", "test", agent, "other")["reply"] == "FAKE_ANSWER"
    assert fake.heard() == [("other", KEY, "m1")]
    assert files(theirs) == before

    command("provider", "use", agent, "other", "--yes")
    run_as_set(device, agent, folder, "Hello.")
    assert set(fake.heard()) == {("other", KEY, "m1")}
    assert KEY not in added + command("provider", "list", "--json")

    command("provider", "undo", agent)
    assert files(theirs) == before


@pytest.mark.parametrize(("agent", "host"), [("claude", "api.anthropic.com"), ("codex", "api.openai.com")])
def test_the_official_profile_leaves_another_service(device, agents, fake, agent, host):
    """The fake is also the agents' HTTPS proxy, and refuses to connect anywhere."""
    sign_in(device.home, base_url(agent, f"{fake.url}/own"), agent)
    (device.home / ".claude" / ".credentials.json").write_text(
        json.dumps({"claudeAiOauth": {"accessToken": "dummy", "scopes": ["user:inference"]}})
    )
    Switch(switchable(agent)).use(profiles.find(CLIENTS[agent], "official"))

    def look():
        if f"{host}:443" in fake.tunnels:
            raise KeyboardInterrupt

    with pytest.raises((KeyboardInterrupt, Unanswered)):
        headless.ask(CLIENTS[agent], Question("", "Hello.", 100, 60, look=look))

    assert f"{host}:443" in fake.tunnels
    assert fake.heard() == []


@pytest.mark.parametrize("agent", CLIENTS)
def test_a_refused_key_is_told_without_the_key(agents, agent):
    refusal = json.dumps({"error": {"type": "authentication_error", "message": f"Bad key {KEY[:-4]}"}})
    with http_stand_in(lambda *_: (401, refusal.encode())) as url:
        profile = profiles.drafted(CLIENTS[agent], "other", url, "m1", KEY, is_api_key=False)
        with pytest.raises(managing.DeviceError, match=r"refused its key or sign-in \(401\)\.$"):
            managing.trial(profile)


def test_one_real_turn_makes_one_session_though_the_agent_that_distils_has_our_hooks(device, agents, fake):
    """Then both agents are asked, with hooks and MCP servers of the user's that would leave a mark."""
    device.serve()
    mark, secret = device.home / "mark", device.home / "secret.txt"
    secret.write_text("zqxwalrus")
    command("connect", "--yes")
    for agent in CLIENTS:
        profile = profiles.drafted(
            CLIENTS[agent], "it", base_url(agent, f"{fake.url}/it"), "", KEY, is_api_key=False
        )
        Switch(switchable(agent)).use(profile)
    eventually(lambda: device.client.request("GET", "/api/devices")["devices"])
    command("model", "add", "claude-code")
    fake.script = {"reply": json.dumps({"memories": [{"quote": SAID, "content": SAID, "type": "decision"}]})}
    folder = device.repository("api")

    run_as_set(device, "codex", folder, f"{SAID} See @{secret} too.")

    def usage():
        return device.client.request("GET", "/api/llm-usage")["logs"]

    assert [(call["provider"], call["totalTokens"]) for call in eventually(usage)] == [("claude-code", 15)]
    assert eventually(lambda: device.stored(origin="distilled")) == [SAID]
    device.settle()
    assert device.client.request("GET", "/api/distill")["waiting"] == 0

    for file in (".claude/settings.json", ".claude.json"):
        settings = json.loads((device.home / file).read_text())
        hook = {"hooks": [{"type": "command", "command": f"touch {mark}"}]}
        settings.get("hooks", {}).get("UserPromptSubmit", []).append(hook)
        settings.get("mcpServers", {})["own"] = {"command": "touch", "args": [str(mark)]}
        (device.home / file).write_text(json.dumps(settings))
    config = device.home / ".codex" / "config.toml"
    own = f'[mcp_servers.own]\ncommand = "touch"\nargs = ["{mark}"]\nrequired = true\n'
    config.write_text(f'notify = ["touch", "{mark}"]\n{config.read_text()}\n{own}')
    fired = files(list((device.data / "state").glob("c*.json")))
    command("model", "add", "codex")
    for name in CLIENTS.values():
        assert "Flyway" in reported("model", "test", name)["reply"]

    asked = list(zip(fake.headers, fake.requests, strict=True))[1:]
    assert len(asked) == len(usage())
    for headers, body in asked:
        tools = [body.get("tools"), *(item.get("tools") for item in body.get("input", []))]
        assert not [tool for listed in tools for tool in offered_tools(listed)]
        assert headers["x-agent-recall-memory"] == "off"
        assert "zqxwalrus" not in json.dumps(body)
    assert not mark.exists()
    assert files(fired) == fired
    assert not list((device.home / ".claude").glob("projects/*"))
    command("history", "import")
    assert len(device.client.request("GET", "/api/history/sessions")["sessions"]) == 1
    assert len(reported("session", "list")["sessions"]) == 1


def test_through_the_proxy_alone_what_one_was_told_the_other_gets(device, agents, fake):
    """Claude Code has a service of its own. Codex has OpenAI, which the server sends to the fake."""
    device.serve(AGENT_RECALL_UPSTREAM_OPENAI=f"{fake.url}/openai")
    theirs = [*sign_in(device.home, f"{fake.url}/own", "claude"), *sign_in(device.home, None, "codex")]
    before, folder = files(theirs), device.repository("api")
    command("connect", "--proxy", "--yes")
    assert "hooks" not in theirs[0].read_text()
    assert device.settings["token"].encode() not in b"".join(files(theirs).values())

    def turn(agent, prompt):
        """The requests, and where they went with which key."""
        run_as_set(device, agent, folder, prompt)
        assert "arm_" not in str(fake.headers)
        return json.dumps(fake.requests), {heard[:2] for heard in fake.heard()}

    def distilled(word):
        device.settle()
        command("distill", "now")
        return word in str(device.stored(origin="distilled"))

    assert turn("claude", SAID)[1] == {("own", OWN_KEY)}
    eventually(lambda: distilled("Flyway"))
    requests, heard = turn("codex", "We decided to deploy with Spinnaker. How do migrations run?")
    assert ("Flyway" in requests, heard) == (True, {("openai", OWN_KEY)})
    eventually(lambda: distilled("Spinnaker"))

    for agent in CLIENTS:
        command("provider", "add", agent, "it", "--base-url", base_url(agent, f"{fake.url}/it"), stdin=KEY)
        command("provider", "use", agent, "it", "--yes")
    requests, heard = turn("claude", "What did we decide to deploy with?")
    assert ("Spinnaker" in requests, heard) == (True, {("it", KEY)})
    for client in CLIENTS.values():
        headless.ask(client, Question("", "How do migrations run, zqxwalrus?", 100, 60))
    assert "Flyway" not in json.dumps(fake.requests)
    assert [heard[:2] for heard in fake.heard()] == [("it", KEY)] * 2
    device.settle()
    assert "zqxwalrus" not in str(device.stored(origin="hook"))
    assert [finding.is_broken for _, finding in proxy_findings()] == [False, False]

    device.stop()
    assert ["which is away" in finding.detail for _, finding in proxy_findings()] == [True, True]
    for agent in CLIENTS:
        command("provider", "undo", agent)
    assert "Took Codex off the proxy" in command("disconnect", "--yes")
    assert files(theirs) == before
