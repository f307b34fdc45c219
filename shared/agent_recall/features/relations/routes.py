from typing import Annotated

from fastapi import APIRouter, Query

from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.relations.graph import Graph, GraphQuery, GraphService, Relatives
from agent_recall.features.relations.verifying import Verified, Verifier

router = APIRouter(tags=["relations"])
Graphs = Annotated[GraphService, provide(GraphService)]


@router.get("/api/graph/query")
def query_graph(query: Annotated[GraphQuery, Query()], scope: CallerScope, graphs: Graphs) -> Graph:
    """With no `q`, the newest memories and all that they are linked to."""
    return graphs.query(scope, query)


@router.get("/api/memories/{memory_id}/relations")
def related_memories(memory_id: str, scope: CallerScope, graphs: Graphs) -> Relatives:
    return graphs.related(scope, memory_id)


@router.get("/api/memories/{memory_id}/verify")
def verify_memory(
    memory_id: str, scope: CallerScope, verifier: Annotated[Verifier, provide(Verifier)]
) -> Verified:
    return verifier.verify(scope, memory_id)
