"""The real Claude Code asks the code graph, set up by `connect` alone."""

from tests.support.agents import Agents
from tests.support.code import SHOP, write
from tests.support.fake_model import FakeModel
from tests.support.services import serving


def test_claude_code_gets_an_impact_answer_through_mcp(laptop):
    with serving(FakeModel()) as fake:
        agents, folder = Agents(laptop, fake), write(laptop.repository("shop"), SHOP)
        laptop.run("connect", "claude-code", "--yes")
        laptop.run("code", "index", str(folder))
        laptop.run("remember", "Amounts in shop/tax.py are rounded half up.", cwd=folder)

        requests = agents.run("claude", folder, "Go.", tool="code_impact", args={"symbol": "with_tax"})

    assert "test_checkout tests/test_cart.py:5 → checkout → Cart.total → with_tax" in requests[-1], (
        agents.events
    )
    assert "shop/tax.py: Amounts in shop/tax.py are rounded half up." in requests[-1]
