from tests.support.code import SHOP, code_graph
from tests.support.console import HOSTILE, Visitor
from tests.support.teams import open_to


def test_a_graph_is_explored_and_its_code_stays_inert(world, team, alice, visitor):
    hostile = {
        "odd/<b>.py": f"def odd(x='''{HOSTILE}'''):\n    pass\n" + "\n\ndef f():\n    return 1\n" * 300
    }
    graph = code_graph(alice, SHOP | hostile)
    own = f"/code-graphs/{graph['id']}"

    assert "shop/ 4 source files" in visitor.page(own).text
    assert f"{own}?symbol=shop%2Ftax.py" in visitor.page(own, path="shop").values("href")
    assert "shop/exchange.py:1" in visitor.page(own, symbol="rate").text
    assert "shop/tax.py:with_tax" in visitor.page(own, q="with_taxx").text
    assert f"{own}?symbol=shop%2Fcart.py%3ACart.total#L6" in visitor.page(own, symbol="with_tax").values(
        "href"
    )
    assert "Affected tests 1 test_checkout" in visitor.page(own, symbol="with_tax", show="impact").text
    assert "<script>" in visitor.page(own, q="odd").text
    long = visitor.page(own, symbol="odd/<b>.py")
    assert [name for name in long.values("id") if name[0] == "L"] == [f"L{n}" for n in range(1, 401)]
    assert (
        visitor.page(own, symbol="odd/<b>.py", fromLine=401).values("id", **{"class": "row-of-code"})[0]
        == "L401"
    )
    bob = Visitor(world, "bob")
    assert bob.http.get(own).status_code == 404
    open_to(alice, graph, teamId=team.id)
    assert graph["origin"]["source"] not in bob.page(own).text
    assert bob.post(f"{own}/update").status_code == 403


def test_a_url_with_a_password_is_not_stored_in_a_job(visitor):
    reply = visitor.post("/new-code-graph", device="desk", source="https://me:hunter2@example.com/a/b")

    assert (reply.status_code, "hunter2" in reply.text) == (400, False)
    assert "No device is connected." in visitor.page("/new-code-graph").text
