import re

from playwright.sync_api import expect

from tests.support.console import HOSTILE

#: The middle of what is painted in the colour of tags.
TAG = """canvas => {
  const wanted = getComputedStyle(document.querySelector(".tag-node")).color;
  const {data, width} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const isTag = at => data[at + 3] && `rgb(${data.slice(at, at + 3).join(", ")})` === wanted;
  const spots = d3.range(0, data.length, 4).filter(isTag);
  return {x: d3.mean(spots, at => at / 4 % width), y: d3.mean(spots, at => at / 4 / width)};
}"""


def test_the_graph_by_pointer_and_by_keyboard(device, visit, page, audit):
    for content, tags in ((HOSTILE[:100], ["deploy"]), ("Ship on Mondays.", ["deploy"]), ("Use tabs.", [])):
        page.request.post(f"{device.settings['url']}/api/memories", data={"content": content, "tags": tags})
    visit("/graph")
    canvas, rows = page.locator("canvas[aria-busy=false][data-drawn]"), page.locator(".nodes li")

    def tag():
        canvas.evaluate("() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        return canvas.evaluate(TAG)

    before, box = tag(), canvas.bounding_box()
    page.mouse.move(box["x"] + 50, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 80, box["y"] + 50)
    page.mouse.up()
    assert round(tag()["x"] - before["x"]) == 30
    canvas.press("-")
    canvas.click(position=tag())
    expect(page.get_by_role("heading", name="deploy")).to_be_visible()
    expect(rows).to_contain_text(["Ship on Mondays.", "<script>alert(1)</script>"])
    audit()

    page.get_by_label("Type", exact=True).uncheck()
    page.reload()
    expect(canvas).to_have_attribute("data-drawn", "4")
    expect(page.get_by_role("heading", name="deploy")).to_be_visible()

    page.get_by_label("Find in the graph").fill("TABS")
    expect(rows).to_have_count(1)
    rows.get_by_role("button").press("Enter")
    expect(page.get_by_role("heading", name="Use tabs.")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("/memories/"))
    page.get_by_role("link", name="Show in the graph").click()
    expect(page.get_by_role("heading", name="Use tabs.")).to_be_visible()


def test_forms_keep_what_was_typed_and_count_before_they_act(visit, page):
    visit("/actions/routines")
    page.get_by_label("Name").fill("a release")
    page.get_by_label("Steps").fill("Test\nTag")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_role("alert")).to_contain_text("only the letters")
    page.get_by_label("Name").fill("release")
    page.get_by_role("button", name="Add").click()
    page.get_by_role("button", name="Run: release").click()
    page.get_by_role("button", name="Finish: Test").click()
    expect(page.locator("[data-standing=ready] .title")).to_have_text("Tag")

    visit("/settings/governance")
    page.get_by_role("button", name="See what healing would do").click()
    page.get_by_role("button", name="Heal now").click()
    expect(page.get_by_role("status")).to_contain_text("Indexed again")
