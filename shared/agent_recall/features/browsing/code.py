"""What is known of a file or a commit: the memories about it, and what sessions did to it."""

import re
from collections.abc import Iterable
from itertools import chain, islice

from agent_recall.features.memories.models import ListRequest, Memory, MemoryFilter
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.recall.models import RecallRequest
from agent_recall.features.recall.service import RecallService
from agent_recall.kernel.schema import Schema
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.terms import index_terms, query_terms
from agent_recall.kernel.transcripts import headline

FILE_SUMMARY, COMMIT = "file-summary", "commit"
_MOST = 20
#: The index does not know at which commit a memory was saved, so so many of the newest are read.
_SCANNED = 5000
#: What `git commit` prints first.
_COMMITTED = re.compile(
    r"\[(?P<branch>[^\[\]\n]{1,250}?) (?:\(root-commit\) )?(?P<sha>[0-9a-f]{7,64})\] (?P<subject>.+)"
)


class Touch(Schema):
    """A tool's call that named the file."""

    tool: str | None
    session_id: str | None
    at: str


class Commit(Schema):
    sha: str
    branch: str
    subject: str
    session_id: str | None
    at: str


def names_file(path: str, text: str) -> bool:
    """`a.py` is named by `src/a.py`, and not by `data.py` or `a.pyc`."""
    return bool(re.search(rf"(?<![\w.-]){re.escape(path)}(?![\w-]|\.\w)", text, re.ASCII))


def _distinct(memories: Iterable[Memory]) -> list[Memory]:
    return list({memory.id: memory for memory in memories}.values())[:_MOST]


class CodeHistory:
    def __init__(self, recall: RecallService, memories: MemoryService) -> None:
        self._recall = recall
        self._memories = memories

    def of_file(self, scope: Scope, project: str | None, typed: str) -> tuple[list[Memory], list[Touch]]:
        """Its summaries come first. Only if nothing names the file, whatever is closest."""
        root = f"{scope.workspace.path}/" if scope.workspace else ""
        path = typed.replace("\\", "/").removeprefix(root.replace("\\", "/")).removeprefix("./") or typed
        closest = self._find(scope, project, path)
        found = (*self._find(scope, project, path, tags=[FILE_SUMMARY]), *closest)
        named = _distinct(m for m in found if path in m.files or names_file(path, m.content))
        calls = (m for m in self._find(scope, project, path, origin=["hook"]) if m.is_tool_output)
        touches = [
            Touch(tool=call.tool_name, session_id=call.session_id, at=call.created_at)
            for call in calls
            if names_file(path, call.content.partition("\n")[0])
        ]
        return named or closest[:10], sorted(touches, key=lambda touch: touch.at, reverse=True)[:_MOST]

    def commits(
        self, scope: Scope, project: str | None, query: str | None
    ) -> tuple[list[Memory], list[Commit]]:
        made = self._made(scope, project, f"git commit {query or ''}")
        if query:
            made = [one for one in made if not query_terms(query).keys().isdisjoint(index_terms(one.subject))]
            tagged = self._find(scope, project, query, tags=[COMMIT])
        else:
            listed = ListRequest(project=project, include_personal=True, tags=[COMMIT], limit=_MOST)
            tagged = self._memories.page(scope, listed)
        return (tagged or self._find(scope, project, query or COMMIT))[:10], made[:_MOST]

    def of_commit(self, scope: Scope, project: str | None, typed: str) -> tuple[list[Memory], list[Commit]]:
        """Those that name it, then those that were saved on it. A hash may be cut short on either side."""
        sha = typed.lower()

        def is_it(other: str | None) -> bool:
            return bool(other and (other.startswith(sha) or sha.startswith(other)))

        def names_it(memory: Memory) -> bool:
            return any(map(is_it, re.findall(r"(?a)\b[0-9a-f]{6,64}\b", memory.content.lower())))

        listed = self._memories.matching(scope, ListRequest(project=project, include_personal=True))
        newest, closest = list(islice(listed, _SCANNED)), self._find(scope, project, f"{sha} {sha[:7]}")
        found = _distinct(
            chain(filter(names_it, (*newest, *closest)), (m for m in newest if is_it(m.commit)))
        )
        lengths = " ".join(dict.fromkeys([sha, *(sha[:length] for length in range(7, 13))]))
        made = [commit for commit in self._made(scope, project, f"git commit {lengths}") if is_it(commit.sha)]
        is_hash = re.fullmatch(r"[0-9a-f]{4,64}", sha)
        return self._memories.present(scope, found) if is_hash else closest[:5], made

    def _made(self, scope: Scope, project: str | None, query: str) -> list[Commit]:
        """The commits that captured sessions made, the latest first."""
        calls = (m for m in self._find(scope, project, query, origin=["hook"]) if m.is_tool_output)
        commits = {
            match["sha"]: Commit(
                **match.groupdict() | {"subject": headline(match["subject"], 120)},
                session_id=call.session_id,
                at=call.created_at,
            )
            for call in calls
            for match in _COMMITTED.finditer(call.content[:4000])
        }
        return sorted(commits.values(), key=lambda commit: commit.at, reverse=True)

    def _find(self, scope: Scope, project: str | None, query: str, **wanted: list[str]) -> list[Memory]:
        narrowed = MemoryFilter.model_validate({"project": project, **wanted})
        request = RecallRequest(query=query, limit=50, filter=narrowed, rerank=False)
        return list(self._recall.recall(scope, request, is_use=False).memories)
