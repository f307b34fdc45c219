"""Profiles and the proxy in settings files as people save them. No server runs."""

import json
import tomllib
from itertools import permutations

import pytest

from agent_recall.device.clients.claude_code import ClaudeCode
from agent_recall.device.clients.json_file import JsonText
from agent_recall.device.home import DeviceError
from agent_recall.device.routing import managing, profiles
from agent_recall.device.routing.proxy import Proxy
from agent_recall.device.routing.switch import Switch
from agent_recall.device.routing.targets import TARGETS
from tests.support.routing import KEY

PROXY = Proxy("http://127.0.0.1:1", "http://127.0.0.1:1/proxy", "arm_for_agents")
SAVED = {
    "claude-code": [
        None,
        "",
        "{}",
        '{"env":{ },"model":"opus"}',
        '\ufeff// Mine.\r\n{\r\n\t"env": {\r\n\t\t"ANTHROPIC_API_KEY": "\\u0061-key", // Old.\r\n'
        '\t\t"ANTHROPIC_BASE_URL": "https:\\/\\/old.example",\r\n\t},\r\n\t"apiKeyHelper": "pass key"\r\n}',
    ],
    "codex": [
        None,
        "",
        "model = 'a'",
        '\ufeff#:schema x\r\n# Mine.\r\n"model" = """\r\na"""  # Fast.\r\nmodel_provider="old"\r\n\r\n'
        '[model_providers.old]\r\nbase_url = "https://old.example"\r\n[tui]\r\nmodel = "b"\r\n# The end.',
        'notes = """\nmodel = "x"\n[tui]\n"""\nopenai_base_url = "https://old.example"\nmodel = "a"\n',
    ],
}


def profile(client, name="other", base_url="https://other.example/v1", model="m1", key=KEY):
    return profiles.drafted(client, name, base_url, model, key, is_api_key=False)


def saved(client, text):
    (path := TARGETS[client].file).parent.mkdir(exist_ok=True)
    if text is not None:
        path.write_bytes(text.encode())
        path.chmod(0o644)
    return path, Switch(TARGETS[client])


@pytest.mark.parametrize(("client", "text"), [(client, text) for client in SAVED for text in SAVED[client]])
def test_any_run_of_profiles_is_undone_to_the_byte(client, text):
    path, switch = saved(client, text)
    official = profiles.find(client, "official")

    for chosen in (
        profile(client),
        official,
        profile(client, "third", "http://127.0.0.1:9", "", ""),
        official,
    ):
        switch.use(chosen)
        written = path.read_text(encoding="utf-8") if path.exists() else ""
        assert (KEY in written) == bool(chosen.key)
        assert not chosen.key or path.stat().st_mode & 0o077 == 0
        assert all(comment in written for comment in ("Mine.", "Old.", "The end.") if comment in (text or ""))

    assert switch.undo_profile() == []
    assert (path.read_bytes().decode() if path.exists() else None) == text
    assert text is None or path.stat().st_mode & 0o777 == 0o644


@pytest.mark.parametrize("text", [None, '{\n  "theme": "dark"\n}\n'])
def test_hooks_a_profile_and_the_proxy_go_in_in_any_order_and_come_out(text):
    path, switch = saved("claude-code", text)
    own = profile("claude-code", base_url="", key="")
    steps = (ClaudeCode().connect, lambda: switch.use(own), lambda: switch.connect(PROXY))

    for order in permutations(steps):
        for step in order:
            step()
        settings = json.loads(path.read_text())
        assert settings["env"]["ANTHROPIC_BASE_URL"] == f"{PROXY.url}/anthropic"
        assert (settings["env"]["ANTHROPIC_MODEL"], bool(settings["hooks"])) == ("m1", True)
        ClaudeCode().disconnect()
        switch.disconnect()
        switch.undo_profile()
        assert (path.read_text() if path.exists() else None) == text


def test_no_key_of_the_users_goes_to_a_profiles_service(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "from-the-shell")
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    path, switch = saved(
        "claude-code", '{"apiKeyHelper": "pass key", "env": {"ANTHROPIC_CUSTOM_HEADERS": "k: v"}}'
    )

    switch.use(profile("claude-code", model="", key=""))

    settings = json.loads(path.read_text())
    assert settings["apiKeyHelper"] == ""
    assert settings["env"] == {
        "ANTHROPIC_BASE_URL": "https://other.example",
        "ANTHROPIC_AUTH_TOKEN": "none",
        **dict.fromkeys(("ANTHROPIC_API_KEY", "ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_USE_BEDROCK"), ""),
    }


