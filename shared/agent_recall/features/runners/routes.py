from typing import Annotated

from fastapi import APIRouter, Query

from agent_recall.features.faces.http import CallerScope, TokenScope, provide
from agent_recall.features.runners.models import (
    DeviceChange,
    DeviceDraft,
    DeviceList,
    JobDraft,
    JobList,
    Lease,
    OneDevice,
    OneJob,
    Outcome,
    Poll,
    RegisteredDevice,
    Renewal,
)
from agent_recall.features.runners.service import RunnerService

router = APIRouter(tags=["runners"])
Runners = Annotated[RunnerService, provide(RunnerService)]


@router.post("/api/devices", status_code=201)
def register_device(draft: DeviceDraft, scope: CallerScope, runners: Runners) -> RegisteredDevice:
    """The secret is the runner's own token, shown once. Registering again revokes it."""
    return runners.devices.register(scope, draft)


@router.get("/api/devices")
def list_devices(scope: CallerScope, runners: Runners) -> DeviceList:
    return DeviceList(devices=runners.devices.all(scope))


@router.patch("/api/devices/{device}")
def change_device(device: str, change: DeviceChange, scope: TokenScope, runners: Runners) -> OneDevice:
    """For the device's runner: tell what it now allows, or that it is stopping."""
    return OneDevice(device=runners.change_device(scope, device, change))


@router.delete("/api/devices/{device}", status_code=204)
def remove_device(device: str, scope: CallerScope, runners: Runners) -> None:
    """Revoke its runner's token, and cancel its jobs."""
    runners.remove_device(scope, device)


@router.post("/api/devices/{device}/jobs", status_code=201)
def submit_job(device: str, draft: JobDraft, scope: CallerScope, runners: Runners) -> OneJob:
    job = runners.submit(
        scope, device, draft.kind, draft.arguments, wait_seconds=draft.wait_seconds, private=draft.private
    )
    return OneJob(job=job)


@router.get("/api/devices/{device}/jobs")
def list_jobs(
    device: str, scope: CallerScope, runners: Runners, limit: Annotated[int, Query(ge=1, le=200)] = 50
) -> JobList:
    """Newest first."""
    return JobList(jobs=runners.jobs(scope, device, limit))


@router.post("/api/devices/{device}/lease")
def lease_job(device: str, poll: Poll, scope: TokenScope, runners: Runners) -> Lease:
    """For the device's runner: take a job, if one waits. This is also its heartbeat."""
    return runners.lease(scope, device, poll)


@router.get("/api/jobs/{job_id}")
def get_job(job_id: str, scope: CallerScope, runners: Runners) -> OneJob:
    return OneJob(job=runners.job(scope, job_id))


@router.post("/api/jobs/{job_id}/cancel")
def cancel_job(job_id: str, scope: CallerScope, runners: Runners) -> OneJob:
    return OneJob(job=runners.cancel(scope, job_id))


@router.post("/api/jobs/{job_id}/renew")
def renew_lease(job_id: str, renewal: Renewal, scope: TokenScope, runners: Runners) -> OneJob:
    return OneJob(job=runners.renew(scope, job_id, renewal))


@router.post("/api/jobs/{job_id}/finish")
def finish_job(job_id: str, outcome: Outcome, scope: TokenScope, runners: Runners) -> OneJob:
    return OneJob(job=runners.finish(scope, job_id, outcome))
