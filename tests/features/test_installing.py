"""What a runner's token may do with skills."""

from tests.features.test_runners import lease, submit
from tests.support.skills import names
from tests.support.tool_sources import skill
from tests.support.world import ok


def runner_of(world, user, device_id):
    body = {"id": device_id, "name": device_id, "platform": "linux", "kinds": ["skills", "import"]}
    return world.caller(ok(user.post("/api/devices", json=body))["secret"])


def test_only_the_runner_that_holds_an_add_job_can_deliver_a_skill(world, alice, bob):
    runner, other = runner_of(world, alice, "d1"), runner_of(world, alice, "d2")
    agent = world.caller(world.token(alice.user_id, "write"))
    listing, importing, adding = (
        submit(alice, kind, "d1", action=action)
        for kind, action in (("skills", "list"), ("import", "add"), ("skills", "add"))
    )

    def deliver(caller, job_id):
        body = skill(big="A line.\n" * 300_000 if caller is runner else "")
        return caller.post(f"/api/skills/from-job/{job_id}?attempt=1", json=body).status_code

    assert deliver(runner, adding) == 409
    assert all(lease(runner) for _ in range(3))
    assert [deliver(runner, job_id) for job_id in (listing, importing)] == [403, 403]
    assert [deliver(caller, adding) for caller in (agent, other, bob)] == [403, 403, 404]
    for caller in (runner, agent):
        asked = {"kind": "skills", "arguments": {"action": "add"}}
        assert caller.post("/api/devices/d1/jobs", json=asked).status_code == 403
        assert caller.post("/api/skills", json=skill()).status_code == 403
    assert names(alice) == []

    assert (deliver(runner, adding), names(alice)) == (200, ["deploy"])
    ok(runner.post(f"/api/jobs/{adding}/finish", json={"attempt": 1, "result": {}}))
    assert deliver(runner, adding) == 409
