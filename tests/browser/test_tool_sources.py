from playwright.sync_api import expect

from tests.support.tool_sources import KEY, relay, shed_over_http


def test_a_source_is_added_switched_kept_through_a_failure_and_removed(device, visit, page, audit):
    with shed_over_http() as shed:
        visit("/settings/tools")
        page.get_by_label("Name").fill("工具 shed")
        page.get_by_label("URL").fill(shed.url)
        page.get_by_label("Headers").fill(KEY)
        page.get_by_role("button", name="Add").click()
        expect(page.get_by_role("alert")).to_contain_text("Name: value")
        page.get_by_label("Headers").fill(f"X-Key: {KEY}")
        page.get_by_role("button", name="Add").click()
        page.get_by_role("button", name="Switch off add").click()
        expect(page.get_by_role("button", name="Switch on add")).to_be_visible()
        assert "switched off" in relay(device.client, "工具-shed/add")
        assert relay(device.client, "工具-shed/key") == KEY[::-1]

    page.get_by_role("button", name="Read its tools again").click()
    expect(page.get_by_role("alert")).to_contain_text("The last good list is kept")
    expect(page.get_by_text("Add two numbers.")).to_be_visible()
    assert KEY not in page.content()
    audit()

    page.get_by_role("button", name="Remove").click()
    expect(page.locator(".list > li")).to_have_count(3)
