from typing import Annotated

from fastapi import APIRouter

from agent_recall.features.faces.http import CallerScope, provide
from agent_recall.features.knowledge.models import OneKnowledge
from agent_recall.features.knowledge.routes import Known
from agent_recall.features.memories.fields import ProjectName
from agent_recall.features.wiki.building import WikiBuilder
from agent_recall.features.wiki.editing import WikiEditor
from agent_recall.features.wiki.models import (
    Graph,
    Import,
    NewPage,
    OnePage,
    Overview,
    PageChange,
    PageList,
    Query,
    Ref,
    Results,
    SourceList,
    Upload,
)
from agent_recall.features.wiki.service import WikiService
from agent_recall.kernel.schema import Id, Schema

router = APIRouter(tags=["knowledge"])
Wikis = Annotated[WikiService, provide(WikiService)]
Builder = Annotated[WikiBuilder, provide(WikiBuilder)]
Editor = Annotated[WikiEditor, provide(WikiEditor)]


class WhichPage(Schema):
    #: Its id, its title or its source.
    page: Ref
    wiki: Id | None = None
    project: ProjectName = None


@router.post("/api/wikis/search")
def search_wikis(query: Query, scope: CallerScope, wikis: Wikis) -> Results:
    """With no wiki named, this project's, or else all."""
    return Results(results=wikis.search(scope, query))


@router.post("/api/wikis/read")
def find_wiki_page(asked: WhichPage, scope: CallerScope, wikis: Wikis) -> OnePage:
    return OnePage(page=wikis.page(scope, asked.wiki, asked.page, asked.project))


@router.get("/api/wikis/{wiki_id}")
def get_wiki(wiki_id: str, scope: CallerScope, wikis: Wikis) -> Overview:
    return wikis.overview(scope, wiki_id)


@router.post("/api/wikis/{wiki_id}/uploads", status_code=202)
def upload_documents(
    wiki_id: str, upload: Upload, scope: CallerScope, builder: Builder, known: Known
) -> OneKnowledge:
    """Files in base64. Only their redacted text is kept. One replaces an earlier upload of the same path."""
    return OneKnowledge(knowledge=known.show(scope, builder.upload(scope, wiki_id, upload)))


@router.post("/api/wikis/{wiki_id}/imports", status_code=202)
def import_documents(
    wiki_id: str, changes: Import, scope: CallerScope, builder: Builder, known: Known
) -> OneKnowledge:
    """For a device, which has turned the files into text."""
    return OneKnowledge(knowledge=known.show(scope, builder.submit(scope, wiki_id, changes)))


@router.get("/api/wikis/{wiki_id}/sources")
def list_wiki_sources(wiki_id: str, scope: CallerScope, wikis: Wikis) -> SourceList:
    return SourceList(sources=wikis.sources(scope, wiki_id))


@router.delete("/api/wikis/{wiki_id}/sources/{document_id}", status_code=204)
def remove_wiki_source(wiki_id: str, document_id: str, scope: CallerScope, editor: Editor) -> None:
    """Its pages go, except those that have been edited."""
    editor.remove_source(scope, wiki_id, document_id)


@router.get("/api/wikis/{wiki_id}/graph")
def get_wiki_graph(wiki_id: str, scope: CallerScope, wikis: Wikis) -> Graph:
    return wikis.graph(scope, wiki_id)


@router.get("/api/wikis/{wiki_id}/pages")
def list_wiki_pages(wiki_id: str, scope: CallerScope, wikis: Wikis) -> PageList:
    return PageList(pages=wikis.pages(scope, wiki_id))


@router.post("/api/wikis/{wiki_id}/pages", status_code=201)
def add_wiki_page(wiki_id: str, new: NewPage, scope: CallerScope, editor: Editor) -> OnePage:
    return OnePage(page=editor.add(scope, wiki_id, new))


@router.get("/api/wikis/{wiki_id}/pages/{wiki_page}")
def get_wiki_page(wiki_id: str, wiki_page: str, scope: CallerScope, wikis: Wikis) -> OnePage:
    return OnePage(page=wikis.page(scope, wiki_id, wiki_page))


@router.put("/api/wikis/{wiki_id}/pages/{wiki_page}")
def edit_wiki_page(
    wiki_id: str, wiki_page: str, change: PageChange, scope: CallerScope, editor: Editor
) -> OnePage:
    """Answers 409 if the page is no longer at this revision."""
    return OnePage(page=editor.edit(scope, wiki_id, wiki_page, change))


@router.delete("/api/wikis/{wiki_id}/pages/{wiki_page}/edit", status_code=204)
def revert_wiki_page(
    wiki_id: str, wiki_page: str, scope: CallerScope, editor: Editor, revision: str | None = None
) -> None:
    """Back to what its source gives. A page with no source goes."""
    editor.revert(scope, wiki_id, wiki_page, revision)
