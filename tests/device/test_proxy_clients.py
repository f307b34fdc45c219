"""`connect --proxy` for clients that cannot be run here: the test makes the request that they would."""

import json

import httpx
import pytest
import yaml

from agent_recall.device import doctor, folders
from agent_recall.device.home import DeviceError, update_settings
from agent_recall.device.routing.findings import proxy_findings
from tests.support.remains import holders
from tests.support.routing import KEY, OWN_KEY, HeardModel, command, files, sign_in
from tests.support.services import serving

FACT = "Migrations run through Flyway."


def test_it_is_refused_where_the_server_must_not_see_every_turn(home):
    theirs = sign_in(home, None, "codex")
    before, folder = files(theirs), {"name": "a", "path": "/a", "since": "", "agents": {"codex": "off"}}

    def refusal(*arguments):
        with pytest.raises(DeviceError) as refused:
            command("connect", "--proxy", "--yes", *arguments)
        return str(refused.value)

    assert "Choose from: claude-code, codex, codebuddy" in refusal("pi")
    assert "keep the service that they use" in refusal("codex", "--model", "m1")
    folders.write("all", {"f1": folder})
    assert "codex is not captured in /a" in refusal("codex")
    folders.write("chosen", {})
    assert "chosen folders only" in refusal("hermes")
    update_settings(capture=False)
    assert "Capture is off" in refusal()
    assert files(theirs) == before


def test_written_and_printed_settings_reach_the_clients_own_service_with_memory(laptop):
    laptop.client.remember(FACT)

    def ask(url, key, headers=()):
        body = {"model": "m1", "messages": [{"role": "user", "content": "How do migrations run?"}]}
        reply = httpx.post(url, json=body, headers={"Authorization": f"Bearer {key}", **dict(headers)})
        assert reply.is_success, reply.text
        assert FACT in str(fake.requests)
        return fake.heard()

    with serving(HeardModel()) as fake:
        service = f"{fake.url}/own/v1"
        model = json.dumps({"id": "m1", "url": f"{service}/chat/completions", "apiKey": KEY})
        saved = {
            laptop.home / ".codebuddy" / "models.json": f'\ufeff{{"models": [\r\n  {model} // Mine.\r\n]}}',
            laptop.home / ".workbuddy" / "models.json": f'[{{"id": "built-in"}}, {model}]',
        }
        for path, text in saved.items():
            path.parent.mkdir()
            path.write_bytes(text.encode())
        before = files(saved)
        with pytest.raises(DeviceError, match=r"depends on the Agent Recall server.*pass --yes"):
            command("connect", "--proxy", "workbuddy")
        command("connect", "--proxy", "codebuddy", "workbuddy", "--yes")
        written = json.loads((laptop.home / ".workbuddy" / "models.json").read_text())[1]
        assert ask(written["url"], written["apiKey"]) == [("own", KEY, "m1")]
        assert all("routing" in name for name in holders(laptop.data, KEY))

        command("disconnect", "--proxy", "codebuddy", "--yes")
        assert ask(written["url"], written["apiKey"]) == [("own", KEY, "m1")]
        command("disconnect", "workbuddy", "--yes")
        assert files(saved) == before
        assert not any(entry["hasKey"] for entry in laptop.client.request("GET", "/api/proxy")["upstreams"])

        def printed(client):
            text = command("connect", "--proxy", client, "--base-url", service, "--model", "m1", "--yes")
            return yaml.safe_load(text.partition("\n")[2])

        for settings, url, headers in (
            (printed("dsh")["llm-pi-ai"]["providers"]["agent-recall"], "baseURL", "headers"),
            (printed("hermes")["model"], "base_url", "default_headers"),
            (printed("openclaw")["models"]["providers"]["agent-recall"], "baseUrl", "headers"),
        ):
            asked = ask(f"{settings[url]}/chat/completions", OWN_KEY, settings[headers])
            assert asked == [("own", OWN_KEY, "m1")]
    assert f'base_url="{laptop.settings["url"]}/proxy/anthropic"' in command(
        "connect", "--proxy", "sdk", "-y"
    )

    # A profile first and then the proxy, so the server has never heard of Codex's own service.
    before = files(theirs := sign_in(laptop.home, "https://own.example/v1", "codex"))
    command("provider", "add", "codex", "it", "--base-url", "https://it.example/v1", stdin=KEY)
    command("provider", "use", "codex", "it", "--yes")
    with_profile = files(theirs)
    command("connect", "--proxy", "codex", "--yes")
    assert "/proxy/it-example-" in theirs[0].read_text()
    command("disconnect", "--proxy", "--yes")
    assert files(theirs) == with_profile
    command("connect", "--proxy", "codex", "--yes")
    theirs[0].write_text(theirs[0].read_text().replace("/proxy/it-", "/proxy/at-"))
    assert "have changed since" in dict(proxy_findings())["codex"].detail
    laptop.stop()
    assert "off the proxy too" in command("provider", "undo", "codex")
    assert files(theirs) == before


@pytest.mark.parametrize("choice", [("logout",), ("folder", "mode", "chosen")], ids=" ".join)
def test_a_choice_that_the_proxy_cannot_keep_takes_clients_off_it(laptop, choice):
    before = files(theirs := sign_in(laptop.home, "https://own.example/v1", "codex"))
    command("connect", "--proxy", "codex", "--yes")
    assert "codex proxy" in [finding.name for finding in doctor.examine()]

    assert "Took Codex off the proxy" in command(*choice)
    assert files(theirs) == before
