import re
from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.support.console import HOSTILE
from tests.support.transcripts import IMAGE, ClaudeLog, portable


def test_find_covers_the_whole_session(device, visit, page):
    texts = [f"Message {number}" for number in range(400)]
    texts[3], texts[250], texts[390] = "A needle, a Needle.", "Words. " * 3000 + "Late needle", "Lighthouse"
    session = portable("long", *texts)
    session["messages"][300] = {"role": "tool", "kind": "result", "text": "a folded needle"}
    device.client.request("POST", "/api/history/sessions", {"sessions": [session]})
    visit("/history?q=lighthouse")

    page.locator(".snippet").click()
    expect(page.locator("#m390.hit")).to_be_in_viewport()
    page.wait_for_load_state()
    page.keyboard.press("Control+f")
    page.keyboard.type("needle")
    for key, count, position in (
        ("Enter", 1, 3),
        ("Enter", 2, 3),
        ("Enter", 3, 250),
        ("Enter", 4, 300),
        ("Enter", 1, 3),
        ("Shift+Enter", 4, 300),
    ):
        page.keyboard.press(key)
        expect(page.locator("output")).to_have_text(f"{count} / 4")
        expect(page.locator(f"#m{position}.hit .text")).to_be_in_viewport()
        place = page.evaluate(
            "[...CSS.highlights.get('current')][0].getBoundingClientRect().top / innerHeight"
        )
        assert 0 < place < 1
    page.keyboard.press("Escape")
    expect(page.locator("output")).to_be_empty()

    page.locator("#earlier").click()
    expect(page.locator("#m234")).to_be_attached()
    expect(page.locator("#m294")).to_be_in_viewport()
    page.locator("#later").scroll_into_view_if_needed()
    expect(page.locator("#m399")).to_be_attached()
    page.get_by_role("link", name="Hide You").click()
    expect(page).to_have_url(re.compile("hide=user"))
    expect(page.locator(".message.user")).to_have_count(0)


def test_a_live_session_is_shown_and_followed(device, visit, page, audit):
    log = ClaudeLog(device.home, start=datetime.now(UTC)).user([{"type": "text", "text": HOSTILE}, IMAGE])
    log.tool("Bash", {"command": "make test"}, "All 12 passed").reply("```python\ndef fix(): ...\n```")
    device.run("history", "import")
    visit(f"/history/{log.id}")

    expect(page.locator(".code .k")).to_have_text("def")
    expect(page.locator("img.attachment")).to_have_js_property("naturalWidth", 1)
    expect(page.get_by_text("All 12 passed")).to_be_hidden()
    page.get_by_text("Bash").click()
    expect(page.get_by_text("All 12 passed")).to_be_visible()
    audit()

    for number in range(30):
        log.turn(f"And step {number}", f"Finished step {number}.")
    device.run("history", "import")

    expect(page.get_by_text("Finished step 29.")).to_be_in_viewport()
    expect(page.get_by_text("Finished step 0.")).to_have_count(1)
