"""The asker's memories and past sessions that speak of some files."""

import re
from collections import Counter
from collections.abc import Sequence

from agent_recall.features.browsing.code import CodeHistory, names_file
from agent_recall.features.codegraph.graph import Graph
from agent_recall.features.codegraph.models import MemoryLead, SessionLead
from agent_recall.features.history.models import SearchRequest, SessionFilter
from agent_recall.features.history.search import HistorySearch
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.transcripts import headline

MOST_FILES, _MOST = 6, 10


class Mentions:
    def __init__(self, code: CodeHistory, history: HistorySearch) -> None:
        self._code = code
        self._history = history

    def of(
        self, scope: Scope, project: str | None, files: Sequence[tuple[Graph, str]]
    ) -> tuple[list[MemoryLead], list[SessionLead]]:
        memories, sessions = dict[str, MemoryLead](), dict[str, SessionLead]()
        graphs = {graph for graph, _ in files}
        names = Counter(path.rpartition("/")[2] for one in graphs for path, _ in one.everything("paths"))
        for graph, path in files:
            head, name = graph.head, path.rpartition("/")[2]
            home = head.project_id if head.owner_id == scope.user_id else project or head.place.name
            # A file's name alone will do if no other file has it.
            spoken = name if names[name] == 1 else path
            found, touches = self._code.of_file(scope, home, spoken)
            for memory in found:
                if graph.prefix + path in memory.files or _speaks_of(memory.content, path, spoken):
                    lead = MemoryLead(id=memory.id, content=headline(memory.content, 400), path=path)
                    memories.setdefault(memory.id, lead)
            request = SearchRequest(
                query=f'"{spoken}"', limit=5, filter=SessionFilter(project=home), rerank=False
            )
            for one in self._history.search(scope, request).sessions:
                if _speaks_of(one.match.snippet, path, spoken):
                    past = SessionLead(
                        id=one.id, native_id=one.native_id, title=one.title, at=one.last_at, path=path
                    )
                    sessions.setdefault(one.native_id, past)
            for touch in touches:
                if native := touch.session_id:
                    title = f"{touch.tool or 'A tool'} on {path}"
                    sessions.setdefault(
                        native, SessionLead(id=None, native_id=native, title=title, at=touch.at, path=path)
                    )
        return list(memories.values())[:_MOST], list(sessions.values())[:_MOST]


def _speaks_of(text: str, path: str, spoken: str) -> bool:
    """`other/a.py` is not `src/a.py`, though the graph has one `a.py` only."""
    text = text.replace("\\", "/")
    endings = (found[0] for found in re.finditer(rf"[\w./-]{{0,200}}{re.escape(spoken)}(?![\w-]|\.\w)", text))
    return names_file(path, text) or any(f"/{path}".endswith(f"/{ending}") for ending in endings)
