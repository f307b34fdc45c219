from playwright.sync_api import expect


def test_a_folder_is_chosen_paused_and_deleted(device, page, visit, audit):
    acme = device.repository("acme")
    visit("/settings/folders")
    page.get_by_label("Choose a folder").fill(str(acme))
    page.get_by_role("button", name="Add").click()
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Go on").click()
    expect(page.get_by_text("Capturing")).to_be_visible()
    page.get_by_label("Codex").uncheck()
    with page.expect_response("**/devices/jobs/*"):
        page.get_by_role("button", name="Save agents").click()
    device.prompt("Remember that the cron host is atlas.", acme)
    device.settle()

    visit("/settings/folders")
    expect(page.get_by_role("row", name="acme 1 1")).to_be_visible()
    expect(page.get_by_label("Codex")).not_to_be_checked()
    audit()
    page.get_by_role("button", name="Delete for good").click()
    page.get_by_role("link", name="Receipt").click()

    expect(page.get_by_text("in neither the store nor the index")).to_be_visible()
    assert device.stored() == []


def test_a_contradiction_is_settled_and_a_text_purged(device, page, visit, audit):
    for text in ("We use npm.", "We use pnpm."):
        device.client.remember(text, project="web")
    device.settle()

    visit("/inbox")
    page.get_by_role("button", name="Keep the later").click()
    expect(page.get_by_text("Nothing waits for you.")).to_be_visible()
    visit("/settings/forgetting")
    page.get_by_label("What to purge").fill("pnpm")
    page.get_by_role("button", name="Count where it is").click()
    page.get_by_label("What to purge").fill("use")
    audit()
    page.get_by_role("button", name="Purge for good").click()

    expect(page.get_by_role("heading", name="A text was purged")).to_be_visible()
    audit()
    assert device.stored() == ["We use ███."]
