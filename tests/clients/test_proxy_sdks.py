"""Both official SDKs, with nothing but a base URL and our token as their key."""

import json

import pytest

from tests.support.tools import eventually

DECISION = "We decided that database migrations run through Flyway, never by hand."
RULE = "Always deploy to staging through the Tailscale VPN."


def test_what_one_sdk_was_told_the_other_knows(device, provider):
    import anthropic  # Each takes a second or two, which only this test should pay.
    import openai

    device.serve(AGENT_RECALL_UPSTREAM_ANTHROPIC=provider.url, AGENT_RECALL_IDLE_SECONDS="0.2")
    device.run("proxy", "set", "anthropic", "--key", stdin="key-a\n")
    device.run("proxy", "set", "openai", "--base-url", f"{provider.url}/v1/", "--key", stdin="key-o\n")
    listed = device.run("proxy", "list").stdout.splitlines()
    urls, token = [line.split()[0] for line in listed], device.settings["token"]
    provider.script = {"reply": "Noted."}

    def user(text):
        return [{"role": "user", "content": text}]

    with (
        anthropic.Anthropic(base_url=urls[0], api_key=token) as claude,
        openai.OpenAI(base_url=urls[1], api_key=token) as gpt,
    ):
        with claude.messages.stream(model="m", max_tokens=100, messages=user(DECISION)) as stream:
            assert stream.get_final_text() == "Noted."
        assert gpt.responses.create(model="m", input=RULE).output_text == "Noted."
        eventually(lambda: len(device.stored(origin="distilled")) == 2)
        chunks = gpt.chat.completions.create(model="m", messages=user("How do migrations run?"), stream=True)
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "Noted."
        claude.messages.create(model="m", max_tokens=100, messages=user("How do I deploy to staging?"))
        with pytest.raises(openai.NotFoundError, match="unknown path"):
            gpt.embeddings.create(model="m", input="x")

    assert "Flyway" in json.dumps(provider.requests[2])
    assert "Tailscale" in json.dumps(provider.requests[3])
    keys = [request.headers["x-api-key"] or request.headers["authorization"] for request in provider.seen]
    assert keys[:2] == ["key-a", "Bearer key-o"]
    assert listed[1].endswith(f"→ {provider.url}/v1 · key stored")
    device.run("proxy", "remove", "openai")
    assert "https://api.openai.com/v1" in device.run("proxy", "list").stdout
    assert "Give a base URL" in device.run("proxy", "set", "mine", fails=True).stderr
