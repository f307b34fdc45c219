"""From files to a stored graph: updates, bad input, secrets, and builds that meet."""

import os
import random
import shutil
from base64 import b64decode, b64encode

import pytest

from agent_recall.device.client import ApiError
from agent_recall.device.code import cache
from agent_recall.features.knowledge.store import KnowledgeStore
from agent_recall.kernel import code_shards
from agent_recall.kernel.code_secrets import redact_code
from agent_recall.kernel.packing import pack
from tests.support.code import SHOP, ask, code_graph, indexed, spots, write
from tests.support.remains import holders
from tests.support.world import local_only, ok

KEY = "ghp_" + "a1B2" * 9


@pytest.fixture
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("code") / "shop", SHOP)


@pytest.fixture
def many_shards(monkeypatch):
    monkeypatch.setattr(code_shards, "_SOURCE_BYTES_A_SHARD", 60)


def callers(caller, symbol):
    return spots(ask(caller, "callers", symbol=symbol)["results"])


def stored(world, graph):
    return world.services[KnowledgeStore].get(graph["id"])


def upload(caller, graph, part, data, name=None):
    shards = {name or code_shards.shard_id(part, data): b64encode(pack(data)).decode()}
    return caller.post(f"/api/code-graphs/{graph['id']}/shards", json={"shards": shards})


def test_an_update_sends_only_what_changed_and_deletes_what_it_replaces(world, alice, folder, many_shards):
    sent = []

    def note(route, body):
        sent.extend(body["shards"] if route.endswith("/shards") else ())

    write(folder, {"shop/exchange.py": "def rate(currency):\n    return 'pegged to the doubloon'\n"})
    first, everything = indexed(alice, folder, note)["knowledge"], len(sent)
    sent.clear()
    shutil.rmtree(cache.file_of(str(folder)).parent)
    assert (indexed(alice, folder, note)["knowledge"]["version"], sent) == (1, [])

    second = indexed(alice, write(folder, {"shop/exchange.py": SHOP["shop/exchange.py"]}), note)["knowledge"]

    assert (second["id"], second["version"]) == (first["id"], 2)
    assert (everything > 10, [name[0] for name in sent]) == (True, ["s"])
    world.blobs.scrub()
    assert holders(world, "doubloon") == []
    assert list(world.table.query(stored(world, first).partition)) == []
    ok(alice.delete(f"/api/knowledge/{first['id']}"))
    assert holders(world, "with_tax") == []
    indexed(alice, folder)
    assert callers(alice, "with_tax") == [("Cart.total", "shop/cart.py", 6)]


@local_only
def test_updates_end_in_the_same_shards_as_a_fresh_build(alice, tmp_path, many_shards):
    rng, names, manifests = random.Random(7), "abcde", []

    def module():
        other, own, called = (rng.choice(names) for _ in range(3))
        return "\n" * rng.randrange(3) + rng.choice(
            [
                f"from {other} import {called} as it\ndef {own}():\n    it()\n",
                f"from {other} import *\ndef {own}(x):\n    {called}(); x.run()\n",
                f"import {other}\nclass {own}({other}.{called}):\n    def run(self): super().run()\n",
                f"def {own}(:\n",
                "\0",
            ]
        )

    def note(route, body):
        manifests.append((body["shards"], body["counts"], body["skipped"])) if route.endswith(
            "/versions"
        ) else None

    folder = write(tmp_path / "live" / "lib", {f"{name}.py": module() for name in names})
    for step in range(10):
        path = f"{rng.choice(names)}.py"
        write(folder, {path: None if (folder / path).exists() and rng.random() < 0.25 else module()})
        indexed(alice, folder, note)
        updated = manifests[-1]
        indexed(alice, shutil.copytree(folder, tmp_path / str(step) / "lib"), note)

        assert manifests[-1] == updated, step


