"""Installing and uninstalling, with no server but a stand-in for one that lies."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent_recall import Client
from agent_recall.device.home import DeviceError
from agent_recall.device.skills import finding, library
from agent_recall.device.skills.installing import install, uninstall
from agent_recall.device.skills.library import Stored
from agent_recall.device.skills.targets import TARGETS, named
from agent_recall.kernel.skill_files import SkillFile, hash_of
from tests.support.services import http_stand_in
from tests.support.skill_folders import files_in, main_text, write_skill

CLAUDE, CODEX, PI = named(["claude-code", "codex", "pi"])


def stored(version=1, skill_id="first"):
    files = [SkillFile("SKILL.md", main_text().encode()), SkillFile(f"bin/{version}", b"\0\xff", True)]
    return Stored(skill_id, "deploy", version, None, files, [])


def as_written(skill):
    return {file.path: (file.content, file.executable) for file in skill.files}


def statuses(outcomes):
    return [outcome.cause or outcome.status for outcome in outcomes]


def test_each_target_has_its_folder(home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home / "work"))

    install(stored(), list(TARGETS.values()), ())

    tops = (".claude", "work", ".agents", ".codebuddy", ".qoder", ".trae", ".pi/agent")
    assert [files_in(home / top / "skills/deploy") for top in tops] == [as_written(stored())] * 7
    monkeypatch.delenv("CODEX_HOME")
    assert statuses(uninstall("deploy", ())) == ["removed"] * 7
    assert [list((home / top / "skills").iterdir()) for top in tops] == [[]] * 7


@pytest.mark.parametrize("kind", ["folder", "file", "link", "dangling link"])
def test_what_is_in_the_way_stays_until_its_own_target_is_forced(home, kind):
    own = write_skill(home / "own", "deploy")
    for target in (CLAUDE, PI):
        target.folder.mkdir(parents=True)
        place = target.folder / "deploy"
        if "link" in kind:
            place.symlink_to(os.path.relpath(own if kind == "link" else home / "gone", target.folder))
        else:
            shutil.copytree(own, place) if kind == "folder" else place.write_text("Mine.")
    before, originals = files_in(PI.folder), files_in(own)

    assert statuses(install(stored(), [CLAUDE, CODEX, PI], ())) == ["foreign", "installed", "foreign"]
    assert statuses(uninstall("deploy", [CLAUDE])) == ["foreign"]
    forced, unforced = install(stored(), [CLAUDE, PI], [CLAUDE])

    assert (unforced.status, files_in(PI.folder), files_in(own)) == ("conflict", before, originals)
    assert files_in(CLAUDE.folder / "deploy") == as_written(stored())
    assert os.listdir(CLAUDE.folder) == ["deploy"]
    assert (backup := Path(forced.backup)).is_relative_to(home / ".agent-recall")
    if "link" in kind:
        assert backup.resolve() == (PI.folder / "deploy").resolve()
    else:
        assert files_in(backup.parent) == before


def test_a_target_that_cannot_be_written_does_not_stop_the_others(home):
    (home / ".claude").write_text("A file.")

    failed, done = install(stored(), [CLAUDE, CODEX], ())

    assert ("could not be changed" in failed.problem, done.status) == (True, "installed")


def test_a_shared_copy_goes_with_the_last_agent_that_has_it(home):
    CLAUDE.folder.mkdir(parents=True)
    (home / ".codex").symlink_to(".claude")
    assert statuses(install(stored(), [CLAUDE, CODEX], ())) == ["installed", "unchanged"]

    (first,) = uninstall("deploy", [CODEX])
    assert (first.status, first.others, os.listdir(CLAUDE.folder)) == ("shared", ["Claude Code"], ["deploy"])
    assert (statuses(uninstall("deploy", [CLAUDE])), os.listdir(CLAUDE.folder)) == (["removed"], [])


STEPS = st.tuples(
    st.sampled_from(["install", "install", "force", "uninstall", "edit", "add", "chmod", "litter", "delete"]),
    st.sampled_from([CLAUDE, CODEX, PI]),
    st.sampled_from([stored(), stored(2), stored(1, "second")]),
)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(STEPS, min_size=6, max_size=20))
def test_no_work_of_the_user_is_ever_lost(tmp_path, monkeypatch, steps):
    """Claude Code and Codex share a folder. `ours` has the skill of each folder that nobody has edited."""
    monkeypatch.setenv("HOME", str(home := Path(tempfile.mkdtemp(dir=tmp_path))))
    CLAUDE.folder.mkdir(parents=True)
    (home / ".codex").symlink_to(".claude")
    ours = {}
    for number, (step, target, skill) in enumerate(steps):
        before = files_in(place := target.folder / "deploy")
        if step in ("install", "force"):
            is_free = not before or ours.get(place) == skill.id
            (outcome,) = install(skill, [target], [target] * (step == "force"))
            assert outcome.is_done == (is_free or step == "force")
            assert bool(outcome.backup) == (outcome.is_done and not is_free)
            assert not outcome.backup or files_in(Path(outcome.backup)) == before
            if outcome.is_done:
                ours[place] = skill.id
                assert {p: f for p, f in files_in(place).items() if "pyc" not in p} == as_written(skill)
            else:
                assert files_in(place) == before
        elif step == "uninstall":
            (outcome,) = uninstall("deploy", [target])
            assert (outcome.status in ("removed", "shared")) == (place in ours)
            assert files_in(place) == ({} if outcome.status == "removed" else before)
            if outcome.status == "removed":
                del ours[place]
        elif step == "litter" and before:
            (place / "__pycache__").mkdir(exist_ok=True)
            (place / "__pycache__" / "a.pyc").write_bytes(b"\0")
        elif step != "litter":
            ours.pop(place, None)
            place.mkdir(parents=True, exist_ok=True)
            if step == "delete":
                shutil.rmtree(place)
            elif step == "chmod" and "SKILL.md" in before:
                (place / "SKILL.md").chmod(0o755)
            else:
                (place / ("SKILL.md" if step == "edit" else f"{number}.md")).write_text(f"Mine, {number}.")
        assert [path.name for path in target.folder.glob("*")] in ([], ["deploy"])


@pytest.mark.parametrize(
    ("name", "path"), [("../up", "a"), ("deploy", "../../up"), ("deploy", ".git./config")]
)
def test_the_servers_names_and_paths_are_checked_again(name, path):
    reply = {
        "skill": {"id": "first", "name": name, "author": None},
        "shown": {"version": 1, "hash": hash_of([SkillFile(path, b"")])},
        "files": [{"path": path, "content": "", "executable": False}],
        "namesakes": [],
    }
    with (
        http_stand_in(lambda *_: (200, json.dumps(reply).encode())) as url,
        pytest.raises(DeviceError, match="cannot be a"),
    ):
        library.fetch(Client(url, ""), "deploy")


def test_skills_are_found_once_and_a_broken_one_with_its_cause(home, device):
    project, plugin = device.repository("web"), home / "plugin"
    for folder in (".claude/skills/own", ".pi/agent/skills/group/inner", ".codex/skills/.system/theirs"):
        write_skill(home / folder)
    write_skill(project / ".agents/skills/lint")
    write_skill(plugin / "skills/pdf")
    (home / ".claude/plugins").mkdir()
    listed = {"plugins": {"pdf@acme": [{"installPath": str(plugin)}]}}
    (home / ".claude/plugins/installed_plugins.json").write_text(json.dumps(listed))
    (CODEX.folder / "alias").symlink_to(CLAUDE.folder / "own")
    (CODEX.folder / "loop").symlink_to("loop")
    (write_skill(CODEX.folder / "broken") / "SKILL.md").write_text("---\nname: broken\n---")
    (project / "src").mkdir()
    device.run("connect", "claude-code", "--yes")
    assert (CLAUDE.folder / "agent-recall-init").exists()

    rows = finding.described(finding.find(project / "src"), [])

    assert [(row["name"], row["sources"], (row["problem"] or "")[:16]) for row in rows] == [
        ("broken", ["codex"], "SKILL.md, line 1"),
        ("inner", ["pi"], ""),
        ("lint", ["project"], ""),
        ("loop", ["codex"], "A link leads to "),
        ("own", ["claude-code", "codex"], ""),
        ("pdf", ["plugin"], ""),
    ]
    assert [one.path.name for one in finding.find(home, "pi")] == ["inner"]
