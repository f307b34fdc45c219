from tests.support.console import HOSTILE
from tests.support.rules import AGENTS, put, stored
from tests.support.world import ok


def test_a_stored_file_is_previewed_restored_and_removed(visitor, alice):
    file = ok(put(alice, AGENTS, HOSTILE.encode(), project=HOSTILE, device=HOSTILE[:100]))["file"]
    ok(put(alice, AGENTS, b"Use tabs.\n", file["hash"], project=HOSTILE))
    address = f"/settings/rules/files/{file['id']}"

    assert address in visitor.page("/settings/rules").values("href")
    assert "+Use tabs." in visitor.page(address).text
    assert "Use tabs." not in visitor.page(address, version=1).text
    assert "v3" in visitor.send(f"{address}/restore", version=1).text
    assert stored(alice) == {AGENTS: HOSTILE.encode()}
    assert "No file is stored yet." in visitor.send(f"{address}/remove").text
