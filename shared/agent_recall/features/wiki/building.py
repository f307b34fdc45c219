"""Takes imports in, and builds them in the background, a slice or a call to the model at each step."""

import hashlib
import logging
import time
from collections.abc import Sequence
from contextlib import suppress

from agent_recall.features.faces.words import msg
from agent_recall.features.knowledge.builds import Builds
from agent_recall.features.knowledge.models import Head, Progress, Skipped
from agent_recall.features.knowledge.service import KnowledgeService
from agent_recall.features.wiki.content import Content, Source
from agent_recall.features.wiki.models import Document, Import, Upload
from agent_recall.features.wiki.parsing import source_of
from agent_recall.features.wiki.store import Overtaken, WikiStore
from agent_recall.features.wiki.topics import MOST_TOPICS, TopicWriter
from agent_recall.features.wiki.wiki import Wiki
from agent_recall.kernel.documents.converter import (
    LARGEST_WIKI,
    MOST_DOCUMENTS,
    MOST_SECTIONS,
    WIKI_FULL,
    Converter,
    check,
    check_text,
)
from agent_recall.kernel.documents.text import Unreadable
from agent_recall.kernel.errors import AppError, Invalid, NotFound, TooLarge, Unavailable
from agent_recall.kernel.redaction import redact
from agent_recall.kernel.scope import Scope
from agent_recall.ports.orchestrator import Orchestrator, State
from agent_recall.ports.table import Delete, Item, Write

log = logging.getLogger(__name__)

FLOW = "wiki"
_SLICE = 3_000_000
#: An upload is converted within its request, so that no original is ever stored. API Gateway waits 29 s.
_UPLOAD_SECONDS, _UPLOAD_MEGABYTES = 20, 300
_LATE = "The upload took too long to read. Upload this alone, or use: agent-recall wiki import PATH"


class _Slice(Import):
    is_first: bool = False


class WikiBuilder:
    def __init__(
        self,
        store: WikiStore,
        known: KnowledgeService,
        builds: Builds,
        topics: TopicWriter,
        orchestrator: Orchestrator,
    ) -> None:
        self._store = store
        self._known = known
        self._builds = builds
        self._topics = topics
        self._orchestrator = orchestrator

    def upload(self, scope: Scope, which: str, upload: Upload) -> Head:
        head = self._known.own(scope, which, "wiki")
        if not (changes := _converted(upload)).documents:
            reason = " ".join(
                ["No document could be read.", *(f"{s.path}: {s.cause}" for s in changes.skipped)]
            )
            if not head.version:
                self._builds.fail(head, reason[:500])
            raise Invalid(reason[:5000])
        return self.submit(scope, head.id, changes)

    def submit(self, scope: Scope, which: str, changes: Import) -> Head:
        head = self._known.own(scope, which, "wiki")
        if sum(len(one.markdown) for one in changes.documents) > LARGEST_WIKI:
            raise TooLarge(WIKI_FULL)
        slices, size = [_Slice(removed=changes.removed, skipped=changes.skipped, is_first=True)], 0
        for document in changes.documents:
            if size > _SLICE:
                slices, size = [*slices, _Slice()], 0
            slices[-1].documents.append(document)
            size += len(document.markdown)
        self._store.add_import(head, [one.model_dump_json().encode() for one in slices])
        state = {"owner": head.owner_id, "wiki": head.id, "topics": changes.topics, "calls": 0}
        self._orchestrator.start(FLOW, state)
        return self._store.head(head.id)

    def step(self, state: State) -> State | None:
        with suppress(NotFound):  # It has been removed meanwhile.
            head = self._store.head(state["wiki"])
            if waiting := self._store.imports(head):
                return self._take(head, waiting, state.get("slices", 0))
            wiki, scope, notice = self._store.read(head), Scope(head.owner_id), None
            due = self._topics.due(scope, wiki) if state["topics"] and state["calls"] <= MOST_TOPICS else []
            if due:
                told = Progress(
                    text=msg("Writing topic pages"), done=state["calls"], total=state["calls"] + len(due)
                )
                self._builds.tell(head, told)
                try:
                    update = self._topics.work(scope, wiki, due[0])
                except AppError as error:
                    notice = redact(f"Topic pages were left for the next import. {error}")[:500]
                else:
                    self._store.change(head.id, lambda now: (update(now.content), ()))
                    return {"again": True, "calls": state["calls"] + 1}
            return {"again": not self._finish(head, wiki, notice), "topics": state["topics"] and not notice}
        return None

    def _take(self, head: Head, waiting: Sequence[Item], done: int) -> State | None:
        def change(wiki: Wiki) -> tuple[Content, Sequence[Write]]:
            # Another flow may have taken it, and later ones too.
            is_next = [one.key for one in self._store.imports(head)[:1]] == [item.key]
            if not is_next or (data := self._store.import_data(head, item)) is None:
                return wiki.content, ()
            return _applied(wiki.content, _Slice.model_validate_json(data)), [Delete(item.key)]

        item = waiting[0]
        self._builds.tell(head, Progress(text=msg("Building pages"), done=done, total=done + len(waiting)))
        try:
            self._store.change(head.id, change)
        except (Unavailable, NotFound):
            raise
        except Exception as error:  # It would fail again, and hold up every later import.
            log.error("A wiki's build failed: %s", type(error).__name__)
            self._store.drop_import(head, item)
            self._builds.fail(head, "The server could not build these documents. Import fewer at a time.")
            return None
        self._store.drop_import(head, item)
        return {"again": True, "slices": done + 1}

    def _finish(self, head: Head, wiki: Wiki, notice: str | None) -> bool:
        def unchanged(now: Head) -> Sequence[Write]:
            if now.content != head.content or self._store.imports(now):
                raise Overtaken
            return [self._store.notice_write(now, notice)]

        in_part = [(one.path, one.note) for one in wiki.content.sources.values() if one.note]
        skipped = [Skipped(path=path, cause=cause) for path, cause in [*wiki.content.skipped, *in_part]]
        try:
            self._builds.finish(head, head.description, head.counts, head.content, skipped, unchanged)
        except Overtaken:
            return False
        return True


