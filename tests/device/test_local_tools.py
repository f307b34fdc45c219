"""The bridge's local tools, through the official client against a real server."""

import json
import os
import threading
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import httpx
import pytest
import yaml
from anyio.from_thread import start_blocking_portal

from agent_recall.device.local_tools import DESCRIPTIONS, paths
from agent_recall.device.local_tools.notes import read_notes
from agent_recall.device.local_tools.outline import outline
from agent_recall.kernel.errors import Forbidden
from agent_recall.kernel.wire import LOCAL_TOOLS
from agent_recall.server.tools import TOOLS
from tests.support.device import Device
from tests.support.mcp_client import call, over_stdio

pytestmark = pytest.mark.xdist_group("local-tools")

NAMES = {"memory_compress_file", "memory_claude_bridge_sync", "memory_obsidian_export"}
KEY = "ghp_" + "a1B2" * 9


class Agent:
    def __init__(self, portal, client, folder):
        self.folder = folder
        self.tools = lambda: {tool.name for tool in portal.call(client.list_tools).tools}
        self.raw = partial(portal.call, client.call_tool)
        self.call = lambda tool, **arguments: portal.call(partial(call, client, tool, **arguments))

    def sync(self, direction, **arguments):
        """The counts that are not zero, or the error."""
        reply = self.call("claude_bridge_sync", direction=direction, **arguments)
        if isinstance(reply, str):
            return reply
        return {name: n for name, n in reply.items() if n and name not in ("direction", "path", "dryRun")}

    def save(self, content, **fields):
        return self.call("save", content=content, **fields)["memory"]

    def memories(self):
        return {memory["content"]: memory for memory in self.call("list")["memories"]}


@contextmanager
def agent_in(device, folder, profile="full", **variables):
    bridge = Device(device.home, None)
    bridge.variables |= variables
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(over_stdio(bridge, folder, profile)) as client,
    ):
        yield Agent(portal, client, folder)


@pytest.fixture(scope="module")
def host(tmp_path_factory, warm):
    with ExitStack() as stack:
        device = Device(tmp_path_factory.mktemp("local-tools").resolve(), stack, warm)
        device.serve()
        yield device


@pytest.fixture(scope="module")
def wire(host):
    """A proxy before the server, and the bodies that pass it."""
    bodies = []

    class Proxy(BaseHTTPRequestHandler):
        def relay(self):
            data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            bodies.extend([json.loads(data)] if data else [])
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            reply = server.request(self.command, self.path, content=data, headers=headers)
            self.send_response_only(reply.status_code)
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_POST = relay

    with httpx.Client(base_url=host.settings["url"]) as server, HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{proxy.server_port}", bodies=bodies)
        proxy.shutdown()


@pytest.fixture(scope="module")
def bridge(host, wire):
    with agent_in(host, host.repository("web"), "no-such-profile", AGENT_RECALL_URL=wire.url) as agent:
        yield agent


@pytest.fixture(scope="module")
def gateway(host, wire, bridge):
    with agent_in(host, bridge.folder, "Gateway", AGENT_RECALL_URL=wire.url) as agent:
        yield agent


@pytest.fixture
def agent(host, bridge):
    """With no memories, no MEMORY.md and no record of one."""
    for memory in host.client.request("GET", "/api/memories/export")["memories"]:
        if memory["isLatest"]:
            forget = {"name": "memory_forget", "arguments": {"id": memory["id"]}}
            host.client.request("POST", "/api/mcp/tools/call", forget)
    for file in (*bridge.folder.glob("*.md"), *host.data.glob("state/memory-md/*")):
        file.unlink()
    return bridge


@pytest.fixture
def file(agent):
    return agent.folder / "MEMORY.md"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def read(path):
    return path.read_bytes().decode()


def edit(path, old, new):
    assert old in read(path)
    write(path, read(path).replace(old, new))