def test_what_was_changed_meanwhile_stays_but_our_token_and_the_services_model_do_not(home):
    path, switch = saved("claude-code", "{}")
    switch.connect(PROXY)
    settings = JsonText(path.read_text())
    settings.set(headers := ["env", "ANTHROPIC_CUSTOM_HEADERS"], f"{settings.get(headers)}\nx-team: 7")
    settings.set(["theme"], "dark")
    path.write_text(settings.text)
    assert "ANTHROPIC_CUSTOM_HEADERS was changed since" in switch.disconnect()[0]
    assert json.loads(path.read_text()) == {"env": {"ANTHROPIC_CUSTOM_HEADERS": "x-team: 7"}, "theme": "dark"}

    path, switch = saved("claude-code", '{"env": {"ANTHROPIC_AUTH_TOKEN": "first"}}')
    switch.use(profile("claude-code", model=""))
    path.write_text(path.read_text().replace(KEY, "newest"))
    assert "claude-code.earlier.json" in switch.undo_profile()[-1]
    assert json.loads(path.read_text()) == {"env": {"ANTHROPIC_AUTH_TOKEN": "newest"}}
    assert "first" in (home / ".agent-recall" / "routing" / "claude-code.earlier.json").read_text()

    path, switch = saved("codex", text := 'model = "a"  # Mine.\n')
    switch.use(profile("codex"))
    path.write_text(path.read_text().replace('"m1"', '"m2"') + "\n[tui]\nx = 1\n")
    switch.undo_profile()
    assert path.read_text() == text + "\n[tui]\nx = 1\n"


@pytest.mark.parametrize(
    ("client", "text", "reason"),
    [
        ("claude-code", '{"env": ', "Nothing was changed"),
        ("claude-code", '{"env": [1]}', "`env` should hold"),
        ("codex", "model = ", "Nothing was changed"),
        ("codex", 'model_providers = { a = { name = "a" } }', "written inline"),
        ("codex", '[model_providers.agent-recall]\nname = "a"', "that we did not write"),
    ],
)
def test_a_file_that_cannot_be_edited_stays(client, text, reason):
    path, switch = saved(client, text)

    with pytest.raises(DeviceError, match=reason):
        switch.use(profile(client))

    assert (path.read_text(), Switch(TARGETS[client]).profile) == (text, None)


def test_the_proxy_keeps_codexs_kind_of_sign_in_and_refuses_what_it_cannot_reach(home):
    def through(text, proxy=PROXY):
        proxy = Proxy(proxy.server, proxy.url, proxy.token)
        changes = TARGETS["codex"].through(proxy, TARGETS["codex"].parse(text), {})
        return changes["model_providers", "agent-recall"], list(proxy.wanted.values())

    saved("codex", None)
    (home / ".codex" / "auth.json").write_text('{"OPENAI_API_KEY": null, "tokens": {"access_token": "t"}}')
    table, upstreams = through("")
    assert (table["requires_openai_auth"], upstreams) == (
        True,
        [{"baseUrl": "https://chatgpt.com/backend-api/codex"}],
    )

    own = 'model_provider = "a"\n[model_providers.a]\nbase_url = "http://localhost:9/v1"\nenv_key = "K"\n'
    table, upstreams = through(own + 'http_headers = { x-team = "7" }')
    assert (table["env_key"], table["http_headers"]["x-team"]) == ("K", "7")
    assert upstreams == [{"baseUrl": tomllib.loads(own)["model_providers"]["a"]["base_url"]}]
    with pytest.raises(DeviceError, match="on this computer"):
        through(own, Proxy("https://far.example", "https://far.example/proxy", "t"))
    with pytest.raises(DeviceError, match="cannot stand in for the provider ollama"):
        through('model_provider = "ollama"')


def test_bad_profiles_are_refused_and_one_in_use_is_kept(home):
    target, good = TARGETS["codex"], profile("codex")
    for fields in (
        {"name": "official"},
        {"name": "a b"},
        {"base_url": "https://user:secret@other.example"},
        {"base_url": "https://other.example:99999"},
        {"base_url": ""},
        {"key": "two\nlines"},
    ):
        with pytest.raises(DeviceError) as refusal:
            profile("codex", **fields)
        assert "secret" not in str(refusal.value)
    managing.add(target, good, replace=False)
    Switch(target).use(good)

    with pytest.raises(DeviceError, match="There is a profile called other"):
        managing.add(target, good, replace=False)
    with pytest.raises(DeviceError, match="Codex uses other"):
        managing.remove(target, good)
    assert "until you use it again" in managing.add(target, profile("codex", model="m2"), replace=True)[0]
    assert managing.overview()[1]["profiles"][1] == good.shown() | {"model": "m2", "keyPreview": "…wxyz"}
    assert (home / ".agent-recall" / "providers.json").stat().st_mode & 0o077 == 0
