import json

from tests.support.cold_start import DECISION, lay_out
from tests.support.skills import Drafting


def test_one_command_makes_a_graph_a_wiki_memories_and_drafts(laptop, scripted):
    folder, drafting = lay_out(laptop), Drafting(scripted)
    laptop.client.request("POST", "/api/llm-configs", scripted.config)

    unasked = laptop.run("cold-start", str(folder))
    assert ("run it again with --yes" in unasked.stderr, drafting.asked) == (True, [])
    assert "Read 1 session. Distilled memories of ledger: 1" in unasked.stdout
    assert [session["project"] for session in laptop.json("history", "list")["sessions"]] == ["ledger"]
    assert [one["symbol"] for one in laptop.json("code", "callers", "post")["results"]] == ["close_year"]
    assert laptop.json("wiki", "search", "year closes")["results"][0]["source"] == "README.md"
    assert DECISION in json.dumps(laptop.client.request("GET", "/api/memories", origin="distilled"))

    again = laptop.json("cold-start", str(folder), "--yes")
    assert [draft["name"] for draft in again["drafts"]] == ["rotate-certificate"]
    assert [again[part]["knowledge"]["version"] for part in ("code", "wiki")] == [1, 1]
    assert (laptop.json("cold-start", str(folder), "--yes")["sessions"], len(drafting.asked)) == (0, 1)


def test_a_part_that_cannot_be_made_stops_no_other(laptop):
    (folder := lay_out(laptop)).joinpath("README.md").unlink()
    laptop.run("history", "upload", "off")

    taken = laptop.json("cold-start", str(folder))

    assert (taken["code"]["knowledge"]["status"], taken["wiki"], taken["history"]) == ("ready", None, None)
    assert [line.partition(":")[0] for line in taken["notes"]] == ["No wiki", "No sessions were imported"]
    assert [one["kind"] for one in laptop.json("knowledge", "list")["knowledge"]] == ["code-graph"]
