"""What the console has a device's runner do."""

import json

from playwright.sync_api import expect

from tests.support.hosts import script
from tests.support.tools import eventually
from tests.support.transcripts import ClaudeLog


def when_online(device):
    eventually(lambda: [d for d in device.client.request("GET", "/api/devices")["devices"] if d["kinds"]])


def test_agents_are_connected_and_a_token_is_copied(device, visit, page, audit):
    (device.home / ".codex").mkdir()
    when_online(device)
    visit("/connect")

    page.get_by_role("button", name="Connect Codex").click()
    expect(page.get_by_role("button", name="Disconnect Codex")).to_be_visible()
    assert "agent-recall" in (device.home / ".codex" / "config.toml").read_text()
    page.get_by_role("button", name="Disconnect Codex").click()
    expect(page.get_by_role("button", name="Connect Codex", exact=True)).to_be_visible()
    assert not (device.home / ".codex" / "config.toml").exists()

    page.get_by_label("Token's name").fill("desk")
    page.get_by_role("button", name="Create the token").click()
    page.get_by_role("button", name="Copy").first.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    audit()
    secret = page.evaluate("navigator.clipboard.readText()")
    assert device.json("list", AGENT_RECALL_TOKEN=secret)["memories"] == []
    page.reload()
    expect(page.get_by_text(secret)).to_have_count(0)


def test_sources_and_hosts_are_set_and_imported(far_home, device, visit, page, audit):
    ClaudeLog(far_home).turn("Said on the build host")
    when_online(device)
    visit("/settings/sources")

    page.get_by_label("Gemini CLI").check()
    page.locator("#save-sources").click()
    expect(page.get_by_role("status")).to_have_text("Saved.")
    page.get_by_label("When I import").check()
    page.locator("#save-sync").click()
    expect(page.locator("#save-sync + [role=status]")).to_be_visible()
    for host, told in (("wsl:Ubuntu", "Install OpenSSH or WSL"), ("build", "Claude Code: 1")):
        page.get_by_label("Host", exact=True).fill(host)
        page.get_by_role("button", name="Diagnose and add").click()
        expect(page.get_by_text(told)).to_be_visible()
    audit()
    chosen = json.loads((device.data / "history.json").read_bytes())
    assert (chosen["hosts"], chosen["enabled"]) == (["ssh:build"], ["gemini-cli"])

    visit("/history")
    page.get_by_role("button", name="Import from").click()
    expect(page.get_by_text("Imported 1 transcript.")).to_be_visible()
    page.get_by_role("link", name="Load the page again").click()
    expect(page.get_by_role("link", name="Said on the build host")).to_be_visible()


def test_a_session_is_resumed_migrated_and_its_conflict_settled(device, new_device, page, audit):
    script(device, "kitty", f'echo "$@" > {device.home}/opened')
    script(device, "claude", "")
    page.goto(device.serve())
    url, remote = device.settings["url"], "git@example.com:a/api.git"
    other = new_device("other")
    other.run("login", url, "--token", device.settings["token"])
    here, there = device.repository("api", remote), other.repository("api", remote)
    device.run("history", "upload", "manual")
    log = ClaudeLog(device.home, here).turn("Begun here")
    device.run("history", "import")
    when_online(device)
    page.goto(f"{url}/settings/sources")
    page.get_by_label("Resume sessions in").select_option("kitty")
    page.locator("#save-terminal").click()
    expect(page.get_by_role("status")).to_have_text("Saved.")
    page.goto(f"{url}/history/{log.id}")

    for action, outcome in (("Resume", "It is open in a terminal"), ("Migrate", "codex resume")):
        page.locator("summary", has_text=action).click()
        page.locator("details[open]").get_by_role("button", name=action).click()
        expect(page.get_by_text(outcome)).to_be_visible()
        audit()
        page.keyboard.press("Escape")
    assert f"claude --resume {log.id}" in eventually((device.home / "opened").read_text)

    other.run("history", "restore", log.id, "--folder", str(there))
    copy = ClaudeLog(other.home, there, log.id)
    copy.tip = log.tip
    copy.turn("Carried on there")
    other.run("history", "import")
    log.turn("Diverged here")
    device.run("history", "import")
    page.reload()
    audit()
    expect(page.locator(".snippet")).to_contain_text(["Carried on there", "Diverged here"])
    page.get_by_role("button", name="Keep the device's copy").click()
    expect(page.get_by_text("Conflict", exact=True)).to_be_hidden()
    page.get_by_role("link", name="Load the page again").click()

    expect(page.get_by_text("Diverged here")).to_be_visible()
    expect(page.get_by_text("changed in two places")).to_have_count(0)
