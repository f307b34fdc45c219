"""The real agents tell their model of a skill that was installed for them."""

import pytest

from tests.support.agents import Agents
from tests.support.fake_model import FakeModel
from tests.support.services import serving
from tests.support.skill_folders import write_skill

TYPED = {
    "plain": "---\nname: {}\ndescription: Paint it.\n---\nGo on.\n",
    "windows": "---\r\nname: {}\r\ndescription: Paint it.\r\n---\r\nGo on.\r\n",
    "marked": "\ufeff---\nname: {}\ndescription: Paint it.\n---\nGo on.\n",
    "colon": "---\nname: {}\ndescription: Use when: painting.\n---\nGo on.\n",
}


@pytest.mark.parametrize(
    ("agent", "target"),
    [("claude", "claude-code"), ("codex", "codex"), ("codex", "codex-shared"), ("pi", "pi")],
)
def test_an_installed_skill_is_in_the_agents_model_request_or_we_have_said_why_not(laptop, agent, target):
    expected = {}
    for way, text in TYPED.items():
        folder = write_skill(laptop.home / (name := f"paint-{way}"))
        (folder / "SKILL.md").write_bytes(text.format(name).encode())
        laptop.run("skills", "add", folder)
        expected[name] = "may not load" not in laptop.run("skills", "install", name, "--to", target).stdout

    with serving(FakeModel()) as fake:
        requests = str(Agents(laptop, fake).run(agent, laptop.repository("web"), "Hello."))

    assert "paint-plain" in requests
    assert {name: name in requests for name in expected} == expected
