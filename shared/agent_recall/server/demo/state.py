"""The sample's actions, and the other state that its agents share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from agent_recall.features.faces.services import Services
from agent_recall.features.state import signals
from agent_recall.features.state.actions import ActionService
from agent_recall.features.state.leases import Leases
from agent_recall.features.state.models import ActionChange, ActionDraft, LeaseRequest
from agent_recall.features.state.store import StateStore
from agent_recall.kernel.scope import Scope

_LEASE_SECONDS = 8 * 3600


def seed_state(services: Services, scope: Scope, sample: Mapping[str, Any], project: str) -> None:
    shelf, actions = services[StateStore].shelf(replace(scope, client="codex")), services[ActionService]
    for namespace, values in sample["values"].items():
        for name, value in values.items():
            shelf.set(namespace, name, value)
    for name, condition in sample["sentinels"].items():
        signals.watch(shelf, name, condition)
    for signal in sample["signals"]:
        signals.send(shelf, signal["name"], signal["data"], signal["to"])
    ids: dict[str, str] = {}
    for name, told in sample["actions"].items():
        needs = [ids.get(need, need) for need in told.get("after", [])]
        draft = ActionDraft.model_validate({**told, "depends_on": needs, "project": project})
        ids[name] = actions.create(shelf, draft).id
        actions.change(shelf, ids[name], ActionChange(status=told.get("status")))
        if holder := told.get("held_by"):
            claim = LeaseRequest(name=f"action:{ids[name]}", ttl_seconds=_LEASE_SECONDS, holder=holder)
            services[Leases].acquire(shelf, claim)
