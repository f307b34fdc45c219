"""One memory, and changes to many. The list is recall's page, since it searches."""

from contextlib import suppress
from datetime import date, datetime, time
from typing import Annotated, Literal
from urllib.parse import parse_qsl

from fastapi import APIRouter, Response
from pydantic import Field

from agent_recall.features.faces.page import Page, SignedIn, checked, link
from agent_recall.features.faces.parts import Card, Section
from agent_recall.features.faces.words import msg
from agent_recall.features.memories.erasing import Eraser
from agent_recall.features.memories.fields import ProjectName, Tags, Type
from agent_recall.features.memories.models import Memory, MemoryChange, MemoryDraft
from agent_recall.features.memories.service import MemoryService
from agent_recall.features.memories.store import MemoryStore
from agent_recall.features.projects.pages import choices
from agent_recall.kernel.errors import Invalid, NotFound
from agent_recall.kernel.schema import Schema
from agent_recall.kernel.transcripts import session_id

router = APIRouter()

TYPES = {
    "fact": msg("Fact"),
    "preference": msg("Preference"),
    "constraint": msg("Constraint"),
    "decision": msg("Decision"),
    "event": msg("Event"),
    "pattern": msg("Pattern"),
    "architecture": msg("Architecture"),
    "bug": msg("Bug"),
    "workflow": msg("Workflow"),
    "lesson": msg("Lesson"),
}
ORIGINS = {
    "web": msg("Saved in the console"),
    "agent": msg("Saved by an agent or a command"),
    "distilled": msg("Distilled from a conversation"),
    "summary": msg("Session summary"),
    "import": msg("Imported"),
    "hook": msg("Captured event"),
}
VISIBILITIES = {
    "private": msg("Private"),
    "team": msg("Team"),
    "restricted": msg("Restricted"),
    "agent": msg("Bound agents"),
}
_VERSIONS, _AT_ONCE = 10, 100


class _Expiry(Schema):
    expires: Annotated[date, Field(ge=date(1971, 1, 1), le=date(9000, 1, 1))] | None = None


class _Bulk(Schema):
    action: Literal["forget", "tag", "untag", "move", "retype"]
    tags: Tags = Field(default_factory=list)
    project: ProjectName = None
    type: Type = "fact"


def render(page: Page, template: str, status: int = 200, /, **values: object) -> Response:
    names = {"types": TYPES, "origins": ORIGINS, "visibilities": VISIBILITIES}
    return page.render(template, status, transcript_id=session_id, **names, **values)


def _typed(page: Page) -> dict[str, object]:
    day = page.read(_Expiry).expires
    return {
        "content": page.get("content").strip(),
        "type": page.get("type") or "fact",
        "tags": page.get("tags"),
        "project": page.get("project").strip() or None,
        "expires_at": day and datetime.combine(day, time(), page.formats.zone).isoformat(),
    }


def _as_form(page: Page, memory: Memory) -> dict[str, str]:
    return {
        "content": memory.content.replace("\r\n", "\n").replace("\r", "\n"),
        "type": memory.type,
        "tags": ", ".join(memory.tags),
        "project": (memory.project_id if memory.project_id in choices(page) else memory.project) or "",
        "expires": page.formats.local(memory.expires_at).date().isoformat() if memory.expires_at else "",
    }


@router.get("/memories/new")
def new(page: SignedIn) -> Response:
    fields = {"content": "", "type": "fact", "tags": "", "project": page.get("project"), "expires": ""}
    return render(page, "memories/form.html", memory=None, fields=fields, projects=choices(page))


@router.post("/memories")
def create(page: SignedIn) -> Response:
    saved = page[MemoryService].save(page.scope, checked(MemoryDraft, _typed(page)))
    return page.go(
        f"/memories/{saved.memory.id}", msg("You have just saved this.") if saved.deduped else msg("Saved.")
    )


def _selected(page: Page) -> list[Memory]:
    """Their latest versions, without those that have been forgotten meanwhile."""
    if len(names := page.all("id")) > _AT_ONCE:
        raise Invalid(f"Select at most {_AT_ONCE} memories.")
    found = {}
    for name in names:
        with suppress(NotFound):
            latest = page[MemoryService].latest(page.scope, name)
            found[latest.chain_id] = latest
    if not found:
        raise Invalid(msg("Select at least one memory."))
    return list(found.values())


