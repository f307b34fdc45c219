"""The names, arguments and profiles that clients are written against."""

import json
import re
import runpy
from pathlib import Path

from agent_recall.server.tools import TOOLS
from tests.support.world import local_only

ROOT = Path(__file__).parents[2]
FILTER = "origin type tags project"
SAVING = "content* type tags project expiresAt"
CORE = {
    "save": SAVING, "remember": SAVING, "lesson_save": "content* tags project",
    "update": "id* content* type tags expiresAt", "forget": "id*", "recall": f"query* limit {FILTER}",
    "smart_search": f"query* limit {FILTER}", "context": "query* tokenBudget project",
    "lesson_recall": "query* limit", "list": f"limit offset sessionId {FILTER}", "get": "id*", "stats": "",
}  # fmt: skip
STANDARD = {
    "versions": "id*", "sessions": "", "session_timeline": "sessionId*", "export": "",
    "import": "memories* strategy", "batch_forget": f"ids sessionId dryRun {FILTER}",
    "governance_delete": f"before dryRun reason {FILTER}", "auto_forget": "dryRun",
    "sketch_create": "content* sessionId project", "sketch_promote": "id*", "checkpoint": "name* state*",
    "crystallize": "sessionId*", "snapshot_create": "note",
}  # fmt: skip
FULL = {
    "lesson_delete": "id*", "patterns": "query", "insight_list": "limit", "vision_search": "query* limit",
    "file_history": "path*", "commits": "query", "commit_lookup": "sha*",
    "timeline": "sessionId createdAfter createdBefore limit", "frontier": "limit", "next": "",
    "verify": "id*", "action_create": "title* detail", "action_update": "id* status*",
    "signal_send": "name* data", "signal_read": "name", "sentinel_create": "name* condition*",
    "sentinel_trigger": "name* note", "slot_create": "name* value*", "slot_replace": "name* value*",
    "slot_append": "name* value*", "slot_get": "name*", "slot_delete": "name*", "slot_list": "",
    "profile": "key value", "lease": "name* ttlSeconds*", "routine_run": "name*",
    "graph_query": "query* limit", "relations": "id*", "facet_tag": "id* dimension* value*",
    "facet_query": "dimension* value*", "team_share": "id* email*", "team_feed": "",
    "reflect": "days project", "consolidate": "dryRun", "heal": "", "diagnose": "", "audit": "limit",
}  # fmt: skip


@local_only
def test_each_profile_has_its_tools_with_their_arguments_and_refuses_the_rest(connect, alice):
    for profile, expected in (
        ("core", CORE),
        ("standard", CORE | STANDARD),
        ("other", CORE | STANDARD | FULL),
    ):
        tools = connect(alice, profile)
        schemas = {tool.name.removeprefix("memory_"): tool.input_schema for tool in tools.offered()}

        assert set(schemas) == set(expected) or profile == "other"
        for name, arguments in expected.items():
            assert set(schemas[name].get("required", ())) == set(re.findall(r"(\w+)\*", arguments)), name
            assert set(schemas[name]["properties"]) >= set(re.findall(r"\w+", arguments)), name
        assert tools.result("slot_list")[0] == (profile != "other")


def test_the_core_list_is_under_8_kb():
    listed = [tool.describe() for tool in TOOLS.offered("core").values()]

    assert len(json.dumps({"tools": listed}, separators=(",", ":")).encode()) < 8000


def test_no_tool_beyond_the_core_is_left_out_of_these_tests():
    written = "".join(path.read_text("utf-8") for path in Path(__file__).parent.glob("test_*.py"))
    called = set(re.findall(r"tools\.(\w+)\(", written)) | set(
        re.findall(r'getattr\(tools, "(\w+)"', written)
    )
    names = {name.removeprefix("memory_") for name in TOOLS.offered("full") if name.startswith("memory_")}

    assert names - set(CORE) - called == set()


def test_the_reference_is_what_the_code_gives():
    reference = runpy.run_path(str(ROOT / "docs" / "make_tools.py"))["reference"]

    assert (ROOT / "docs" / "tools.md").read_text("utf-8") == reference(), "Run: make reference"
