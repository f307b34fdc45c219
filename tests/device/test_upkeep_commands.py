"""The commands for actions, snapshots and upkeep, as people type them."""


def test_actions_wait_for_each_other(laptop):
    folder = laptop.repository("web")
    first = laptop.json("action", "add", "Migrate", cwd=folder)["id"]
    laptop.run("action", "add", "Deploy", "--after", first, cwd=folder)
    assert f"Deploy\n  open · waits for {first} · web" in laptop.run("action", "list", cwd=folder).stdout

    laptop.run("action", "set", first, "Done", cwd=folder)

    assert laptop.run("action", "list", cwd=folder).stdout.startswith("Deploy\n  open · web")


def test_a_snapshot_undoes_deleting_many(laptop):
    laptop.run("remember", "Use tabs.", "--tag", "style", "--personal")
    snapshot = laptop.json("snapshot", "create", "Before")["snapshot"]["id"]
    assert (
        "Found 1 memory.\n  Use tabs." in laptop.run("upkeep", "delete", "--tag", "style", "--dry-run").stdout
    )

    told = laptop.run("upkeep", "delete", "--tag", "style", "--yes").stdout

    assert ("Forgot 1 memory." in told, "may still be in a snapshot" in told) == (True, True)
    assert "restored: 1." in laptop.run("snapshot", "restore", snapshot).stdout
    assert laptop.run("upkeep", "heal").stdout.startswith("Indexed: 1. Expired: 0.")