def test_only_the_full_profile_over_stdio_has_them(agent, gateway):
    assert not gateway.tools() & NAMES
    assert "no such tool" in gateway.call("obsidian_export", dir="refused")

    served = TOOLS.offered("full")
    assert (agent.tools() >= NAMES, NAMES & served.keys()) == (True, set())
    assert all(tool.keys() == served["memory_save"].describe().keys() for tool in DESCRIPTIONS)
    assert not (agent.folder / "refused").exists()


def test_a_compressed_file_is_one_memory_that_follows_the_file(agent):
    source = agent.folder / "src" / "my café.py"
    write(source, f'class Cart:\n    def pay(self, key="{KEY}"):\n        return 1\n')

    first = agent.call("compress_file", path="src/my café.py")["memory"]
    assert first["content"] == 'src/my café.py\nclass Cart:\ndef pay(self, key="[REDACTED]"):'
    assert (first["type"], first["tags"], first["project"]) == ("pattern", ["file-summary"], "web")
    assert agent.call("compress_file", path=str(source))["deduped"]

    for old, new in (("return 1", "return 2"), ("Cart", "Basket")):
        edit(source, old, new)
        assert [memory["staleFiles"] for memory in agent.memories().values()] == [["src/my café.py"]]
        assert agent.call("compress_file", path=str(source))["updated"]
        (latest,) = agent.memories().values()
        assert (latest["chainId"], latest["staleFiles"]) == (first["id"], [])
    assert "class Basket" in latest["content"]


def test_a_long_file_keeps_its_outermost_lines_and_can_go_to_another_project(agent):
    methods = "".join(f"    def m{number}(self): ...\n" for number in range(200))
    filler = "# 好\n" * 40_000
    write(agent.folder / "big.py", f"class A:\n{methods}class B: ...\n{filler}class Late: ...\n")

    reply = agent.call("compress_file", path="big.py", project="other")

    memory = reply["memory"]
    lines = memory["content"].splitlines()
    assert (len(lines), lines[-1], reply["truncated"]) == (81, "class B: ...", True)
    assert (memory["project"], memory["files"]) == ("other", {})


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("a.py", '\n# a note\nasync def go():\n    """\n    class of things\n    """\n', ["async def go():"]),
        (
            "a.go",
            "type S struct {\n}\nfunc (s *S) Run() {\n\tif ok() {\n",
            ["type S struct", "func (s *S) Run()"],
        ),
        (
            "a.rs",
            "#[derive(Debug)]\nimpl<T> S {\n  pub(crate) fn go() {\n",
            ["impl<T> S", "pub(crate) fn go()"],
        ),
        (
            "a.ts",
            "export const a = 1\nconst b = (x) => x\nconst c = 2\n",
            ["export const a = 1", "const b = (x) => x"],
        ),
        ("a.js", "class A {\n  async go(x) {\n    if (x) {\n", ["class A", "async go(x)"]),
        (
            "A.java",
            "class A {\n  public int go(int x) {\n    return f(x);\n",
            ["class A", "public int go(int x)"],
        ),
        ("a.c", "#include <a.h>\nint main(void)\n{\n  puts(x);\n}\n", ["int main(void)"]),
        ("a.rb", "module M\n  def go\n  end\nend\n", ["module M", "def go"]),
        ("a.md", "---\n# no\na: b\n---\nOne\n===\n```\n# no\n```\n## Two\n", ["# One", "## Two"]),
    ],
)
def test_outlines(name, text, lines):
    assert outline(name, text) == outline(name, "\ufeff" + text.replace("\n", "\r\n")) == (lines, False)


