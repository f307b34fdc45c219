"""What people change. An edit is kept beside the built page, so no import can touch it."""

from collections.abc import Callable

from agent_recall.features.knowledge.service import KnowledgeService
from agent_recall.features.wiki.content import Content, Edit, Page, page_id
from agent_recall.features.wiki.models import FullPage, NewPage, PageChange
from agent_recall.features.wiki.parsing import rewritten
from agent_recall.features.wiki.service import full_page, only
from agent_recall.features.wiki.store import WikiStore
from agent_recall.features.wiki.wiki import Wiki
from agent_recall.kernel.clock import Clock
from agent_recall.kernel.errors import Conflict, NotFound, TooLarge
from agent_recall.kernel.ids import new_id
from agent_recall.kernel.scope import Scope

_MOST_EDITED = 5_000_000
_OUTDATED = "The page has changed since you read it. Copy your text, open the page again, and edit that."


class WikiEditor:
    def __init__(self, store: WikiStore, known: KnowledgeService, clock: Clock) -> None:
        self._store = store
        self._known = known
        self._clock = clock

    def add(self, scope: Scope, which: str, new: NewPage) -> FullPage:
        page = rewritten(
            Page(id=page_id(new_id()), title=new.title, kind="written", sections=[]), new.markdown
        )

        def change(wiki: Wiki) -> Content:
            if any(one.title.casefold() == new.title.casefold() for one in wiki.pages.values()):
                raise Conflict("A page has this title already. Edit that, or choose another title.")
            return self._with(wiki, page)

        head = self._known.own(scope, which, "wiki")
        return full_page(head, wiki := self._change(head.id, change), wiki.pages[page.id])

    def edit(self, scope: Scope, which: str, ref: str, asked: PageChange) -> FullPage:
        """Saving also says that the source's changes have been seen."""

        def change(wiki: Wiki) -> Content:
            if (page := only(wiki.named(name))).revision != asked.revision:
                raise Conflict(_OUTDATED)
            is_untouched = name not in wiki.content.edits and asked.markdown == page.markdown
            return wiki.content if is_untouched else self._with(wiki, rewritten(page, asked.markdown))

        name = only(self._store.read(head := self._known.own(scope, which, "wiki")).named(ref)).id
        return full_page(head, wiki := self._change(head.id, change), wiki.pages[name])

    def revert(self, scope: Scope, which: str, ref: str, revision: str | None = None) -> bool:
        """Whether the page is left: one with no source goes altogether."""

        def change(wiki: Wiki) -> Content:
            if (page := only(wiki.named(name))).id not in wiki.content.edits:
                raise Conflict("This page has no edits. To be rid of it, remove its source.")
            if revision not in (None, page.revision):
                raise Conflict("The page has changed since you read it. Look at it again first.")
            return wiki.content.but(edits={n: one for n, one in wiki.content.edits.items() if n != name})

        name = only(self._store.read(head := self._known.own(scope, which, "wiki")).named(ref)).id
        wiki = self._change(head.id, change)
        self._store.scrub()
        return name in wiki.pages

    def remove_source(self, scope: Scope, which: str, ref: str) -> None:
        """By its id or its path. Its edited pages stay."""

        def change(wiki: Wiki) -> Content:
            sources = wiki.content.sources
            if not (keys := [key for key, one in sources.items() if ref in (one.path, page_id(key, ""))]):
                raise NotFound("There is no such source. List them with: agent-recall wiki sources")
            if keys[1:]:
                ids = ", ".join(page_id(key, "") for key in keys)
                raise Conflict(f"Several sources have this path. Give one's id: {ids}.")
            return wiki.content.but(sources={key: one for key, one in sources.items() if key not in keys})

        self._change(self._known.own(scope, which, "wiki").id, change)
        self._store.scrub()

    def _change(self, wiki_id: str, change: Callable[[Wiki], Content]) -> Wiki:
        return self._store.change(wiki_id, lambda wiki: (change(wiki), ()))

    def _with(self, wiki: Wiki, page: Page) -> Content:
        base = wiki.built[page.id].revision if page.id in wiki.built else ""
        edits = wiki.content.edits | {page.id: Edit(page=page, base=base, at=self._clock.stamp())}
        if sum(len(edit.page.markdown) for edit in edits.values()) > _MOST_EDITED:
            raise TooLarge("This wiki has 5 million characters of edited pages. Revert some first.")
        return wiki.content.but(edits=edits)
