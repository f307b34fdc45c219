import pytest

from agent_recall.kernel.clock import DAY, MINUTE
from tests.support.tools import race
from tests.support.world import ok

SECRET = "sk-ant-api03-" + "a1B2c3D4" * 6


def register(world, user, device_id="d1", name="laptop"):
    body = {"id": device_id, "name": name, "platform": "linux", "kinds": ["import", "resume"]}
    return world.caller(ok(user.post("/api/devices", json=body))["secret"])


def submit(user, kind="import", device="laptop", **arguments):
    return ok(user.post(f"/api/devices/{device}/jobs", json={"kind": kind, "arguments": arguments}))["job"][
        "id"
    ]


def lease(runner, **poll):
    return ok(runner.post("/api/devices/d1/lease", json=poll))["job"]


def job(user, job_id):
    return ok(user.get(f"/api/jobs/{job_id}"))["job"]


def device(user):
    return ok(user.get("/api/devices"))["devices"][0]


@pytest.fixture
def runner(world, alice):
    return register(world, alice)


def test_a_job_is_leased_reported_on_finished_and_kept_for_a_week(world, alice, runner):
    first, second = submit(alice, path="/work"), submit(alice, device="d1")
    assert ok(alice.get("/api/status"))["pendingJobs"] == 0

    assert lease(runner)["arguments"] == {"path": "/work"}
    for _ in range(2):
        world.clock.advance(50)
        ok(runner.post(f"/api/jobs/{first}/renew", json={"attempt": 1, "progress": f"Read {SECRET}"}))
    result = {"count": 2, "notes": [SECRET], "password": "hunter2hunter2"}
    ok(runner.post(f"/api/jobs/{first}/finish", json={"attempt": 1, "result": result}))
    assert lease(runner)["id"] == second
    ok(runner.post(f"/api/jobs/{second}/finish", json={"attempt": 1, "error": f"Not {SECRET}"}))

    failed, done = ok(alice.get("/api/devices/LAPTOP/jobs"))["jobs"]
    assert (failed["status"], failed["error"]) == ("failed", "Not [REDACTED]")
    assert (done["status"], done["progress"]) == ("succeeded", "Read [REDACTED]")
    assert done["result"] == {"count": 2, "notes": ["[REDACTED]"], "password": "[REDACTED]"}
    assert lease(runner) is None
    world.clock.advance(7 * DAY + 1)
    assert alice.get(f"/api/jobs/{first}").status_code == 404


def test_a_device_is_online_while_it_polls(world, alice, runner):
    registered = device(alice)
    lease(runner)
    assert device(alice) == registered
    assert registered["status"] == "online"

    world.clock.advance(2 * MINUTE)
    assert device(alice)["status"] == "offline"
    lease(runner, kinds=["resume"])
    assert (device(alice)["status"], device(alice)["kinds"]) == ("online", ["resume"])
    refused = alice.post("/api/devices/d1/jobs", json={"kind": "import"})
    assert "runner allow --kind import" in refused.json()["error"]["message"]

    ok(runner.patch("/api/devices/d1", json={"stopped": True}))
    assert device(alice)["status"] == "offline"
    lease(runner)
    assert device(alice)["status"] == "online"


def test_a_lapsed_lease_is_offered_again_three_times_and_cannot_finish(world, alice, runner):
    job_id = submit(alice)

    def finish(attempt):
        return runner.post(f"/api/jobs/{job_id}/finish", json={"attempt": attempt, "result": {}}).status_code

    for attempt in (1, 2, 3):
        assert lease(runner)["attempt"] == attempt
        assert (lease(runner), finish(attempt - 1)) == (None, 409)
        world.clock.advance(MINUTE + 1)
        assert finish(attempt) == 409

    assert (lease(runner), job(alice, job_id)["status"]) == (None, "failed")


def test_racing_runners_never_share_a_job(alice, runner):
    ids = [submit(alice) for _ in range(3)]

    taken = race(6, lambda _: lease(runner))

    assert sorted(entry["id"] for entry in taken if entry) == sorted(ids)


def test_a_job_is_passed_over_while_its_kind_is_busy_and_expires_or_is_cancelled(world, alice, runner):
    waiting, running = submit(alice), submit(alice, "resume")

    assert lease(runner, busy=["import"])["id"] == running
    ok(alice.post(f"/api/jobs/{running}/cancel"))
    assert runner.post(f"/api/jobs/{running}/renew", json={"attempt": 1}).status_code == 409
    world.clock.advance(10 * MINUTE + 1)

    assert lease(runner) is None
    assert [job(alice, name)["status"] for name in (waiting, running)] == ["expired", "cancelled"]


def test_only_the_user_starts_work_and_only_the_device_takes_it(world, alice, bob, runner):
    agent, other = world.caller(world.token(alice.user_id, "write")), register(world, alice, "d2", "desk")
    job_id, bobs = submit(alice), register(world, bob)
    lease(runner)

    for weak in (agent, runner):
        assert weak.post("/api/devices/d1/jobs", json={"kind": "import"}).status_code == 403
        assert weak.post("/api/devices", json={"id": "d1", "name": "x", "platform": "x"}).status_code == 403
        assert weak.post(f"/api/jobs/{job_id}/cancel").status_code == 403
        assert weak.delete("/api/devices/d1").status_code == 403
    for stranger in (alice, agent, other):
        assert stranger.post("/api/devices/d1/lease", json={}).status_code == 403
        assert stranger.patch("/api/devices/d1", json={"kinds": ["restore"]}).status_code == 403
        assert (
            stranger.post(f"/api/jobs/{job_id}/finish", json={"attempt": 1, "result": {}}).status_code == 403
        )
    assert bob.get(f"/api/jobs/{job_id}").status_code == 404
    assert bobs.post(f"/api/jobs/{job_id}/renew", json={"attempt": 1}).status_code == 404
    assert bob.delete("/api/devices/d2").status_code == 404


def test_registering_again_or_removing_revokes_the_runners_token(world, alice, runner):
    job_id, again = submit(alice), register(world, alice)
    register(world, alice, "d2")

    assert runner.get("/api/auth/me").status_code == 401
    assert alice.delete("/api/devices/laptop").status_code == 409
    ok(alice.delete("/api/devices/d1"))

    assert again.get("/api/auth/me").status_code == 401
    assert (device(alice)["id"], job(alice, job_id)["status"]) == ("d2", "cancelled")


@pytest.mark.parametrize("backend", ["local"])
def test_arguments_are_small_plain_json(alice, runner):
    for arguments in ('"' + "x" * 17_000 + '"', '"\\ud800"', "NaN", "[" * 50 + "]" * 50):
        body = f'{{"kind": "import", "arguments": {{"a": {arguments}}}}}'
        reply = alice.post("/api/devices/d1/jobs", content=body, headers={"Content-Type": "application/json"})
        assert reply.status_code == 400
