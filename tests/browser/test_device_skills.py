from playwright.sync_api import expect

from tests.support.skill_folders import files_in, write_skill
from tests.support.tools import eventually


def test_a_found_skill_is_added_and_forced_into_one_agent_through_the_runner(device, page, visit, audit):
    own = write_skill(device.home / ".claude/skills/deploy")
    theirs = write_skill(device.home / ".codex/skills/deploy", body="Use the tunnel.")
    eventually(lambda: device.client.request("GET", "/api/devices")["devices"])
    page.set_viewport_size({"width": 390, "height": 844})

    visit("/device-skills?source=claude-code")
    page.get_by_role("button", name="Add to my library").click()
    expect(page.get_by_role("listitem")).to_contain_text("Same as in the library")
    audit()
    page.get_by_role("link", name="Install it in agents").first.click()
    page.get_by_label("Codex", exact=True).check()
    page.get_by_label("Qoder").check()
    page.get_by_role("button", name="Install in the chosen agents").click()

    expect(page.locator(".note.bad")).to_contain_text("Codex: What is there is not from Agent Recall")
    expect(page.locator(".note.bad")).to_be_in_viewport()
    assert files_in(device.home / ".qoder/skills/deploy") == files_in(own) != files_in(theirs)
    audit()
    page.get_by_role("listitem").filter(has_text="~/.codex").get_by_role("button", name="Replace").click()
    expect(page.locator(".note.good")).to_contain_text("kept in ~/.agent-recall/skill-backups")
    assert files_in(theirs) == files_in(own)
