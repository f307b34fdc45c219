from typing import Annotated

from fastapi import APIRouter

from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.rule_files.models import Listing, OneFile, Opened, Restoring, Upload
from agent_recall.features.rule_files.service import RuleFileService

router = APIRouter(tags=["rules"])
Rules = Annotated[RuleFileService, provide(RuleFileService)]


@router.get("/api/rules")
def list_rule_files(scope: CallerScope, rules: Rules, known: str | None = None) -> Listing:
    """Pass the last answer's `revision` as `known`, and the list is left out unless it has changed."""
    return rules.listing(scope, known)


@router.put("/api/rules")
def put_rule_file(upload: Upload, scope: CallerScope, rules: Rules) -> OneFile:
    """Store a version. It answers 409 unless `base` is the hash that the server has."""
    return OneFile(file=rules.put(scope, upload))


@router.get("/api/rules/{rule_id}")
def get_rule_file(rule_id: str, scope: CallerScope, rules: Rules, version: int | None = None) -> Opened:
    return rules.open(scope, rule_id, version)


@router.post("/api/rules/{rule_id}/restore")
def restore_rule_file(rule_id: str, restoring: Restoring, scope: CallerScope, rules: Rules) -> OneFile:
    """Store an earlier text as a new version."""
    return OneFile(file=rules.restore(scope, rule_id, restoring.version))


@router.delete("/api/rules/{rule_id}", status_code=204)
def remove_rule_file(rule_id: str, scope: CallerScope, rules: Rules) -> None:
    """Remove the server's copy with its versions. Devices keep theirs, and do not send them again."""
    rules.remove(scope, rule_id)
