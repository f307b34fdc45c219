import pytest

from tests.support.console import HOSTILE
from tests.support.tool_sources import KEY, allow_loopback, relay, shed_over_http


@pytest.mark.parametrize("backend", ["local"], indirect=True)
def test_a_source_is_added_switched_kept_through_a_failure_and_removed(world, alice, visitor):
    allow_loopback(world)
    here = "/settings/tools/工具-shed"
    with shed_over_http() as shed:
        shed.tool(name="odd", description=HOSTILE)(lambda: "")
        form = {"name": "工具 Shed", "url": shed.url}
        assert "Name: value" in visitor.post("/settings/tools", headers=KEY, **form).text
        assert visitor.send("/settings/tools", headers=f"X-Key: {KEY}\r\n", **form).path == here
        visitor.send(here, timeout_seconds="9", **form)
        assert "1 switched off" in visitor.send(f"{here}/switch", tool="add", to="off").text
        assert "switched off" in relay(alice, "工具-shed/add")
        assert relay(alice, "工具-shed/key") == KEY[::-1]

    page = visitor.send(f"{here}/refresh")

    assert "The last good list is kept" in page.text
    assert "Add two numbers." in page.text
    assert KEY not in str(page.tags) + page.text
    assert "Shed" not in visitor.send(f"{here}/remove").text