@local_only
def test_bad_files_are_named_with_their_cause_and_the_rest_is_built(alice, folder):
    script = "from shop.tax import rate\r\n# Größe\r\ndef {}():\r\n    rate(1)\r\n"
    write(
        folder,
        {
            ".gitignore": "build/\n",
            "build/made.py": script.format("ignored"),
            "broken.py": script.format("before") + "def (((:\n",
            "wide.py": script.format("wide").encode("utf-16"),
            "latin.py": script.format("latin").encode("latin-1"),
            "bundle.js": "function a(b){return b+1};" * 500,
            "picture.js": f"export function logo() {{\n  return '{'QUJD' * 2000}';\n}}\n",
            "blob.py": b"\x7fELF\0\0\0",
            "huge.py": "x = 1\n" * 400_000,
            "setup.py": f"open({str(folder / 'ran')!r}, 'w')\n",
        },
    )
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.py")

    outcome = indexed(alice, folder)

    assert {one["path"]: one["cause"] for one in outcome["skipped"]} == {
        "blob.py": "It is a binary file.",
        "broken.py": "It has a syntax error in line 5. The rest was read.",
        "bundle.js": "It is a minified bundle.",
        "huge.py": "It is larger than 2 MB.",
        "loop": "It is a link loop.",
        "pipe.py": "It is not a plain file.",
    }
    assert [one[0] for one in callers(alice, "tax.rate")] == ["before", "latin", "with_tax", "wide"]
    assert "# Größe\ndef latin" in ask(alice, "source", symbol="latin.py")["results"][0]["source"]
    assert ask(alice, "find", query="logo")["total"] == 1
    assert not (folder / "ran").exists()


@local_only
def test_a_file_beside_the_repository_is_refused_and_never_indexed(world, alice, folder):
    beside = write(folder.parent, {"private/vault.py": "def combination():\n    return 1\n"}) / "private"
    (folder / "vault.py").symlink_to(beside / "vault.py")
    (folder / "private").symlink_to(beside)
    write(folder, {"thief.py": "from ..private.vault import *\n"})

    outcome = indexed(alice, folder)

    assert [one["cause"] for one in outcome["skipped"]] == ["It is a link that leads out of the folder."] * 2
    for path, status in (("../private/vault.py", 400), (str(beside / "vault.py"), 400), ("vault.py", 404)):
        assert alice.post("/api/code/outline", json={"path": path}).status_code == status
        assert "combination" not in alice.post("/api/code/source", json={"symbol": path}).text
    assert holders(world, "combination") == []


@pytest.mark.parametrize(
    "line",
    [
        "token = get_token()",
        "login(password=password, api_key=self_api_key)",
        "self.password = password",
        "def login(password: SecretStr, token=DEFAULT_TOKEN):",
        "const secret = options.clientSecret;",
        "\tPassword: password,",
    ],
)
def test_code_that_only_speaks_of_secrets_is_kept(line):
    text = f"import password, self_api_key, DEFAULT_TOKEN, SecretStr, options\n{line}\n"

    assert redact_code(text) == text


def test_secrets_are_gone_before_they_leave_the_device_and_lines_keep_their_numbers(world, alice, folder):
    body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7"
    source = (
        f'PEM = """-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----"""\n'
        'ENV = """\nDB_PASSWORD=swordfish\n"""\n\n\n'
        f'def push(token="{KEY}"):  # password = hunter2hunter\n    pass\n'
    )
    sent = write(folder.parent, {"sent/none": ""}) / "sent"

    def note(route, request):
        for name, data in request["shards"].items() if route.endswith("/shards") else ():
            write(sent, {name: b64decode(data)})

    graph = indexed(alice, write(folder, {"deploy.py": source}), note)["knowledge"]

    (read,) = ask(alice, "source", symbol="push")["results"]
    assert (read["line"], read["source"].partition("  #")[0]) == (9, 'def push(token="[REDACTED]"):')
    assert holders(sent, "def push")
    assert [holders(sent, secret) for secret in (KEY, body, "swordfish", "hunter2")] == [[]] * 4
    hidden = KEY.replace("g", "\\u0067")
    ok(upload(alice, graph, "sources", f'{{"a.py": "{hidden}"}}'.encode()))
    ok(
        upload(
            alice,
            graph,
            "files",
            f'{{"a.py": ["go", [["f", "function", 1, 1, 1, "{KEY}", false]], []]}}'.encode(),
        )
    )
    assert holders(world, KEY[1:]) == []


