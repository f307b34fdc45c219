import shlex
from urllib.parse import quote

from fastapi import APIRouter, Response

from agent_recall.features.accounts.service import AccountService
from agent_recall.features.faces.page import Page, SignedIn, checked
from agent_recall.features.faces.parts import Link, Section
from agent_recall.features.faces.words import msg
from agent_recall.features.gateway.models import Networks, OneSource, SourceChange, SourceDraft
from agent_recall.features.gateway.networks import NetworkService
from agent_recall.features.gateway.sources import SourceService
from agent_recall.features.runners.pages import labels
from agent_recall.kernel.errors import Invalid
from agent_recall.kernel.waiting import in_own_thread
from agent_recall.kernel.wire import LONGEST_TOOL_CALL

router = APIRouter()
_HERE = "/settings/tools"
_ONE = _HERE + "/{source_id}"


def _address(source_id: str) -> str:
    return f"{_HERE}/{quote(source_id)}"


def _pairs(lines: str, sign: str, advice: str) -> dict[str, str] | None:
    pairs = [line.strip().partition(sign) for line in lines.splitlines() if line.strip()]
    if not all(found for _, found, _ in pairs):
        raise Invalid(advice)
    return {name.strip(): value.strip() for name, _, value in pairs} or None


def _words(line: str) -> list[str]:
    """As a shell splits them, but a backslash stays: Windows' paths are full of them."""
    reader = shlex.shlex(line, posix=True)
    reader.whitespace_split, reader.commenters, reader.escape = True, "", ""
    try:
        return list(reader)
    except ValueError:
        raise Invalid(msg("A quote in the command is not closed.")) from None


def _render(page: Page, template: str, **values: object) -> Response:
    return page.render(template, devices=labels(page), longest=LONGEST_TOOL_CALL, **values)


def _draft(page: Page) -> SourceDraft:
    words = _words(page.get("command"))
    return page.read(
        SourceDraft,
        command=words[0] if words else None,
        args=words[1:],
        headers=_pairs(page.get("headers"), ":", msg("Write each header as `Name: value`.")),
        env=_pairs(page.get("env"), "=", msg("Write each variable as `NAME=value`.")),
    )


def _after_reading(page: Page, found: OneSource) -> Response:
    count, source = found.source.tool_count, found.source
    told = page.words.counted("It has {n} tool.", "It has {n} tools.", count)
    return page.go(_address(source.id), "" if source.error else told)


@router.get(_HERE)
def sources(page: SignedIn) -> Response:
    is_admin = page[AccountService].user(page.scope).is_admin
    rule = page[NetworkService].rule(page.scope) if is_admin else None
    listed = page[SourceService].all(page.scope)
    return _render(page, "gateway/sources.html", sources=listed, rule=rule)


@router.post(_HERE)
async def add(page: SignedIn) -> Response:
    return await in_own_thread(
        lambda: _after_reading(page, page[SourceService].add(page.scope, _draft(page)))
    )


@router.post("/settings/tool-networks")
def allow_networks(page: SignedIn) -> Response:
    wanted = checked(Networks, {"allowed_networks": page.get("networks").split()})
    page[NetworkService].allow(page.scope, wanted)
    return page.done(_HERE, msg("Saved."))


@router.get(_ONE)
def source(source_id: str, page: SignedIn) -> Response:
    found = page[SourceService].get(page.scope, source_id)
    return _render(page, "gateway/source.html", source=found.source, tools=found.tools)


@router.post(_ONE)
async def replace(source_id: str, page: SignedIn) -> Response:
    service = page[SourceService]
    return await in_own_thread(
        lambda: _after_reading(page, service.replace(page.scope, source_id, _draft(page)))
    )


@router.post(_ONE + "/refresh")
async def refresh(source_id: str, page: SignedIn) -> Response:
    return await in_own_thread(
        lambda: _after_reading(page, page[SourceService].refresh(page.scope, source_id))
    )


@router.post(_ONE + "/switch")
def switch(source_id: str, page: SignedIn) -> Response:
    is_on, tool = page.get("to") == "on", page.get("tool")
    change = checked(SourceChange, {"tools": {tool: is_on}} if tool else {"enabled": is_on})
    page[SourceService].change(page.scope, source_id, change)
    return page.done(_address(source_id), msg("Saved."))


@router.post(_ONE + "/remove")
def remove(source_id: str, page: SignedIn) -> Response:
    page[SourceService].remove(page.scope, source_id)
    return page.go(_HERE, msg("Removed."))


section = Section(__package__, router, settings=[Link(_HERE, msg("Tool sources"))])
