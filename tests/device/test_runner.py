"""A runner with handlers of the test's own, and the built-in one, against real servers."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agent_recall import ApiError, Client
from agent_recall.device.home import DeviceError
from agent_recall.device.runner.allowance import KINDS
from agent_recall.device.runner.asking import run_on, wait_for
from agent_recall.device.runner.enrolment import Server
from agent_recall.device.runner.loop import Runner, pause_after
from tests.support.tools import eventually


def devices(client):
    return {entry["name"]: entry for entry in client.request("GET", "/api/devices")["devices"]}


def is_online(client, name):
    return devices(client).get(name, {}).get("status") == "online"


def name_it(device, name):
    device.data.mkdir(exist_ok=True)
    (device.data / "identity.json").write_text(json.dumps({"device": name}))


@pytest.fixture
def desk(laptop, new_device, monkeypatch):
    """Signed in to the laptop's server. `start` runs its runner in this process."""
    desk, stop = new_device("desk"), threading.Event()
    name_it(desk, "desk")
    desk.run("login", laptop.settings["url"], stdin=laptop.settings["token"])
    monkeypatch.setenv("AGENT_RECALL_HOME", str(desk.data))

    def start(handlers, *companions):
        running = pool.submit(Runner(handlers, companions).run, stop)
        eventually(lambda: is_online(laptop.client, "desk"))
        return running

    desk.start = start
    with ThreadPoolExecutor(1) as pool:
        yield desk
        stop.set()


def test_a_runner_does_only_what_was_allowed_on_its_device(laptop, desk):
    (work := desk.home / "work").mkdir()
    (work / "way-out").symlink_to(desk.home)
    seen, abandoned = threading.Event(), threading.Event()

    def look(job):
        job.permit(job.arguments["folder"])
        job.tell("Looking.")
        assert seen.wait(30)
        return {"saved": job.client.remember("From the desk.")["content"]}

    def endless(job):
        try:
            eventually(lambda: job.tell(str(next(steps))))
        finally:
            abandoned.set()

    steps, client = iter(range(10**6)), laptop.client
    desk.start({"import": look, "migrate": endless, "resume": lambda _: 1 / 0})
    with pytest.raises(ApiError, match="runner allow --kind import"):
        run_on(client, "desk", "import", {})
    desk.run("runner", "allow", "--kind=import", "--kind=migrate", "--kind=resume", "--folder", work)
    assert desk.json("runner", "deny", "--folder", work / "own")["deniedFolders"] == [str(work / "own")]
    eventually(lambda: devices(client)["desk"]["kinds"])

    def submit(kind, **arguments):
        return client.request("POST", "/api/devices/desk/jobs", {"kind": kind, "arguments": arguments})["job"]

    long, broken = submit("migrate"), submit("resume")
    result = run_on(client, "desk", "import", {"folder": str(work / "web")}, lambda _: seen.set())
    assert result == {"saved": "From the desk."}
    for job in [submit("import", folder=f"{work}{rest}") for rest in ("/way-out", "shop", "/own/web")]:
        with pytest.raises(DeviceError, match="runner allow --folder"):
            wait_for(client, job)
    with pytest.raises(DeviceError, match="ZeroDivisionError"):
        wait_for(client, broken)
    assert not abandoned.is_set()
    client.request("POST", f"/api/jobs/{long['id']}/cancel")
    assert abandoned.wait(20)


def test_a_runner_outlasts_its_server_follows_a_login_and_stops_when_removed(laptop, desk, new_device):
    served = []
    desk.run("runner", "allow", "--kind", "resume")
    running = desk.start({"resume": lambda _: {}}, lambda client, stop: served.append((client.url, stop)))
    assert "already working" in desk.run("runner", fails=True).stderr

    laptop.stop()
    other = new_device("other")
    del other.variables["AGENT_RECALL_HOME"]
    other.serve()
    laptop.serve()
    assert run_on(laptop.client, "desk", "resume", {}) == {}

    desk.run("login", other.settings["url"], stdin=other.settings["token"])
    eventually(lambda: len(served) == 2)
    assert [(url, stop.is_set()) for url, stop in served] == [
        (laptop.client.url, True),
        (other.client.url, False),
    ]
    assert devices(other.client)["desk"]["kinds"] == []
    with pytest.raises(DeviceError, match="desk is offline"):
        run_on(laptop.client, "desk", "resume", {})

    other.run("device", "remove", "desk")
    with pytest.raises(DeviceError, match="was removed"):
        running.result(30)


def test_serve_has_a_runner_whose_token_lasts_until_logout(device):
    def token():
        return json.loads((device.data / "state" / "runner.json").read_bytes())["token"]

    name_it(device, "laptop")
    device.serve()
    eventually(lambda: is_online(device.client, "laptop"))
    assert device.json("runner", "show")["folders"] == [str(device.home)]
    first = token()

    device.stop()
    device.serve()
    eventually(lambda: is_online(device.client, "laptop"))
    kinds = device.json("device", "list")["devices"][0]["kinds"]
    assert kinds == sorted(KINDS)
    assert token() == first

    url = device.settings["url"]
    device.run("logout")
    with pytest.raises(ApiError, match="revoked"):
        Client(url, first).request("GET", "/api/auth/me")


def test_a_remote_server_is_polled_less_and_less():
    near, far = Server("http://127.0.0.1:5178", "", True), Server("https://recall.example.com", "", False)

    assert [pause_after(idle, near) for idle in (0, 3600)] == [2, 2]
    assert [pause_after(idle, far) for idle in (0, 60, 3600)] == [5, 10, 20]