@local_only
def test_the_server_refuses_shards_that_are_not_what_they_claim(alice):
    graph = code_graph(alice)
    refused = [
        upload(alice, graph, "sources", b'{"../a.py": ""}'),
        upload(alice, graph, "names", b'{"f": {"/etc/passwd": [["f", "function"]]}}'),
        upload(alice, graph, "files", b'{"a.py": ["python", [["f"]], []]}'),
        upload(alice, graph, "links", b"[" * 100_000),
        upload(alice, graph, "sources", b"{}", name="s" + "0" * 31),
        alice.post(f"/api/code-graphs/{graph['id']}/shards", json={"shards": {"f" * 32: "AAAA"}}),
        alice.post(f"/api/code-graphs/{graph['id']}/versions", json={"format": 1, "shards": {}}),
    ]

    assert [reply.status_code for reply in refused] == [400] * 7
    assert upload(alice, graph, "sources", b" " * 33_000_000).status_code == 413
    assert callers(alice, "with_tax") == [("Cart.total", "shop/cart.py", 6)]


def test_builds_that_stop_or_meet_end_in_one_whole_version(world, alice, folder, many_shards):
    graph, other = indexed(alice, folder)["knowledge"], write(folder.parent / "again", SHOP)
    write(other, {name: f"# Rewritten elsewhere\n{text}" for name, text in SHOP.items()})

    def stop(_route, body):
        if body and body.get("uploads"):
            raise ApiError(503, "UNAVAILABLE", "The network went away.")

    with pytest.raises(ApiError):
        indexed(alice, write(folder, {"draft.py": "def abandoned(): pass\n"}), stop)
    failed = ok(alice.get(f"/api/knowledge/{graph['id']}"))["knowledge"]
    assert (failed["status"], failed["reason"]) == ("failed", "The network went away.")
    assert callers(alice, "with_tax") == [("Cart.total", "shop/cart.py", 6)]
    world.clock.advance(3 * 3600)
    rivals = [other]

    def overtake(_route, body):
        if body and body.get("uploads") and rivals:
            indexed(alice, rivals.pop(), name="shop", project="shop")

    cache.file_of(str(folder)).write_bytes(b"Not a database. " * 100)
    last = indexed(alice, write(folder, {"draft.py": "def kept(): pass\n"}), overtake)["knowledge"]

    assert (last["status"], last["version"]) == ("ready", 3)
    assert callers(alice, "with_tax") == [("Cart.total", "shop/cart.py", 6)]
    world.blobs.scrub()
    assert (holders(world, "abandoned"), holders(world, "Rewritten elsewhere")) == ([], [])


@local_only
def test_a_reader_whose_version_is_replaced_begins_again(world, alice, folder, monkeypatch):
    indexed(alice, folder)
    get_many, edits = world.blobs.get_many, [{"shop/cart.py": "\n" + SHOP["shop/cart.py"]}]

    def late(keys):
        if edits and "/shards/l" in keys[0]:
            indexed(alice, write(folder, edits.pop()))
        return get_many(keys)

    monkeypatch.setattr(world.blobs, "get_many", late)

    assert callers(alice, "with_tax") == [("Cart.total", "shop/cart.py", 7)]


@local_only
def test_a_purge_says_that_a_code_graph_keeps_the_text(alice, bob):
    code_graph(alice)

    def kept(caller):
        return ok(caller.post("/api/purge", json={"text": "return with_tax"}))["receipt"]["kept"]

    assert (kept(alice), kept(bob)) == (["one of your code graphs"], [])


@local_only
def test_the_cache_of_a_folder_that_is_no_longer_indexed_is_dropped(alice, folder):
    indexed(alice, folder)
    os.utime(old := cache.file_of(str(folder)), (0, 0))

    code_graph(alice)

    assert (old.exists(), len(list(old.parent.glob("*.db")))) == (False, 1)
