import re

from playwright.sync_api import expect

from tests.support.console import HOSTILE
from tests.support.transcripts import portable


def test_signing_in_by_link_and_by_password(device, page):
    link = device.serve()
    page.goto(link)
    page.get_by_role("button", name="Sign out").click()
    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("has been used")
    assert "401" in page.problems.pop()
    device.run("user", "password", stdin="a long password\n")

    page.goto(f"{device.settings['url']}/memories?type=bug")
    page.get_by_label("Email address").fill("owner@localhost")
    for password, outcome in (
        ("wrong", "Wrong email address or password."),
        ("a long password", "Type: Bug"),
    ):
        page.get_by_label("Password").fill(password)
        page.keyboard.press("Enter")
        expect(page.get_by_text(outcome)).to_be_visible()

    page.context.clear_cookies()
    page.goto(device.run("open").stdout.strip())
    expect(page.get_by_role("heading", name="Workbench")).to_be_visible()

    page.goto(f"{device.settings['url']}/welcome")
    page.get_by_label("Filter by name or purpose").press_sequentially("memory_save")
    expect(page.get_by_text("memory_recall", exact=True)).to_have_count(0)
    expect(page).to_have_url(re.compile(r"\?q=memory_save$"))


def test_memories_by_keyboard_alone(device, visit, page):
    def tab_to(target):
        for _ in range(40):
            if target.evaluate("node => node === document.activeElement"):
                break
            page.keyboard.press("Tab")
        expect(target).to_be_focused()

    def press(key):
        with page.expect_navigation():
            page.keyboard.press(key)

    press("n")
    page.keyboard.type("Deploy on Friday.")
    press("Control+Enter")
    tab_to(page.get_by_role("link", name="Edit"))
    press("Enter")
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(f"Deploy on Monday. {HOSTILE}")
    press("Control+Enter")
    expect(page.locator("del")).to_have_text("Friday")
    press("m")
    page.keyboard.press("Control+f")
    page.keyboard.type("monday")
    press("Enter")
    expect(page.get_by_role("link", name=HOSTILE)).to_be_visible()
    expect(page.get_by_role("button", name="Forget")).to_be_disabled()
    tab_to(page.get_by_label("Select all"))
    page.keyboard.press("Space")
    for _ in ("ask", "confirm"):
        tab_to(page.get_by_role("button", name="Forget"))
        press("Enter")

    expect(page.get_by_role("status")).to_have_text("Forgot 1 memory.")
    assert device.stored() == []


def test_a_refused_form_keeps_what_was_typed(device, visit, page):
    visit("/memories/new")
    page.get_by_label("Content").fill("Hard-won words.")
    page.get_by_label("Tags").fill("x" * 60)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("48")

    device.stop()
    page.get_by_role("button", name="Save").click()

    expect(page.get_by_text("The server does not answer.")).to_be_visible()
    expect(page.get_by_label("Content")).to_have_value("Hard-won words.")
    page.problems.clear()


def test_the_workbench_is_arranged_and_leads_to_a_day(device, visit, page):
    now = device.client.request("POST", "/api/memories", {"content": "A fact."})["memory"]["createdAt"]
    sessions = [portable("new", "Said today", startedAt=now), portable("old", "Said long ago")]
    device.client.request("POST", "/api/history/sessions", {"sessions": sessions})
    visit("/dashboard")
    titles = page.locator(".card-head h2")

    page.get_by_role("button", name="Move Usage later").press("Enter")
    expect(titles.first).to_have_text("Trend")
    expect(page.get_by_role("button", name="Move Usage later")).to_be_focused()
    titles.get_by_text("By source").drag_to(titles.first)
    expect(titles.first).to_have_text("By source")
    page.get_by_role("button", name="Hide Usage").click()
    expect(page.get_by_role("button", name="Show Usage")).to_be_visible()
    page.reload()

    assert titles.all_inner_texts()[:3] == ["By source", "Trend", "Activity"]
    page.locator(".trend a").last.click()
    expect(page.locator(".title")).to_have_text(["Said today"])
    page.get_by_role("link", name="Remove this filter").click()
    expect(page.locator(".title")).to_have_count(2)


def test_theme_language_and_shortcuts_are_chosen(visit, page):
    visit("/settings/shortcuts")
    page.get_by_label("History").fill("y")
    with page.expect_navigation():
        page.get_by_role("button", name="Save").click()
    page.keyboard.press("y")
    expect(page).to_have_url(re.compile("/history$"))

    visit("/settings")
    page.get_by_label("Dark").check()
    page.get_by_label("中文").check()
    page.get_by_role("button", name="Save").click()

    expect(page.get_by_role("heading", name="设置")).to_be_visible()
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 21, 21)")
