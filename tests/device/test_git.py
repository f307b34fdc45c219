"""Memory follows git: the real hook, command and bridge, on real repositories."""

import anyio
import pytest

from agent_recall.device.git import WorkTree
from tests.support.mcp_client import call, over_stdio

RETRIES = "Retries are capped in client.py with a backoff."
OTHER = "Retries are capped by the gateway too, and logged with their backoff for the on-call engineer."
ASKED = "Where are retries capped with a backoff?"


@pytest.fixture
def web(device):
    folder = device.repository("web")
    device.git(folder, "branch", "-M", "main")
    (folder / "src").mkdir()
    commit(device, folder, "src/client.py", "RETRIES = 3\n")
    return folder


def commit(device, folder, name, text):
    (folder / name).write_text(text)
    device.git(folder, "add", ".")
    device.git(folder, "commit", "-m", "Change")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("change", ["edited", "deleted"])
def test_a_memory_whose_file_changes_ranks_lower_and_says_so(laptop, web, change):
    memory = laptop.json("remember", RETRIES, cwd=web)["memory"]
    laptop.run("remember", OTHER, cwd=web)
    assert (memory["branch"], len(memory["commit"]), list(memory["files"])) == ("main", 40, ["src/client.py"])
    fresh = laptop.prompt(ASKED, web, session="s1")
    assert ("stale" in fresh, fresh.index(RETRIES) < fresh.index(OTHER)) == (False, True)

    (web / "src/client.py").write_text("RETRIES = 9\n") if change == "edited" else (
        web / "src/client.py"
    ).unlink()

    given = laptop.prompt(ASKED, web, session="s2")
    assert f"possibly stale: src/client.py changed since] {RETRIES}" in given
    assert given.index(OTHER) < given.index(RETRIES)
    assert laptop.prompt(ASKED, web, session="s2") == ""
    (web / "src/client.py").write_bytes(b"RETRIES = 3\r\n")
    assert "stale" not in laptop.run("recall", ASKED, cwd=web).stdout


def test_the_bridge_records_and_checks_files_and_a_person_can_confirm(laptop, web):
    async def session():
        async with over_stdio(laptop, web) as client:
            saved = (await call(client, "save", content=RETRIES))["memory"]
            commit(laptop, web, "src/client.py", "RETRIES = 9\n")
            cautions = [(await call(client, "recall", query=ASKED))["memories"][0].get("caution")]
            laptop.run("review", saved["id"], "confirm")
            cautions.append((await call(client, "recall", query=ASKED))["memories"][0].get("caution"))
            commit(laptop, web, "src/client.py", "RETRIES = 1\n")
            return [*cautions, (await call(client, "recall", query=ASKED))["memories"][0].get("caution")]

    stale = "possibly stale: src/client.py changed since"
    assert anyio.run(session) == [stale, None, stale]


def test_what_is_distilled_has_the_files_as_the_session_left_them(laptop, web):
    laptop.prompt("From now on all retries go through src/client.py.", web)
    (web / "src/client.py").write_text("RETRIES = 9\n")
    laptop.hook(
        "PostToolUse",
        web,
        tool_name="Edit",
        tool_input={"file_path": str(web / "src/client.py")},
        tool_response="The file was updated.",
    )
    laptop.hook("SessionEnd", web)
    laptop.settle()
    assert "stale" not in laptop.hook("SessionStart", web, session="s2")

    (web / "src/client.py").unlink()

    assert "src/client.py changed since] From now on" in laptop.hook("SessionStart", web, session="s3")


@pytest.mark.parametrize("merging", [["--ff-only"], ["--no-ff", "-m", "Merge"], ["--squash"]])
def test_what_was_learnt_on_a_branch_is_labelled_elsewhere_until_it_is_merged(laptop, web, merging):
    label = "learnt on the unmerged branch spike"
    laptop.git(web, "checkout", "-b", "spike")
    laptop.run("remember", OTHER, cwd=web)
    assert "unmerged" not in laptop.prompt(ASKED, web, session="s1")
    laptop.git(web, "checkout", "main")
    assert label in laptop.prompt(ASKED, web, session="s2")
    laptop.git(web, "checkout", "spike")
    commit(laptop, web, "gateway.py", "CAP = 3\n")
    laptop.git(web, "checkout", "main")
    before = snapshot(web)
    assert label in laptop.prompt(ASKED, web, session="s3")
    assert label in laptop.run("list", cwd=web).stdout
    assert snapshot(web) == before

    laptop.git(web, "merge", *merging, "spike")
    laptop.git(web, "commit", "--allow-empty", "-m", "Done")
    laptop.git(web, "pack-refs", "--all")

    assert "unmerged" not in laptop.run("list", cwd=web).stdout
    assert f"from the user] {OTHER}" in laptop.prompt(ASKED, web, session="s4")


def test_a_change_on_a_branch_leaves_the_others_what_held_before_until_it_is_merged(laptop, web):
    laptop.run("remember", "We use npm.", cwd=web)
    laptop.git(web, "checkout", "-b", "spike")
    commit(laptop, web, "pnpm-lock.yaml", "{}\n")
    laptop.run("remember", "We moved to pnpm.", cwd=web)
    laptop.settle()
    assert "We use npm." not in laptop.hook("SessionStart", web, session="s1")

    laptop.git(web, "checkout", "main")
    given = laptop.hook("SessionStart", web, session="s2")
    assert ("unmerged branch spike] We moved" in given, "from the user] We use npm." in given) == (True, True)

    laptop.git(web, "merge", "spike")
    assert "We use npm." not in laptop.hook("SessionStart", web, session="s3")


def test_no_file_outside_the_work_tree_is_read(device, web):
    (device.home / "outside.txt").write_text("Private.")
    (web / "link.txt").symlink_to(device.home / "outside.txt")
    names, tree = (
        ["../outside.txt", str(device.home / "outside.txt"), "link.txt"],
        WorkTree.of(str(web / "src")),
    )

    assert list(tree.describe(" ".join([*names, "client.py"]))["files"]) == ["src/client.py"]
    finding, _ = tree.check(
        {"chainId": "c", "files": dict.fromkeys(names, "0"), "unmerged": True, "branch": "--help"}
    )
    assert (finding["files"], finding["merged"]) == (dict.fromkeys(names), False)


@pytest.mark.parametrize("moment", ["start", "prompt"])
def test_a_summary_does_not_repeat_a_memory_without_its_caution(laptop, web, moment):
    laptop.prompt(f"Remember that {RETRIES} Then tidy the upload retry tests.", web)
    laptop.hook("SessionEnd", web)
    laptop.settle()
    (web / "src/client.py").write_text("RETRIES = 9\n")

    is_start = moment == "start"
    given = (
        laptop.hook("SessionStart", web, session="s2")
        if is_start
        else laptop.prompt(ASKED, web, session="s2")
    )

    assert given.count(RETRIES) == 1
    assert f"changed since] {RETRIES}" in given
    assert "User: Then tidy the upload retry tests." in given
