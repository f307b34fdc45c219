"""Images in past sessions, found by the words that were said around them."""

from agent_recall.features.history.models import PageRequest, SearchRequest, SessionFilter
from agent_recall.features.history.search import HistorySearch
from agent_recall.features.history.service import HistoryService
from agent_recall.kernel.schema import Schema
from agent_recall.kernel.scope import Scope

#: The index does not know which messages have an image, so the best hits are opened.
_OPENED = 40


class Image(Schema):
    session_id: str
    position: int
    name: str | None
    media_type: str
    route: str
    snippet: str


def find(
    search: HistorySearch, history: HistoryService, scope: Scope, project: str | None, query: str, limit: int
) -> list[Image]:
    request = SearchRequest(
        query=query[:4000], limit=_OPENED, filter=SessionFilter(project=project), rerank=False
    )
    images: dict[str | None, Image] = {}
    for hit in search.search(scope, request).hits:
        session_id, around = hit.subagent_id or hit.session_id, str(max(hit.position - 1, 0))
        for message in history.messages(scope, session_id, PageRequest(cursor=around, limit=3)).messages:
            for file in (f for f in message.attachments if f.id and f.media_type.startswith("image/")):
                image = Image(
                    session_id=session_id,
                    position=message.position,
                    name=file.name,
                    media_type=file.media_type,
                    route=f"/api/history/sessions/{session_id}/attachments/{file.id}",
                    snippet=hit.snippet,
                )
                images.setdefault(file.id, image)
        if len(images) >= limit:
            break
    return list(images.values())[:limit]
