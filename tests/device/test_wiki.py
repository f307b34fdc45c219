"""`agent-recall wiki`, as a user types it."""

import shutil
import subprocess

from agent_recall.device.wiki.importing import import_paths
from tests.support.wiki import DEPLOY, DOCUMENTS, pdf, write


def sources(device, folder, *options):
    return sorted(page["source"] for page in device.json("wiki", "pages", *options, cwd=folder)["pages"])


def test_a_repository_is_imported_again_and_again_and_edits_stay(laptop):
    plain = dict.fromkeys(
        ("requirements.txt", "LICENSE.md", "app/templates/a.html", "docs/~$plan.docx", "out/a.md"), "No."
    )
    files = {f"docs/{path}": text for path, text in DOCUMENTS.items()} | {"README.md": "[Go](docs/deploy.md)"}
    shop = write(laptop.repository("shop"), files | plain | {".gitignore": "out/", "docs/scan.pdf": pdf(b"")})

    first = laptop.run("wiki", "import", "shop")

    assert "Skipped docs/scan.pdf: It is a PDF with no text" in first.stdout
    assert " · shop · ready · 3 pages from 3 documents" in first.stdout
    (hit,) = laptop.json("wiki", "search", "release captain", "--limit", "1", cwd=shop)["results"]
    assert (hit["title"], hit["source"]) == ("Deploying", "docs/deploy.md")
    assert hit["snippet"] == "The release captain approves with `shipctl approve`."
    assert "README.md" in laptop.run("wiki", "links", "Deploying", cwd=shop).stdout

    laptop.run("wiki", "edit", "Deploying", "-", stdin=DEPLOY.replace("Tuesdays", "Mondays"), cwd=shop)
    write(shop, {"docs/deploy.md": DEPLOY.replace("Tuesdays", "Fridays")})
    (shop / "docs/ops/rollback.md").unlink()
    laptop.run("wiki", "import", "out/a.md", cwd=shop)
    again = laptop.json("wiki", "import", ".", cwd=shop)

    assert [again[name] for name in ("sent", "unchanged", "removed")] == [1, 1, 1]
    assert sources(laptop, shop) == ["README.md", "docs/deploy.md", "out/a.md"]
    assert "its source has changed" in laptop.run("wiki", "read", "deploy.md", cwd=shop).stdout
    assert "+Releases go out on Mondays" in laptop.run("wiki", "diff", "deploy.md", cwd=shop).stdout
    laptop.run("wiki", "revert", "deploy.md", "--yes", cwd=shop)
    assert "Fridays" in laptop.run("wiki", "read", "deploy.md", "--plain", cwd=shop).stdout
    laptop.run("wiki", "remove", "out/a.md", cwd=shop)
    assert laptop.json("wiki", "import", "docs", cwd=shop)["knowledge"]["counts"]["pages"] == 2


def test_two_folders_share_a_wiki_and_nothing_readable_is_a_failure(laptop):
    write(laptop.home, {"a/README.md": "# Apples", "b/README.md": "# Pears", "c/x.png": b"\0", "c/y.md": ""})

    laptop.run("wiki", "import", "a", "--wiki", "fruit")
    laptop.run("wiki", "import", ".", "--wiki", "fruit", cwd=laptop.home / "b")
    failed = laptop.run("wiki", "import", "c/x.png", "c/y.md", "--wiki", "fruit", fails=True).stderr

    assert sources(laptop, None, "--wiki", "fruit") == ["README.md", "README.md"]
    assert "x.png: Its type is not supported" in failed
    assert "y.md: It is empty" in failed
    assert "Several pages" in laptop.run("wiki", "read", "README.md", fails=True).stderr
    assert "There is no absent" in laptop.run("wiki", "import", "absent", fails=True).stderr


def test_a_file_beside_the_repository_is_never_indexed(laptop):
    secret = write(laptop.home, {"beside/secret.md": "# Zanzibar"}) / "beside/secret.md"
    text = f"[a](../beside/secret.md) [b]({secret}) [[../beside/secret]] ![c](../beside/secret.md)"
    shop = write(
        laptop.repository("shop"), {"a.md": text, "docs/b.html": f'<iframe src="{secret}"></iframe>B'}
    )
    (shop / "link.md").symlink_to(secret)
    (shop / "outside").symlink_to(secret.parent)
    (shop / "loop").symlink_to(shop)

    outcome = laptop.json("wiki", "import", ".", cwd=shop)

    assert [one["path"] for one in outcome["skipped"]] == ["link.md", "loop", "outside"]
    assert "It is a link" in laptop.run("wiki", "import", "link.md", cwd=shop, fails=True).stderr
    assert laptop.json("wiki", "search", "Zanzibar", cwd=shop) == {"results": []}
    for name in ("../beside/secret.md", str(secret), "link.md"):
        assert "no such page" in laptop.run("wiki", "read", name, cwd=shop, fails=True).stderr


def test_checkouts_of_one_origin_are_the_same_documents(laptop, tmp_path):
    def imported(folder):
        origin = {"source": "https://git.example/acme/shop.git"}
        outcome = import_paths(laptop.client, [folder], lambda *_: None, project="shop", origin=origin)
        return outcome["knowledge"]["name"], outcome["sent"], outcome["removed"]

    assert imported(write(tmp_path / "first", DOCUMENTS)) == ("shop", 2, 0)
    shutil.rmtree(tmp_path / "first")
    assert imported(write(tmp_path / "second", {"deploy.md": DEPLOY})) == ("shop", 0, 1)


def test_a_repository_is_the_same_by_its_local_url_and_once_it_has_a_remote(laptop, tmp_path):
    def sent(folder, **options):
        return import_paths(laptop.client, [folder], lambda *_: None, project="shop", **options)["sent"]

    shop = write(laptop.home / "shop", DOCUMENTS)
    subprocess.run(["git", "init", "-q", shop], check=True)

    assert sent(shop) == 2
    assert sent(write(tmp_path / "checkout", DOCUMENTS), origin={"source": shop.as_uri()}) == 0
    subprocess.run(["git", "-C", shop, "remote", "add", "origin", "https://git.example/a/shop"], check=True)
    assert sent(shop) == 0


def test_a_file_in_two_wikis_is_found_once_and_an_old_format_is_named(laptop):
    notes = write(laptop.home / "notes", {"a.md": "<h1 align=center>Zoo</h1>\n\nLemurs.", "b.doc": b"\0"})

    for name in ("one", "two"):
        outcome = import_paths(laptop.client, [notes], lambda *_: None, name=name)

    assert [one["path"] for one in outcome["skipped"]] == ["b.doc"]
    assert [hit["title"] for hit in laptop.json("wiki", "search", "lemurs")["results"]] == ["Zoo"]
