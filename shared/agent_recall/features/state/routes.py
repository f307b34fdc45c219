from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import JSONResponse

from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.state import models, signals
from agent_recall.features.state.actions import ActionService
from agent_recall.features.state.leases import Leases
from agent_recall.features.state.models import EntryList, KeyName, Namespace, OneEntry
from agent_recall.features.state.store import Shelf, StateStore
from agent_recall.kernel.errors import Conflict
from agent_recall.kernel.schema import Name

router = APIRouter(tags=["state"])


def _shelf(scope: CallerScope, store: Annotated[StateStore, provide(StateStore)]) -> Shelf:
    return store.shelf(scope)


Own = Annotated[Shelf, Depends(_shelf)]
Actions = Annotated[ActionService, provide(ActionService)]
Leasing = Annotated[Leases, provide(Leases)]
_ENTRY = "/api/kv/{namespace}/{key}"


@router.get("/api/kv/{namespace}")
def list_entries(
    namespace: Namespace, paging: Annotated[models.EntryPaging, Query()], shelf: Own
) -> EntryList:
    return shelf.page(namespace, paging)


@router.get(_ENTRY)
def get_entry(namespace: Namespace, key: KeyName, shelf: Own) -> OneEntry:
    return OneEntry(entry=shelf.get(namespace, key))


@router.put(_ENTRY, response_model=OneEntry)
def put_entry(
    namespace: Namespace, key: KeyName, draft: models.EntryDraft, shelf: Own
) -> OneEntry | Response:
    """With `ifAbsent`, a key that is taken answers 409 with `held` and its `entry`."""
    entry, is_written = shelf.put(namespace, key, draft)
    if is_written:
        return OneEntry(entry=entry)
    held = {"held": True, "entry": entry.model_dump(mode="json")}
    return JSONResponse({**Conflict("This key is taken.").body(), **held}, Conflict.status)


@router.post(f"{_ENTRY}/append")
def append_to_entry(namespace: Namespace, key: KeyName, more: models.Appended, shelf: Own) -> OneEntry:
    entry = shelf.append(namespace, key, more.value, more.ttl_seconds)
    if namespace == signals.SIGNALS:
        signals.notice(shelf, f"signal:{key}")
    return OneEntry(entry=entry)


@router.delete(_ENTRY, status_code=204)
def delete_entry(namespace: Namespace, key: KeyName, shelf: Own) -> None:
    """It frees a lease too, whoever has it."""
    shelf.get(namespace, key)
    shelf.delete(namespace, key)


@router.get("/api/actions")
def list_actions(shelf: Own, actions: Actions, project: Name | None = None) -> models.ActionList:
    return models.ActionList(actions=actions.all(shelf, project))


@router.post("/api/actions", status_code=201)
def create_action(draft: models.ActionDraft, shelf: Own, actions: Actions) -> models.Action:
    return actions.create(shelf, draft)


@router.patch("/api/actions/{action_id}")
def change_action(action_id: str, change: models.ActionChange, shelf: Own, actions: Actions) -> models.Action:
    return actions.change(shelf, action_id, change)


@router.delete("/api/actions/{action_id}", status_code=204)
def remove_action(action_id: str, shelf: Own, actions: Actions) -> None:
    actions.remove(shelf, action_id)


@router.post("/api/routines/{name}/run")
def run_routine(
    name: KeyName, shelf: Own, actions: Actions, project: Name | None = None
) -> models.Run | models.NoSteps:
    return actions.run(shelf, name, project)


@router.post("/api/leases")
def acquire_lease(
    request: models.LeaseRequest, shelf: Own, leases: Leasing
) -> models.Acquired | models.Taken:
    return leases.acquire(shelf, request)


@router.post("/api/leases/release")
def release_lease(request: models.LeaseReturn, shelf: Own, leases: Leasing) -> models.Released:
    return leases.release(shelf, request)