CLEAN = "# Memory\n\n## Avoid\n- Mocks of our own code\n- Sleeps\n  - in tests\n\n## Deploy on Mondays\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.removeprefix("# Memory\n\n").replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("- ", "* "),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("- ", "+\t").replace("  +", "\t+"),
        CLEAN.replace("- M", "1. M").replace("- S", "2. S").replace("  - ", "   1) "),
        CLEAN.replace("of our ", "of\n  our\n"),
        "---\ntags:\n- not a note\n---\n" + CLEAN,
        CLEAN.replace("## Avoid", "```\n- not a note\n## nor this\n```\n<!--\n- nor this\n-->\n\nAvoid\n---"),
        CLEAN.replace("## Avoid", "**Avoid:**"),
    ],
)
def test_notes_are_the_same_however_the_file_is_saved(text):
    assert [note.content for note in read_notes(text)[0].values()] == [
        "Avoid: Mocks of our own code",
        "Avoid: Sleeps\n- in tests",
        "Deploy on Mondays",
    ]


def test_from_is_repeatable_and_follows_the_users_notes(agent, file):
    text = (
        f"Prose.\n\n## Ops\n- Deploy with {KEY} on Mondays\n- Use pnpm\n- use PNPM\n\n<private>\n\n- Mine\n"
    )
    write(file, text)

    assert (agent.sync("from", dryRun=True)["imported"], agent.memories()) == (3, {})
    assert agent.sync("from")["skipped"] == ["Prose.", "[REDACTED]"]
    assert (agent.sync("from").keys(), agent.sync("to"), read(file)) == ({"unchanged", "skipped"}, {}, text)
    first = agent.memories()
    assert first.keys() == {"Ops: Deploy with [REDACTED] on Mondays", "Ops: Use pnpm"}
    assert first["Ops: Use pnpm"]["tags"] == ["claude-bridge"]

    edit(file, "- use PNPM\n", "")
    for old, new in (("Mondays", "Fridays"), ("Fridays", "Mondays"), ("## Ops", "## Work")):
        edit(file, old, new)
        assert "imported" not in agent.sync("from")
        assert any(new.strip("# ") in content for content in agent.memories())
    assert {memory["chainId"] for memory in agent.memories().values()} == {m["id"] for m in first.values()}

    edit(file, "- Use pnpm\n", "- Lint first\n")
    assert (agent.sync("from")["imported"], agent.sync("to"), len(agent.memories())) == (1, {}, 3)
    file.unlink()
    assert (agent.sync("to"), agent.sync("to")) == ({"written": 3}, {})


def test_to_writes_only_its_section(agent, file):
    own = "\ufeff# Mine\r\n\r\n```\r\n<!-- agent-recall:begin -->\r\n```\r\n- My note"
    write(file, own)
    vpn = agent.save("Deploys need the VPN.")
    agent.save("Steps:\n\n- one\n```\n<!-- agent-recall:end -->\n## open fence")
    agent.save("I like tea.", personal=True)
    agent.save("long " * 500)

    assert (agent.sync("to", dryRun=True), read(file)) == ({"written": 2, "leftOut": 1}, own)
    agent.sync("to")
    write(file, text := read(file) + "\r\n- After it")
    assert (text.startswith(own), "tea" in text, "\n" in text.replace("\r\n", "")) == (True, False, False)
    assert (agent.sync("from")["imported"], agent.sync("to"), read(file)) == (2, {"leftOut": 1}, text)

    agent.call("update", id=vpn["id"], content="Deploys need no VPN.")
    assert agent.sync("to")["written"] == 1
    assert read(file).startswith(own)
    assert read(file).endswith("-->\r\n\r\n- After it")
    assert ("the VPN" in read(file), "no VPN" in read(file)) == (False, True)


def test_edits_in_the_section_survive_and_reach_the_server(agent, file):
    port, cache, _ = map(agent.save, ("The port is 80.", "The cache is Redis.", "Logs are JSON."))
    agent.sync("to")
    edit(file, "port is 80", "port is 8080")
    edit(file, "is Redis", "is Valkey")
    write(file, "".join(line for line in read(file).splitlines(True) if "Logs" not in line))
    edit(file, "<!-- agent-recall:end", "- Added inside\n<!-- agent-recall:end")
    agent.call("update", id=cache["id"], content="The cache is Memcached.")
    edited = read(file)

    assert agent.sync("to") == {"kept": ["The port is 8080.", "The cache is Valkey."]}
    assert read(file) == edited
    assert agent.sync("from") == {"imported": 1, "updated": 1, "conflicts": 1}
    assert agent.sync("to") == {"written": 1}

    said = {"The port is 8080.", "The cache is Valkey.", "The cache is Memcached.", "Added inside"}
    assert agent.memories().keys() == said | {"Logs are JSON."}
    assert agent.memories()["The port is 8080."]["chainId"] == port["id"]
    assert ({read(file).count(text) for text in said}, "Logs" in read(file)) == ({1}, False)
    assert (agent.sync("from"), agent.sync("to")) == ({"unchanged": 1}, {})


