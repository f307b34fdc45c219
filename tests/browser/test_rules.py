from base64 import b64encode

from playwright.sync_api import expect

from tests.support.rules import AGENTS, SECRET, write
from tests.support.tools import eventually


def test_a_file_is_chosen_compared_settled_and_turned_off_through_the_runner(device, page, visit, audit):
    path = write(device.home / ".codex/AGENTS.md", mine := f"# Style\nUse spaces.\n{SECRET}\n".encode())
    body = {"name": AGENTS, "content": b64encode(b"# Style\nUse tabs.\n").decode(), "device": "desk"}
    device.client.request("PUT", "/api/rules", body)
    eventually(lambda: device.client.request("GET", "/api/devices")["devices"])
    visit("/settings/rules")
    row = page.locator(".panel li").filter(has_text=AGENTS)

    row.get_by_role("button", name="Start syncing").click()
    expect(row.locator("pre")).to_contain_text("-Use tabs.\n+Use spaces.")
    assert SECRET not in page.content()
    assert path.read_bytes() == mine
    audit()

    row.get_by_role("button", name="Keep the server's").click()
    expect(row).to_contain_text("In sync")
    row.get_by_role("button", name="Stop syncing").click()
    expect(page.get_by_text("Sync is off. Nothing was deleted.")).to_be_visible()
    assert path.read_bytes() == b"# Style\nUse tabs.\n"
    page.get_by_role("link", name=AGENTS).click()
    expect(page.locator("pre")).to_contain_text("Use tabs.")
    audit()
