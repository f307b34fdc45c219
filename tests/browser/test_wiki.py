"""A wiki in Chromium."""

from playwright.sync_api import expect

from tests.support.wiki import DOCUMENTS, write

PRINTED = """<h1>Cache design</h1><p>Entries expire after ninety seconds, and the office is told.</p>
<h2 style="break-before: page">Eviction</h2><p>The least recently used entry is the first to go.</p>
<pre>cache.evict(key)\ncache.flush()</pre>"""


def test_a_folder_and_a_printed_pdf_are_read_edited_and_drawn(device, page, visit, audit, tmp_path):
    with page.context.new_page() as printer:
        printer.set_content(PRINTED)
        printer.pdf(
            path=tmp_path / "cache.pdf", display_header_footer=True, margin={"top": "2cm", "bottom": "2cm"}
        )
    write(device.home / "handbook", DOCUMENTS)
    visit("/new-wiki")
    audit()
    page.get_by_label("Folder").fill(str(tmp_path))
    page.get_by_role("button", name="Read and build").click()
    expect(page.get_by_role("alert").filter(has_text="does not allow work in")).to_be_visible()

    page.get_by_role("link", name="Add documents").click()
    page.get_by_label("Folder").fill("~/handbook")
    page.get_by_role("button", name="Read and build").click()
    expect(page.get_by_role("link", name="Rollback runbook")).to_be_visible()

    page.get_by_role("link", name="Add documents").click()
    page.get_by_label("Documents").set_input_files(tmp_path / "cache.pdf")
    page.get_by_role("button", name="Upload and build").click()
    expect(page.get_by_role("link", name="Cache design")).to_be_visible()
    assert device.run("wiki", "read", "cache.pdf", "--plain").stdout == (
        "# Cache design\n\nEntries expire after ninety seconds, and the office is told.\n\n## Eviction\n\n"
        "The least recently used entry is the first to go.\n\n````\ncache.evict(key)\ncache.flush()\n````\n"
    )

    page.get_by_role("link", name="Deploying").click()
    page.get_by_role("link", name="rolling back").click()
    page.get_by_role("link", name="Edit", exact=True).click()
    page.get_by_label("Markdown").fill("# Rollback runbook\n\nEmpty the [[Cache design|cache]].")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("link", name="cache", exact=True)).to_be_visible()
    audit()

    page.locator("main").get_by_role("link", name="Graph").click()
    expect(page.locator("canvas")).to_have_attribute("aria-busy", "false")
    audit()
    page.get_by_role("button", name="Cache design").click()
    assert "/wikis/" in page.url
    page.get_by_role("link", name="Read the page").click()
    expect(page.locator("#at-eviction")).to_contain_text("page 2")
