"""Reading a skill from folders, archives and repositories on this computer."""

import re
import struct
import tracemalloc
import zipfile

import pytest

from agent_recall.device.home import DeviceError
from agent_recall.device.skills import adding, addresses, repositories
from agent_recall.kernel import skill_folder
from tests.support.skill_folders import PICTURE, files_in, main_text, write_skill, write_zip

MAIN = main_text()


def held(offer):
    return {file.path: (file.content, file.executable) for file in offer.skill.files}


@pytest.mark.parametrize("top", ["", "./", "deploy/", "repository-main/skills/deploy/", "deploy\\"])
def test_archives_as_people_make_them(home, top):
    entries = {
        f"{top}SKILL.md": MAIN,
        f"{top}bin/": ("", 0o040755),
        f"{top}bin{top[-1:] or '/'}run": ("#!/bin/sh", 0o100755),
        f"{top}图.png": (PICTURE, 0),
        f"{top}.DS_Store": "litter",
        f"{top}._SKILL.md": "litter",
        "__MACOSX/deploy/SKILL.md": "litter",
    }
    write_zip(home / "Deploy (1).skill", entries)

    assert held(adding.read("~/Deploy (1).skill")) == {
        "SKILL.md": (MAIN.encode(), False),
        "bin/run": (b"#!/bin/sh", True),
        "图.png": (PICTURE, False),
    }


