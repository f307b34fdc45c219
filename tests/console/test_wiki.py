"""A wiki's pages."""

from tests.support.console import HOSTILE, Visitor
from tests.support.teams import open_to
from tests.support.wiki import DOCUMENTS, build_wiki
from tests.support.world import local_only


def test_an_upload_is_searched_read_and_edited(world, visitor):
    def upload(csrf):
        files = [("files", (path, text.encode())) for path, text in DOCUMENTS.items()]
        return visitor.http.post("/new-wiki/upload", data={"csrf": csrf, "name": "Handbook"}, files=files)

    assert upload("another").status_code == 403
    home = upload(visitor.token).url.path
    assert "Queued" in visitor.page(home).text
    world.settle()

    (found,) = visitor.page(home, q="captain").values("href", **{"class": "snippet"})
    address, _, anchor = found.partition("#")
    page = visitor.page(address)
    assert anchor in page.values("id")
    assert "deploy.md › Approval line 5" in page.text
    (linked,) = [href for href in page.values("href") if href.endswith("#at-database")]
    assert "Rollback runbook" in visitor.page(linked).text

    (revision,) = visitor.page(f"{address}/edit").values("value", name="revision")
    saved = visitor.send(f"{address}/edit", markdown="# Deploying\r\n\r\nNever.", revision=revision)
    assert "Compare with its source" in saved.text
    assert visitor.post(f"{address}/edit", markdown="Late.", revision=revision).status_code == 409
    assert "Tuesdays" in visitor.send(f"{address}/revert").text


@local_only
def test_documents_stay_text_and_a_reader_gets_no_controls(world, alice, visitor, team):
    text = f"# {HOSTILE} {{#main}}\n\n{HOSTILE} [[x|{HOSTILE[:50]}]] [a](//far.example) [b](data:text/html,x)"
    wiki = build_wiki(world, alice, {"<b>.md": text})
    home, name = f"/wikis/{wiki.id}", wiki.page("<b>.md")["id"]
    open_to(alice, {"id": wiki.id}, teamId=team.id)
    reader = Visitor(world, "bob")

    for part in ("", "?q=alert", f"/pages/{name}", "/sources", "/graph"):
        assert "Remove" not in reader.page(home + part).text
    assert "<script>alert(1)" in visitor.page(f"{home}/pages/{name}/edit").text
    assert "<script>alert(1)" in visitor.send(f"{home}/new-page", title=HOSTILE[:60], markdown=HOSTILE).text
    assert reader.http.get(f"{home}/pages/{name}/edit").status_code == 403
