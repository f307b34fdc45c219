"""The real commands and the runner, on real repositories."""

import subprocess

import pytest

from agent_recall.device.walking import walk
from tests.support.code import SHOP, spots, write
from tests.support.tools import eventually


@pytest.fixture
def shop(laptop):
    folder = write(laptop.repository("shop"), SHOP)
    commit(laptop, folder)
    return folder


def commit(device, folder):
    device.git(folder, "add", "--all")
    device.git(folder, "commit", "-m", "Change")


def snapshot(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")
    }


def test_after_a_switch_of_branch_only_the_new_symbols_and_callers_appear(laptop, shop):
    def callers(symbol):
        return spots(laptop.json("code", "callers", symbol, cwd=shop)["results"])

    laptop.git(shop, "switch", "-c", "renamed")
    renamed = {
        path: text.replace("checkout(", "pay(").replace(" checkout\n", " pay\n")
        for path, text in SHOP.items()
    }
    commit(laptop, write(shop, renamed | {"shop/exchange.py": None}))
    laptop.git(shop, "switch", "-")
    done = laptop.run("code", "index", "shop")
    assert ("ready · 5 files" in done.stdout, "Looking for files" in done.stderr) == (True, True)
    assert callers("checkout") == [("test_checkout", "tests/test_cart.py", 5)]

    laptop.git(shop, "switch", "renamed")
    laptop.run("code", "index", cwd=shop)

    assert (callers("checkout"), callers("pay")) == ([], [("test_pay", "tests/test_cart.py", 5)])
    assert spots(laptop.json("code", "find", "rate")["results"]) == [("rate", "shop/tax.py", 1)]
    assert "exchange" not in laptop.run("code", "files").stdout
    assert "Cart.total shop/cart.py:5" in laptop.run("code", "callees", "pay").stdout
    assert "14-15 function pay" in laptop.run("code", "outline", "cart.py").stdout
    assert "2\t    return 0.2" in laptop.run("code", "source", "rate").stdout
    assert "is not a folder" in laptop.run("code", "index", "nowhere", fails=True).stderr


def test_a_session_a_build_and_the_work_trees_impact_leave_the_repository_as_it_was(laptop, shop):
    for setting in ("filter.spy.clean", "diff.external", "core.fsmonitor"):
        laptop.git(shop, "config", setting, f"touch {shop / 'ran'}; cat")
    edit = {"shop/tax.py": SHOP["shop/tax.py"].replace("0.2", "0.3"), "shop/cart.py": SHOP["shop/cart.py"]}
    before = snapshot(write(shop, edit | {".gitattributes": "*.py filter=spy\n"}))

    laptop.hook("SessionStart", shop)
    laptop.prompt("Raise the rate in shop/tax.py", shop)
    used = {
        "tool_name": "Edit",
        "tool_input": {"file_path": str(shop / "shop/tax.py")},
        "tool_response": "The file has been updated.",
    }
    laptop.hook("PostToolUse", shop, **used)
    laptop.hook("SessionEnd", shop)
    laptop.run("remember", "Rates in tax.py come from the finance team.", cwd=shop)
    laptop.run("code", "index", str(shop))
    laptop.settle()
    reply = laptop.json("code", "impact", cwd=shop / "tests")

    assert spots(reply["matches"]) == [("rate", "shop/tax.py", 1)]
    assert [one["symbol"] for one in reply["tests"]] == ["test_checkout"]
    assert "Rates in tax.py come from the finance team." in [one["content"] for one in reply["memories"]]
    assert [one["nativeId"] for one in reply["sessions"]] == ["s1"]
    assert snapshot(shop) == before


def test_two_folders_of_a_repository_are_two_graphs_and_take_its_diffs(laptop, shop):
    graphs = [laptop.json("code", "index", str(shop / name))["knowledge"] for name in ("shop", "tests")]
    write(shop, {"shop/tax.py": SHOP["shop/tax.py"].replace("0.2", "0.3")})
    diff = subprocess.check_output(["git", "diff"], cwd=shop, env=laptop.variables, encoding="utf-8")

    reply = laptop.json("code", "impact", "--diff", "-", "--graph", "shop:shop", stdin=diff, cwd=shop)

    assert [(one["name"], one["project"]) for one in graphs] == [
        ("shop:shop", "shop"),
        ("shop:tests", "shop"),
    ]
    assert laptop.json("code", "files", "--graph", "tests")["results"][0]["path"] == "test_cart.py"
    assert spots(reply["results"])[:2] == [("with_tax", "tax.py", 6), ("Cart.total", "cart.py", 6)]


def test_a_git_url_is_read_without_a_checkout_and_is_its_clones_graph(laptop, shop):
    write(laptop.home, {"beside.py": "def outside(): pass\n"})
    (shop / "link.py").symlink_to(laptop.home / "beside.py")
    commit(laptop, write(shop, {".gitattributes": "*.py filter=spy\n"}))
    laptop.git(shop, "tag", "v1")
    commit(laptop, write(shop, {"later.py": ""}))
    laptop.git(laptop.home, "clone", "--bare", "shop", "store.git")
    laptop.git(laptop.home, "clone", url := (laptop.home / "store.git").as_uri(), "mine")
    laptop.git(shop, "config", "--global", "filter.spy.smudge", f"touch {laptop.home / 'ran'}; cat")

    tagged = laptop.json("code", "index", url, "--ref", "v1")
    cloned = laptop.json("code", "index", "mine")["knowledge"]

    assert tagged["skipped"] == [{"path": "link.py", "cause": "It is a link that leads out of the folder."}]
    assert (tagged["knowledge"]["counts"]["files"], cloned["counts"]["files"]) == (5, 6)
    assert (cloned["id"], cloned["name"]) == (tagged["knowledge"]["id"], "store")
    assert not (laptop.home / "ran").exists()
    assert "git could not read" in laptop.run("code", "index", f"{url}x", fails=True).stderr


def test_the_runner_reads_no_repository_outside_its_allowed_folders(laptop, tmp_path):
    (device,) = eventually(lambda: laptop.client.request("GET", "/api/devices")["devices"])
    draft = {"kind": "code", "arguments": {"source": tmp_path.as_uri()}}

    job = laptop.client.request("POST", f"/api/devices/{device['id']}/jobs", draft)["job"]

    error = eventually(lambda: laptop.client.request("GET", f"/api/jobs/{job['id']}")["job"]["error"])
    assert "does not allow work in" in error


def test_the_walk_lets_through_what_git_does(device):
    rules = {
        ".gitignore": "/top.py\n*_gen.py\n!keep_gen.py\nout/\n!out/back.py\nsrc/**/deep.py\n",
        "src/.gitignore": "!own_gen.py\r\n/near.py\r\n",
        ".git/info/exclude": "mine.py\n",
    }
    names = ("top", "a_gen", "keep_gen", "own_gen", "near", "deep", "mine", "out/back")
    files = {f"{folder}{name}.py": "" for folder in ("", "src/", "src/inner/") for name in names}
    top = write(device.repository("walked"), rules | files)

    for folder in (top, top / "src", top / "src" / "inner"):
        command = ["git", "ls-files", "--others", "--exclude-standard", "*.py"]
        listed = subprocess.check_output(command, cwd=folder, env=device.variables, encoding="utf-8")

        assert [
            file.path for file in walk(folder, lambda path: path.endswith(".py"), 100)[0]
        ] == listed.split()