@router.get("/memories/bulk")
def confirm(page: SignedIn) -> Response:
    action = page.read(_Bulk).action
    return render(page, "memories/bulk.html", action=action, memories=_selected(page), projects=choices(page))


def _change_for(memory: Memory, bulk: _Bulk) -> dict[str, object]:
    given = {tag.casefold() for tag in bulk.tags}
    others = [tag for tag in memory.tags if tag.casefold() not in given]
    if bulk.action == "tag":
        return {"tags": [*others, *bulk.tags]} if len(memory.tags) - len(others) < len(given) else {}
    if bulk.action == "untag":
        return {"tags": others} if others != memory.tags else {}
    if bulk.action == "retype":
        return {"type": bulk.type} if bulk.type != memory.type else {}
    return {} if bulk.project in (memory.project, memory.project_id) else {"project": bulk.project}


@router.post("/memories/bulk")
def change_many(page: SignedIn) -> Response:
    bulk, memories, service = page.read(_Bulk), _selected(page), page[MemoryService]
    back = link("/memories", **dict(parse_qsl(page.get("back"))))
    if bulk.action == "forget":
        for memory in memories:
            with suppress(NotFound):  # It was derived from one before it.
                page[Eraser].memory(page.scope, memory.id)
        return page.go(back, page.words.counted("Forgot {n} memory.", "Forgot {n} memories.", len(memories)))
    wanted = {memory.id: _change_for(memory, bulk) for memory in memories if memory.origin != "hook"}
    # All are checked first, so that a refusal changes none.
    changes = {name: checked(MemoryChange, fields) for name, fields in wanted.items() if fields}
    for name, change in changes.items():
        service.update(page.scope, name, change)
    return page.go(back, page.words.counted("Changed {n} memory.", "Changed {n} memories.", len(changes)))


@router.get("/memories/{memory_id}")
def show(memory_id: str, page: SignedIn) -> Response:
    versions = page[MemoryService].versions(page.scope, memory_id)
    pairs = list(zip([None, *versions], versions, strict=False))[::-1]
    start = int(page.get("offset")[:6]) if page.get("offset").isdecimal() else 0
    older = page.url(offset=start + _VERSIONS) if pairs[start + _VERSIONS :] else None
    shown = {"memory": versions[-1], "first": versions[0], "pairs": pairs[start : start + _VERSIONS]}
    latest = versions[-1]
    kin = page[MemoryStore].latest(
        page.scope.user_id, filter(None, [latest.superseded_by, latest.conflicts_with, *latest.supersedes])
    )
    return render(
        page,
        "memories/memory.html",
        **shown,
        kin={memory.chain_id: memory for memory in kin},
        older=older,
        newer=start and page.url(),
    )


@router.get("/memories/{memory_id}/edit")
def edit(memory_id: str, page: SignedIn) -> Response:
    memory = page[MemoryService].latest(page.scope, memory_id)
    return render(
        page, "memories/form.html", memory=memory, fields=_as_form(page, memory), projects=choices(page)
    )


@router.post("/memories/{memory_id}")
def update(memory_id: str, page: SignedIn) -> Response:
    """Only what was changed is sent on: a new tag must not make an agent's words the user's."""
    memory, typed = page[MemoryService].get(page.scope, memory_id), _typed(page)
    before = _as_form(page, memory)
    changed = [name for name, value in before.items() if page.get(name).strip() != value.strip()]
    if not changed:
        return page.go(f"/memories/{memory.id}", msg("Nothing was changed."))
    if (latest := page[MemoryService].latest(page.scope, memory_id)).id != memory.id:
        merged = _as_form(page, latest) | {name: page.get(name) for name in changed}
        values = {"memory": latest, "overtaken": memory, "fields": merged, "projects": choices(page)}
        return render(page, "memories/form.html", 200 if page.is_partial else 409, **values)
    fields = {name: typed[name] for name in ("expires_at" if name == "expires" else name for name in changed)}
    saved = page[MemoryService].update(page.scope, memory.id, checked(MemoryChange, fields))
    return page.go(f"/memories/{saved.id}", msg("Saved."))


def _counts(page: Page) -> dict[str, object]:
    return {"stats": page[MemoryService].stats(page.scope)}


section = Section(
    __package__,
    router,
    cards=[Card("memories", msg("Memories"), "memories/counts.html", _counts)],
)