def test_private_words_in_a_bullet_stay_in_the_file_alone(agent, file):
    agent.save("The port is 80.")
    agent.sync("to")

    for old, new in (("is 80", "<private>at home</private> is 80"), ("is 80", "is 443")):
        edit(file, old, new)
        assert (agent.sync("from"), agent.sync("to").keys()) == ({"updated": 1}, {"kept"})

    assert (list(agent.memories()), "at home" in read(file)) == (["The port [REDACTED] is 443."], True)


def test_a_correction_on_the_server_is_not_undone_by_the_old_note(agent, file):
    write(file, "- The port is 80\n")
    agent.sync("from")
    agent.call("update", id=agent.memories()["The port is 80"]["id"], content="The port is 443")

    assert (agent.sync("from"), agent.sync("to")) == ({"unchanged": 1}, {"written": 1})
    assert (list(agent.memories()), "443" in read(file)) == (["The port is 443"], True)


def test_what_is_forgotten_stays_forgotten(agent, file):
    write(file, "- My walrus note\n")
    agent.sync("from")
    agent.save("The heron cache.")
    agent.save("The otter queue.")
    agent.sync("to")
    edit(file, "otter", "otter, in my words,")
    for memory in agent.memories().values():
        agent.call("forget", id=memory["id"])
    edit(file, "- My", "## Moved\n* My")

    assert (agent.sync("from"), agent.sync("to")["removed"]) == ({"forgotten": 2}, 1)
    assert (agent.sync("from"), agent.memories()) == ({"forgotten": 2}, {})
    assert [word in read(file) for word in ("walrus", "heron", "in my words")] == [True, False, True]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("- A note\n".encode("utf-16"), "not UTF-8"),
        ("- A note\n".encode("utf-16-le"), "not UTF-8"),
        ("- A note\n- café\n".encode("cp1252"), "from line 2"),
        (b"- A note\n\n<!-- agent-recall:begin -->\n- Mine\n", "markers on line 3"),
        (b"```\n- A note\n", "never closed"),
        (b"a" * 4_000_001, "larger than 4 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_synced_is_named_and_left_alone(agent, file, data, cause):
    agent.save("A memory.")
    file.write_bytes(data)

    assert cause in agent.sync("to")
    assert file.read_bytes() == data


def test_bad_arguments(agent, file):
    write(agent.folder / "run.sh", "true\n")
    file.symlink_to("run.sh")

    assert "direction" in agent.sync("both")
    assert "not a Markdown file" in agent.sync("to")
    assert "does not exist" in agent.sync("from", path="none.md")
    assert "is not a file" in agent.call("compress_file", path=".")
    assert "NUL" in agent.call("compress_file", path="a\0")
    assert "own folder" in agent.call("compress_file", path="~/.agent-recall/device.json")
    assert "is a file" in agent.call("obsidian_export", dir="run.sh")
    agent.save("A memory.")
    assert "Not a directory" in agent.call("obsidian_export", dir="run.sh/vault")


def test_system_folders_are_refused(tmp_path, monkeypatch):
    assert all(map(paths.is_system, ["/", "/etc", "/usr/lib/a", "/System/a", "C:\\Windows\\a", "//etc/a"]))
    assert not any(map(paths.is_system, ["/etcetera", "/home/ann/etc", "C:\\Users\\ann"]))

    monkeypatch.setattr(paths, "SYSTEM_FOLDERS", (str((tmp_path / "system").resolve()),))
    (tmp_path / "link").symlink_to("system")
    for name in ("system/a.md", "link/a.md", "home/../system"):
        with pytest.raises(Forbidden, match="system folder"):
            paths.resolve(str(tmp_path / name), None, is_sent=False)


def test_exported_notes_are_valid_whatever_the_text_and_the_id(host, agent, tmp_path):
    ids = ["plain", "Plain", "../../out", "con", "a/b:c*", ".hidden", "记" * 128]
    tags = ["a: b", '"q" #c', "null", "x\x7f\u2028\x85y😀", "one\n---\ntwo"]
    text = '---\nid: other\nagentRecall: "x"\n---\nBody'
    rows = [{"id": name, "content": text, "tags": tags, "project": "[x]: y"} for name in ids]
    rows.append({"id": "waiting", "content": "Unreviewed.", "review": "pending"})
    host.client.request("POST", "/api/memories/import", {"memories": rows})
    vault = tmp_path / "a" / "b" / "vault"

    assert agent.call("obsidian_export", dir=str(vault))["written"] == len(ids)

    notes = list(tmp_path.rglob("*.md"))
    assert ({note.parent for note in notes}, vault / "plain.md" in notes) == ({vault}, True)
    assert len({note.name.lower() for note in notes}) == len(ids)
    for note in notes:
        head, body = read(note).removeprefix("---\n").split("\n---\n", 1)
        front = yaml.safe_load(head)
        ids.remove(front["id"])
        assert (front["tags"], front["project"], front["type"], body.strip()) == (
            tags,
            "[x]: y",
            "fact",
            text,
        )
    assert agent.call("obsidian_export", dir=str(vault))["unchanged"] == len(notes)


def test_a_second_export_updates_and_removes_only_unedited_notes_of_ours(agent, tmp_path):
    vault, outside = tmp_path / "vault", tmp_path / "outside.md"
    saved = {name: agent.save(name)["id"] for name in ("fixed", "gone", "edited", "both", "taken", "linked")}
    note = {name: vault / f"{memory_id}.md" for name, memory_id in saved.items()}
    write(note["taken"], "Mine")
    note["linked"].symlink_to(outside)
    export = partial(agent.call, "obsidian_export", dir=str(vault))
    assert export()["written"] == 4
    write(vault / "copy.md", read(note["gone"]))
    edit(note["gone"], "\n", "\r\n")
    edit(note["edited"], "tags: []", "tags: [mine]")
    edit(note["both"], "\nboth", "\nboth, and mine")
    fixed = agent.call("update", id=saved["fixed"], content="corrected")["memory"]
    for name in ("gone", "both"):
        agent.call("forget", id=saved[name])
    before = sorted(os.listdir(vault))

    assert export(project="other")["removed"] == 0
    planned = export(dryRun=True)
    assert sorted(os.listdir(vault)) == before
    reply = export()

    assert reply == planned | {"dryRun": False}
    assert set(reply["removedFiles"]) == {note["fixed"].name, note["gone"].name}
    assert {kept["file"]: kept["reason"] for kept in reply["keptFiles"]} == {
        **dict.fromkeys((note["edited"].name, note["both"].name, "copy.md"), "edited"),
        note["taken"].name: "not ours",
        note["linked"].name: "a link",
    }
    assert "corrected" in read(vault / f"{fixed['id']}.md")
    assert all("mine" in read(note[name]).lower() for name in ("edited", "both", "taken"))
    assert not any(path.exists() for path in (outside, note["fixed"], note["gone"]))


def test_chosen_folders_are_kept_apart(host, agent, file, tmp_path):
    write(host.home / "acme" / "MEMORY.md", "- The acme note\n")
    write(host.home / "loose.md", "- A loose note\n")
    write(file, "- The web note\n")
    agent.save("I like tea.", personal=True)
    agent.call("obsidian_export", dir=str(tmp_path))

    def choose(*names):
        chosen = {name: {"name": name, "path": str(host.home / name), "since": "2026"} for name in names}
        write(host.data / "folders.json", json.dumps({"mode": "chosen", "folders": chosen}))

    try:
        choose("acme")
        assert "switched memory off" in agent.sync("from")
        choose("acme", "web")
        assert "another chosen folder" in agent.call("compress_file", path="../acme/MEMORY.md")
        assert "another chosen folder" in agent.call("obsidian_export", dir="../acme/vault")
        assert "outside the folders" in agent.sync("from", path="../loose.md")
        assert (agent.sync("from"), agent.sync("to")) == ({"imported": 1}, {})
        reply = agent.call("obsidian_export", dir=str(tmp_path))
        assert (reply["written"], reply["unchanged"], reply["removed"]) == (1, 0, 0)
    finally:
        (host.data / "folders.json").unlink()


def test_a_team_agent_works_under_its_own_token(host, agent, file, tmp_path):
    agent.save("The user's own.")
    host.client.request("POST", "/api/teams", {"name": "Platform"})
    token = host.run("team", "agent", "add", "platform", "scout").stdout.strip()
    write(file, "- The scout's note\n")

    with agent_in(host, agent.folder, AGENT_RECALL_TOKEN=token) as scout:
        assert (scout.sync("from"), scout.sync("to")) == ({"imported": 1}, {})
        assert scout.call("obsidian_export", dir=str(tmp_path))["written"] == 1

    assert [read(note).splitlines()[-1] for note in tmp_path.glob("*.md")] == ["The scout's note"]
    assert agent.memories()["The scout's note"]["author"]["name"] == "scout"
    assert agent.sync("from") == {"imported": 1}


def test_secrets_stay_on_the_device_unless_another_servers_tool_needs_them(agent, gateway, file, wire):
    def state(password, key):
        return {"state": [{"db": {"password": password, "port": 5}, "signature": {"note": f"Use {key}"}}]}

    nested, clean = state("hunter22", KEY), state("[REDACTED]", "[REDACTED]")
    write(file, f"## Use {KEY}\n- And {KEY}\n")

    assert agent.sync("from") == {"imported": 1}
    assert "## Use" in agent.call("compress_file", path=file.name)["memory"]["content"]
    agent.call("stats", **nested)
    assert (KEY in str(wire.bodies), wire.bodies[-1]["arguments"]) == (False, clean)

    for reference, sent in (("agent-recall/memory_stats", clean), ("postgres/query", nested)):
        gateway.raw("call_tool", {"toolRef": reference, "arguments": nested})
        assert wire.bodies[-1]["arguments"] == {"toolRef": reference, "arguments": sent}
    wire.bodies.clear()


def test_the_last_note_goes_on_syncing_with_our_section_after_it(agent):
    file = agent.folder / "MEMORY.md"
    file.write_text("## Avoid\nDeploying on Mondays.\n")
    agent.sync("from")
    agent.save("The port is 80.")
    agent.sync("to")

    edited = file.read_text().replace("Mondays", "Fridays")
    file.write_text(edited.replace("<!-- agent-recall:end", "- Mocks are fine.\n<!-- agent-recall:end"))
    agent.sync("from")

    own = {content for content, memory in agent.memories().items() if not memory["author"]}
    assert own == {"Avoid: Deploying on Fridays.", "The port is 80.", "Mocks are fine."}


def test_a_local_tool_obeys_its_switch(host, agent):
    assert set(LOCAL_TOOLS) == NAMES
    switch = partial(host.client.request, "PATCH", "/api/gateway/sources/agent-recall-memory")

    for name, off, on in (
        ("enabled", False, True),
        ("tools", *({"memory_obsidian_export": is_on} for is_on in (False, True))),
    ):
        switch({name: off})
        refusal = agent.call("obsidian_export", dir=str(agent.folder / "switched"))
        switch({name: on})
        assert ("switched off" in refusal, (agent.folder / "switched").exists()) == (True, False)
