import json

from agent_recall.features.records import snapshots
from tests.support.console import HOSTILE, Html
from tests.support.world import local_only, ok

HERE = "/settings/governance"


def hidden(page):
    return {found["name"]: found["value"] for _, found in page.tags if found.get("type") == "hidden"}


def test_deleting_takes_what_the_dry_run_showed_and_logs_the_reason(world, alice, visitor):
    alice.save(f"Old {HOSTILE}", tags=["old"])
    alice.save("Kept.")
    assert "at least one filter" in visitor.page(f"{HERE}/delete", dry="run").text
    assert visitor.post(f"{HERE}/delete", reason="All", counted_at=world.clock.stamp()).status_code == 400
    assert "Nothing would be deleted" in visitor.page(f"{HERE}/delete", tags="old", before="2001-01-01").text
    world.clock.advance(1)
    trial = visitor.page(f"{HERE}/delete", tags="old")
    assert "1 memory would be deleted Old <script>" in trial.text
    world.clock.advance(1)
    alice.save("Saved since.", tags=["old"])
    assert "reason" in Html(visitor.post(f"{HERE}/delete", **hidden(trial), reason=" ").text).text
    assert len(alice.listed()) == 3

    receipt = visitor.send(f"{HERE}/delete", **hidden(trial), reason=HOSTILE)

    assert (receipt.path.startswith("/receipts/"), alice.listed()) == (True, ["Saved since.", "Kept."])
    assert f"forgot 1 memory. Reason: {HOSTILE}" in visitor.page("/sharing/log").text


@local_only
def test_upkeep_counts_before_it_deletes(world, alice, visitor):
    alice.save("Brief.", expiresAt=world.clock.stamp(60))
    alice.load(["Use tabs.", "use  tabs."], type="lesson")
    ok(alice.event("Stop", "Nothing ever recalls this answer."))
    assert visitor.post(f"{HERE}/retention", days="366").status_code == 400
    assert visitor.send(f"{HERE}/retention", days="1").values("value", name="days")[0] == "1"
    world.clock.advance(2 * 86_400)
    assert "Expired memories are still stored" in visitor.page(HERE).text

    for step in ("heal", "auto-forget"):
        assert "Expired memories to delete1 Old events to delete1" in visitor.send(f"{HERE}/{step}").text
    assert "1 copy would be deleted" in visitor.send(f"{HERE}/consolidate").text
    assert alice.stats()["total"] == 4

    assert "Deleted: 2." in visitor.send(f"{HERE}/auto-forget", confirmed="true").text
    assert "Deleted 1 copy." in visitor.send(f"{HERE}/consolidate", confirmed="true").text
    assert "Indexed again: 1." in visitor.send(f"{HERE}/heal", confirmed="true").text
    assert "1 lesson, 0 patterns" in visitor.send(f"{HERE}/reflect", days="7").text


@local_only
def test_a_snapshot_is_restored_in_parts(alice, visitor, monkeypatch):
    monkeypatch.setattr(snapshots, "_PAGE", 1)
    saved = [alice.save(text) for text in ("One.", "Two.")]
    page = visitor.send(f"{HERE}/snapshots", note=HOSTILE)
    assert f"{HOSTILE}2 memories" in page.text
    for memory in saved:
        ok(alice.delete(f"/api/memories/{memory['id']}"))
    # The deadline is set, and has passed before the second part.
    times = iter([0, 0, 99, 0, 0])
    monkeypatch.setattr(snapshots, "time", type("Time", (), {"monotonic": times.__next__}))

    (rest,) = visitor.send(f"{HERE}/snapshots/restore", **hidden(page)).values("hx-vals")

    assert "Versions restored: 2." in visitor.send(f"{HERE}/snapshots/restore", **json.loads(rest)).text
    assert alice.listed() == ["Two.", "One."]
    assert "No snapshots yet." in visitor.send(f"{HERE}/snapshots/delete", **hidden(page)).text
