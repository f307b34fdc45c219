"""The real Claude Code asks a wiki through MCP."""

from tests.support.agents import Agents
from tests.support.fake_model import FakeModel
from tests.support.services import serving
from tests.support.wiki import DOCUMENTS, write


def test_claude_code_answers_from_a_wiki_page(laptop):
    folder = write(laptop.repository("shop"), DOCUMENTS)
    laptop.run("wiki", "import", ".", cwd=folder)
    laptop.run("connect", "claude-code", "--yes")
    with serving(FakeModel()) as fake:
        allowed = ("--allowedTools", "mcp__agent-recall__wiki_read")
        first, *_, last = Agents(laptop, fake).run(
            "claude",
            folder,
            "Who approves a release?",
            *allowed,
            tool="wiki_read",
            args={"page": "Deploying"},
        )

    assert "shipctl approve" not in first
    assert "shipctl approve" in last
    assert "deploy.md › Approval, line 5" in last
