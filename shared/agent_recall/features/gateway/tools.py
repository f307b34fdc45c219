"""The three tools that stand for all others."""

import json
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from agent_recall.features.faces.tools import Reply, ToolCall, ToolSet
from agent_recall.features.gateway import refs
from agent_recall.features.gateway.service import GatewayService, Offer
from agent_recall.kernel.schema import Schema, text
from agent_recall.kernel.transcripts import headline

tools = ToolSet()

_SHORT = 200


def _parsed(value: object) -> object:
    """Models often write an object of no fixed shape as a string."""
    with suppress(ValueError, RecursionError):
        return json.loads(value) if isinstance(value, str) else {} if value is None else value
    return value


class ToolQuery(Schema):
    query: Annotated[str, StringConstraints(max_length=500)] | None = None
    source_id: Annotated[str, StringConstraints(max_length=200)] | None = None
    limit: Annotated[int, Field(ge=1, le=50)] = 20
    cursor: Annotated[str, Field(pattern=r"^[0-9]{0,6}$", coerce_numbers_to_str=True)] | None = None


class ToolLead(Schema):
    tool_ref: str
    source_id: str
    source_name: str
    name: str
    description: str


class ToolLeads(Schema):
    items: list[ToolLead]
    next_cursor: Annotated[str | None, Field(exclude_if=lambda cursor: cursor is None)]


class WhichTool(Schema):
    tool_ref: Annotated[str, text(2500)]


class WholeTool(ToolLead):
    input_schema: dict[str, Any]
    annotations: dict[str, Any]


class ToolUse(WhichTool):
    arguments: Annotated[dict[str, Any], BeforeValidator(_parsed)] = Field(default_factory=dict)


def _lead(offer: Offer, description: str) -> ToolLead:
    source, name = offer.source, offer.tool.name
    return ToolLead(
        tool_ref=refs.join(source.id, name),
        source_id=source.id,
        source_name=source.name,
        name=name,
        description=description,
    )


@tools.add("gateway", "reads")
def search_tools(asked: ToolQuery, call: ToolCall) -> ToolLeads:
    """Find tools of the user's other MCP servers, and the memory tools, by keywords or by source. With
    neither it lists all. Look here before you conclude that you have no tool for something."""
    offers = call.services[GatewayService].search(call.scope, asked.source_id, asked.query)
    end = (start := int(asked.cursor or 0)) + asked.limit
    items = [_lead(offer, headline(offer.tool.description, _SHORT)) for offer in offers[start:end]]
    return ToolLeads(items=items, next_cursor=str(end) if offers[end:] else None)


@tools.add("gateway", "reads")
def get_tool(asked: WhichTool, call: ToolCall) -> WholeTool:
    """Read a tool's whole description and its inputSchema, before you first call it."""
    offer = call.services[GatewayService].describe(call.scope, asked.tool_ref)
    tool = offer.tool
    return WholeTool(
        **dict(_lead(offer, tool.description)), input_schema=tool.input_schema, annotations=tool.annotations
    )


@tools.add("gateway", "relays")
def call_tool(asked: ToolUse, call: ToolCall) -> Reply:
    """Call a tool by its toolRef, with arguments that fit its inputSchema."""
    return call.services[GatewayService].call(call, asked.tool_ref, asked.arguments)