def _applied(content: Content, changes: _Slice) -> Content:
    removed = set(changes.removed)
    sources = {key: one for key, one in content.sources.items() if key not in removed}
    skipped = [(one.path, one.cause) for one in changes.skipped] if changes.is_first else [*content.skipped]
    size, sections = sum(one.size for one in sources.values()), sum(map(_sections, sources.values()))
    for document in changes.documents:
        if (old := sources.get(document.key)) and old.hash == document.hash:
            continue
        try:
            check_text(document.markdown)
            # It keeps the name under which it first came.
            new = source_of(document.model_copy(update={"path": old.path} if old else {}))
            grown = size + new.size - (old.size if old else 0), sections + _sections(new) - _sections(old)
            if (
                grown[0] > LARGEST_WIKI
                or grown[1] > MOST_SECTIONS
                or len(sources) + (not old) > MOST_DOCUMENTS
            ):
                raise Unreadable(WIKI_FULL)
            sources[document.key], (size, sections) = new, grown
        except Unreadable as error:
            skipped.append((document.path, str(error)))
    return content.but(sources=sources, skipped=skipped)


def _sections(source: Source | None) -> int:
    return sum(len(page.sections) for page in source.pages) if source else 0


def _converted(upload: Upload) -> Import:
    changes, deadline = Import(topics=upload.topics), time.monotonic() + _UPLOAD_SECONDS
    with Converter(_UPLOAD_MEGABYTES) as converter:
        for file in upload.files:
            try:
                kind = check(file.path, len(file.data))
                if (seconds := deadline - time.monotonic()) < 1:
                    raise Unreadable(_LATE)
                text = converter.convert(file.path, file.data, seconds)
            except Unreadable as error:
                changes.skipped.append(Skipped(path=file.path, cause=str(error)))
                continue
            stamp, key = hashlib.sha256(file.data).hexdigest()[:32], f"upload/{file.path}"
            changes.documents.append(
                Document(key=key, root=key, path=file.path, hash=stamp, format=kind, **text._asdict())
            )
    return changes
