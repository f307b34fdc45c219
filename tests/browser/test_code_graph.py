from playwright.sync_api import expect

from tests.support.code import SHOP, write
from tests.support.tools import eventually


def test_a_graph_is_built_on_the_device_explored_and_updated(device, page, visit, audit):
    folder = write(device.repository("shop"), SHOP)
    eventually(lambda: device.client.request("GET", "/api/devices")["devices"])
    visit("/new-code-graph")
    page.get_by_label("The code's folder or git URL").fill(str(folder))
    audit()
    page.get_by_role("button", name="Build the graph").click()

    page.get_by_role("link", name="shop/").click()
    page.get_by_role("link", name="tax.py").click()
    page.get_by_role("link", name="with_tax").first.click()
    page.get_by_role("link", name="Cart.total").click()
    expect(page.locator(".row-of-code:target")).to_contain_text("return with_tax(10)")
    page.get_by_role("link", name="Impact").click()
    expect(page.get_by_role("link", name="test_checkout")).to_be_visible()
    audit()

    write(folder, {"more.py": "def refund(): pass\n"})
    page.get_by_role("button", name="Index again").click()
    expect(page.get_by_text("Version 2")).to_be_visible()
    page.get_by_role("searchbox", name="Find a symbol").fill("refund")
    page.keyboard.press("Enter")
    expect(page.get_by_text("more.py:1")).to_be_visible()
