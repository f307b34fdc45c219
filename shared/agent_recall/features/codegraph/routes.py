from typing import Annotated

from fastapi import APIRouter

from agent_recall.features.codegraph.intake import CodeIntake
from agent_recall.features.codegraph.models import (
    Definitions,
    Excerpts,
    Files,
    Impact,
    Missing,
    OfChange,
    OfFile,
    OfFolder,
    OfSource,
    OfSymbol,
    Relations,
    Search,
    Shards,
    Upload,
    Version,
)
from agent_recall.features.codegraph.service import CodeService
from agent_recall.features.faces.http import CallerScope, provide

router = APIRouter(tags=["knowledge"])
Code = Annotated[CodeService, provide(CodeService)]
Intake = Annotated[CodeIntake, provide(CodeIntake)]


@router.post("/api/code-graphs/{graph_id}/shards")
def upload_shards(graph_id: str, sent: Shards, scope: CallerScope, intake: Intake) -> Upload:
    """For a device that builds it. Nothing changes until a version names the upload."""
    return Upload(upload=intake.upload(scope, graph_id, sent))


@router.post("/api/code-graphs/{graph_id}/versions")
def commit_version(graph_id: str, version: Version, scope: CallerScope, intake: Intake) -> Missing:
    """Make these shards the current version, or learn which of them to upload first."""
    return Missing(missing=intake.commit(scope, graph_id, version))


@router.post("/api/code/find")
def find_symbols(asked: Search, scope: CallerScope, code: Code) -> Definitions:
    """By a name, or by words that a name holds."""
    return code.find(scope, asked)


@router.post("/api/code/source")
def read_source(asked: OfSource, scope: CallerScope, code: Code) -> Excerpts:
    """Of a symbol or a file, redacted."""
    return code.source(scope, asked)


@router.post("/api/code/outline")
def outline_file(asked: OfFile, scope: CallerScope, code: Code) -> Definitions:
    return code.outline(scope, asked)


@router.post("/api/code/files")
def list_code_files(asked: OfFolder, scope: CallerScope, code: Code) -> Files:
    return code.files(scope, asked)


@router.post("/api/code/callers")
def list_callers(asked: OfSymbol, scope: CallerScope, code: Code) -> Relations:
    """Each call. Of a file, each import."""
    return code.callers(scope, asked)


@router.post("/api/code/callees")
def list_callees(asked: OfSymbol, scope: CallerScope, code: Code) -> Relations:
    return code.callees(scope, asked)


@router.post("/api/code/impact")
def find_impact(asked: OfChange, scope: CallerScope, code: Code) -> Impact:
    """Of a symbol or a unified diff, with the tests and the caller's memories and sessions."""
    return code.impact(scope, asked)
