from playwright.sync_api import expect

from tests.support.cold_start import lay_out
from tests.support.skills import Drafting
from tests.support.tools import eventually


def test_one_page_takes_in_a_repository_and_then_offers_the_model(device, page, visit, audit, scripted):
    folder, drafting = lay_out(device), Drafting(scripted)
    device.client.request("POST", "/api/llm-configs", scripted.config)
    eventually(lambda: device.client.request("GET", "/api/devices")["devices"])
    visit("/cold-start")

    page.get_by_label("Folder or git URL").fill(str(folder))
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_text("Memories from 1 session")).to_be_visible()
    expect(page.get_by_text("Ready")).to_have_count(2)
    assert drafting.asked == []
    audit()

    with page.expect_navigation():
        page.get_by_role("button", name="Have my model read them").click()
    eventually(lambda: device.client.request("GET", "/api/skill-drafts")["drafts"])
    visit("/knowledge")
    audit()
