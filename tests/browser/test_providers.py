import tomllib

from playwright.sync_api import expect

from tests.support.routing import KEY
from tests.support.tools import eventually


def test_a_profile_is_added_used_and_undone_through_the_runner(device, page, visit, audit):
    config = device.home / ".codex" / "config.toml"
    eventually(lambda: device.client.request("GET", "/api/devices")["devices"])
    visit("/settings/providers")
    page.get_by_label("Agent", exact=False).select_option("codex")
    for name, value in {"name": "other", "baseUrl": "https://other.example/v1", "apiKey": KEY}.items():
        page.locator(f"input[name={name}]:visible").fill(value)
    page.get_by_role("button", name="Add", exact=True).click()

    row = page.get_by_role("listitem").filter(has_text="other.example")
    expect(row).to_contain_text("…wxyz")
    assert not config.exists()
    row.get_by_role("button", name="Use this profile").click()
    expect(row).to_contain_text("Written to its settings")
    assert (
        tomllib.loads(config.read_text())["model_providers"]["agent-recall"]["experimental_bearer_token"]
        == KEY
    )
    assert KEY not in page.content()
    audit()

    page.get_by_role("button", name="Put its own settings back").click()
    expect(row).not_to_contain_text("Written to its settings")
    assert not config.exists()
