"""A device's skills in the console. The test takes each job itself, so that nothing waits for a poll."""

import threading

import pytest

from agent_recall.device.runner import skills
from agent_recall.device.runner.allowance import Allowance
from agent_recall.device.runner.attempt import Attempt
from agent_recall.device.runner.enrolment import Server
from tests.support.console import HOSTILE, Html
from tests.support.skill_folders import files_in, listening, write_skill
from tests.support.skills import add, names
from tests.support.world import local_only, ok

KEY = "ghp_" + "a1B2" * 9


class Panel:
    def __init__(self, world, user, visitor, url):
        body = {"id": "d1", "name": "desk", "platform": "linux", "kinds": ["skills"]}
        self._token = ok(user.post("/api/devices", json=body))["secret"]
        self._visitor, self._runner = visitor, world.caller(self._token)
        self._server = Server(url, self._token, is_own=False)
        self.allowance = Allowance.of(self._server)
        self.allowance.change(["skills"], ["~"], allow=True)

    def __call__(self, **fields):
        (address,) = self._visitor.send("/device-skills/on/d1", **fields).values("hx-get")
        lease = ok(self._runner.post("/api/devices/d1/lease", json={}))
        Attempt(lease, skills.handle, self._server, self._token, threading.Event()).run()
        (page := Html(self._visitor.http.get(address).text)).assert_inert()
        page.found = list(dict.fromkeys(page.values("value", name="found")))
        return page


@pytest.fixture
def panel(world, alice, visitor):
    with listening(world) as url:
        yield Panel(world, alice, visitor, url)


def test_a_found_skill_is_previewed_added_compared_installed_and_uninstalled(home, alice, visitor, panel):
    own = write_skill(home / ".claude/skills/deploy", body=HOSTILE)
    write_skill(home / ".codex/skills/deploy", body="Use the tunnel.")
    first, second = panel().found

    assert panel(source="codex").found == [second]
    assert HOSTILE in panel(action="preview", found=first).text
    assert "Differs from the library" in panel(action="add", found=first).text
    assert "choose to replace it" in panel(action="add", found=second).text
    assert "+Use the tunnel." in panel(action="compare", found=second, skill="deploy").text
    assert "version 2" in panel(action="add", found=second, replace="true").text
    assert "Install deploy" in visitor.page("/device-skills/install/deploy").text

    told = panel(action="install", skill="deploy", version="1", target=["codex", "qoder"]).text
    assert ("Codex: What is there is not from" in told, "A newer version exists" in told) == (True, True)
    assert files_in(home / ".qoder/skills/deploy") == files_in(own)
    assert "+Use the tunnel." in panel(action="compare", skill="deploy", version="1", target="codex").text
    panel(action="install", skill="deploy", target="trae")
    assert "uninstalled" in panel(action="uninstall", skill="deploy", target="trae").text
    assert "uninstalled" in panel(action="uninstall", found=panel(source="qoder").found[0]).text
    assert files_in(home / ".qoder") == files_in(home / ".trae") == {}


@local_only
def test_a_git_url_is_fetched_by_the_device_and_its_password_is_kept_nowhere(home, device, alice, panel):
    write_skill((shop := device.repository("shop")) / "lint")
    device.git(shop, "add", ".")
    device.git(shop, "commit", "-m", "Add a skill")
    (home / ".gitconfig").write_text(f'[url "{home.as_uri()}/"]\ninsteadOf = https://hunter2@git.invalid/\n')

    assert "lint is in the library" in panel(action="add", url="https://hunter2@git.invalid/shop").text

    assert names(alice, source="git") == ["lint"]
    assert "hunter2" not in alice.get("/api/devices/d1/jobs").text + alice.get("/api/skills/lint").text


@local_only
def test_a_folder_that_is_not_allowed_is_neither_read_nor_written(home, device, alice, panel):
    add(alice)
    write_skill(home / ".claude/skills/private")
    (found,), shop = panel().found, device.repository(".claude/shop")
    panel.allowance.change([], ["~/.claude"], allow=False)

    for asked in (
        {},
        {"action": "preview", "found": found},
        {"action": "add", "found": found},
        {"action": "add", "url": shop.as_uri()},
        {"action": "compare", "skill": "deploy", "target": "claude-code"},
        {"action": "install", "skill": "deploy", "target": ["claude-code", "codex"]},
    ):
        told = panel(**asked).text
        assert ("runner allow --folder" in told, "asked to private" in told) == (True, False)
    assert [(home / top / "skills/deploy").exists() for top in (".claude", ".codex")] == [False, True]


@local_only
def test_much_to_tell_fits_into_a_jobs_result_and_holds_no_secret(home, panel):
    for number in range(30):
        folder = write_skill(home / f".claude/skills/s{number:02}")
        body = '"\n' * 45_000 * (number == 29)
        (folder / "SKILL.md").write_bytes(f"---\ndescription: {'长' * 1000}\n---\n{body}".encode())
    assert len(panel().found) == 25
    panel(action="add", found=(last := panel(offset="25").found[-1]))
    for number in range(5):
        (folder / f"{number}.md").write_text(f"{KEY}\n" + "A new line.\n" * 4000)

    assert "…" in panel(action="preview", found=last).text
    told = panel(action="compare", found=last, skill="s29").text
    assert ("More files differ" in told, KEY in told) == (True, False)