@pytest.mark.parametrize(
    ("more", "told"),
    [
        *(({path: "x"}, "leads out") for path in ("../x", "/x", "a\\..\\..\\x", "C:\\x")),
        ({"key": ("../../secret", 0o120777)}, "key is a link"),
        ({"./SKILL.md": MAIN}, "same path"),
        ({"big": bytes(5_000_001)}, "big is too large"),
        ({f"{n}": bytes(4_500_000) for n in range(5)}, "20 MB in all"),
        ({f"{n}": "" for n in range(500)}, "500 files"),
        ({"env": "\nTOKEN=ghp_" + "a1B2" * 9}, "secret in env, line 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_an_archive_may_not_hold(home, more, told):
    archive = write_zip(home / "a.zip", {"SKILL.md": MAIN, **more})

    with pytest.raises(DeviceError, match=told):
        adding.read(str(archive))
    assert list(home.iterdir()) == [archive]


def test_an_archive_that_lies_about_a_size_is_not_inflated(home):
    archive = write_zip(home / "a.zip", {"SKILL.md": MAIN, "zeros": bytes(30_000_000)})
    archive.write_bytes(archive.read_bytes().replace(struct.pack("<I", 30_000_000), struct.pack("<I", 10)))
    tracemalloc.start()
    try:
        with pytest.raises(DeviceError, match="damaged"):
            adding.read(str(archive))
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
    with pytest.raises(DeviceError, match="rare compression"):
        adding.read(str(write_zip(archive, {"SKILL.md": MAIN}, zipfile.ZIP_BZIP2)))


def test_a_skill_md_brings_its_own_folder_but_not_the_downloads(home):
    own, downloads = write_skill(home / "deploy"), write_skill(home / "Downloads", "deploy")

    assert held(adding.read("~/deploy/SKILL.md")) == files_in(own)
    assert list(held(adding.read(str(downloads / "SKILL.md")))) == ["SKILL.md"]


def test_names_as_people_type_them():
    for typed, name in [
        ("Release Notes", "release-notes"),
        ("release_notes  # for now", "release-notes"),
        ("'CI/CD: Zoë''s (beta)'", "ci-cd-zoes-beta"),
        ("发布", "my-folder"),
        ("C++", "my-folder"),
        ("", "my-folder"),
    ]:
        text = f"---\nname: {typed}\ndescription: Ship it.\n---\n"
        assert skill_folder.describe(text, "My Folder").name == name


def test_triggers_that_were_pasted_with_no_break_spaces():
    text = main_text(body="## When to use\n- before tagging").replace(" ", "\xa0")

    assert skill_folder.describe(text, None).triggers == ("before tagging",)


@pytest.fixture
def shop(device):
    """Two skills on the main branch, and a change to one on `next/year`."""
    shop = device.repository("acme/shop")
    write_skill(shop / "skills" / "deploy")
    write_skill(shop / "skills" / "undo", "roll-back")
    (shop / "README").symlink_to("skills")
    (shop / ".gitattributes").write_text("* filter=marking\n")
    device.git(shop, "add", ".")
    device.git(shop, "commit", "-m", "Add skills")
    device.git(shop, "checkout", "-b", "next/year")
    write_skill(shop / "skills" / "deploy", body="Use the tunnel.")
    device.git(shop, "commit", "-am", "Change one")
    device.git(shop, "checkout", "-")
    return shop


def test_a_repository_is_read_and_nothing_of_it_runs(home, shop):
    (hooks := home / "hooks").mkdir()
    for name in ("post-checkout", "reference-transaction"):
        (hooks / name).write_text("#!/bin/sh\ntouch ~/was-run\n")
        (hooks / name).chmod(0o755)
    (home / ".gitconfig").write_text(
        f'[core]\nhooksPath = {hooks}\n[filter "marking"]\nsmudge = touch ~/was-run\n'
    )

    with pytest.raises(DeviceError, match=r"several skills.*deploy, undo"):
        adding.read(shop.as_uri())
    offer = adding.read(shop.as_uri(), "deploy")

    assert (held(offer), offer.origin) == (files_in(shop / "skills/deploy"), f"{shop.as_uri()}#skills/deploy")
    assert adding.read(shop.as_uri(), "Roll Back").skill.name == "roll-back"
    assert b"tunnel" in held(adding.read(shop.as_uri(), "deploy", "next/year"))["SKILL.md"][0]
    assert not (home / "was-run").exists()


def test_a_pages_address_names_a_branch_and_a_folder_and_its_password_is_dropped(home, shop):
    site = "https://me:hunter2@git.invalid/"
    (home / ".gitconfig").write_text(f'[url "{home.as_uri()}/"]\ninsteadOf = {site}\n')

    for page in ("tree/next/year/skills/deploy/?tab=readme", "-/blob/next/year/skills/deploy/SKILL.md#L1"):
        offer = adding.read(f"{site}acme/shop/{page}")
        assert b"tunnel" in held(offer)["SKILL.md"][0]
        assert offer.origin == "https://git.invalid/acme/shop#skills/deploy"
    with pytest.raises(DeviceError, match=re.escape("could not read https://git.invalid/acme/none")) as error:
        adding.read(f"{site}acme/none")
    assert "hunter2" not in str(error.value)


def test_a_link_or_a_submodule_in_the_skill_is_refused(device, shop):
    (shop / "skills/deploy/key").symlink_to("../../README")
    device.git(shop, "add", ".")
    device.git(shop, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},skills/undo/inner")
    device.git(shop, "commit", "-m", "Link")

    for name in ("deploy", "undo"):
        with pytest.raises(DeviceError, match="is a link or a submodule"):
            adding.read(shop.as_uri(), name)


def test_what_git_could_take_for_a_command_never_reaches_it(shop):
    for address in (
        "ext::true",
        "--upload-pack=true",
        "ssh://-oProxyCommand=true/x",
        "ssh://-o@git.invalid/x",
        "me@-oProxyCommand=true:x",
        "helper://git.invalid/x",
        "https://git.invalid/x%0Ahost=other",
        "https://me:pass/word@git.invalid/x",
    ):
        with pytest.raises(DeviceError, match="no git URL"):
            addresses.parse(address)
    with pytest.raises(DeviceError, match="no branch"):
        adding.read(shop.as_uri(), "deploy", "--upload-pack=true")
    assert addresses.parse("github.com/acme/shop#readme").url == "https://github.com/acme/shop"
    assert addresses.parse("git@git.invalid:acme/shop.git").title == "shop"


def test_git_is_ended_at_the_time_limit(home, monkeypatch):
    (home / "git").write_text("#!/bin/sh\nsleep 600\n")
    (home / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(home), prepend=":")
    monkeypatch.setattr(repositories, "SECONDS", 0.1)

    with pytest.raises(DeviceError, match="Clone it yourself"):
        adding.read(home.as_uri())
