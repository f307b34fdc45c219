"""MCP tools as plain functions: a pydantic model in, and a model or plain text out."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeVar, get_type_hints

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from agent_recall.features.faces.services import Services
from agent_recall.kernel.errors import Invalid, NotFound
from agent_recall.kernel.schema import Schema, describe
from agent_recall.kernel.scope import Scope
from agent_recall.kernel.wire import tool_result


@dataclass(frozen=True, slots=True)
class Relayed:
    """Another tool's whole MCP result, handed on as it is."""

    result: dict[str, Any]


Tier = Literal["core", "agent", "standard", "full", "gateway"]
#: A tool that `relays` does whatever the tool that it calls does.
Effect = Literal["reads", "adds", "destroys", "relays"]
Reply = BaseModel | str | Relayed
Function = TypeVar("Function", bound=Callable[..., Reply])

_PROFILES: dict[str, set[Tier]] = {
    "core": {"core"},
    "agent": {"core", "agent"},
    "standard": {"core", "standard"},
    "full": {"core", "agent", "standard", "full"},
    "gateway": {"gateway"},
}


class NoArguments(Schema):
    pass


@dataclass(frozen=True, slots=True)
class ToolCall:
    scope: Scope
    services: Services
    #: The project of the agent's folder, where the stdio bridge tells it.
    project: str | None = None


class _Terse(GenerateJsonSchema):
    """Every agent request pays for these schemas in tokens, so they say only what a model needs."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        described = super().default_schema(schema)
        return {key: value for key, value in described.items() if key != "default" or value}


def _inlined(part: Any, definitions: Mapping[str, Any], within: tuple[str, ...] = ()) -> Any:
    """Not every client follows a `$ref`. Inside itself, a model is left as any object."""
    if isinstance(part, list):
        return [_inlined(inner, definitions, within) for inner in part]
    if not isinstance(part, dict):
        return part
    if not isinstance(part.get("$ref"), str):
        return {key: _inlined(inner, definitions, within) for key, inner in part.items()}
    name, beside = part["$ref"].rpartition("/")[2], {key: part[key] for key in part if key != "$ref"}
    if name in within:
        return {"type": "object", **beside}
    meant = {key: inner for key, inner in definitions[name].items() if key != "title"}
    return _inlined(meant | beside, definitions, (*within, name))


@cache
def _schema_of(arguments: type[Schema]) -> str:
    """The SDK lists the tools for each call. As JSON, so that no caller can change it for the next."""
    schema = arguments.model_json_schema(schema_generator=_Terse)
    definitions = schema.pop("$defs", {})
    return json.dumps(_inlined(schema, definitions))


@dataclass(frozen=True, slots=True)
class Tool:
    function: Callable[..., Reply]
    arguments: type[Schema]
    tier: Tier
    effect: Effect

    @property
    def name(self) -> str:
        return self.function.__name__

    def describe(self) -> dict[str, Any]:
        schema = json.loads(_schema_of(self.arguments))
        return {
            "name": self.name,
            "description": " ".join((inspect.getdoc(self.function) or "").split()),
            "inputSchema": {key: schema[key] for key in ("type", "properties", "required") if key in schema},
            "annotations": {
                "readOnlyHint": self.effect == "reads",
                "destructiveHint": self.effect in ("destroys", "relays"),
                "openWorldHint": self.effect == "relays",
            },
        }

    def run(self, arguments: Mapping[str, Any], call: ToolCall) -> Reply:
        return self.function(self.parse(arguments), call)

    def parse(self, arguments: Mapping[str, Any]) -> Schema:
        try:
            return self.arguments.model_validate(arguments)
        except ValidationError as error:
            raise Invalid(f"Correct the arguments and call again. {describe(error.errors())}") from None


class ToolSet:
    def __init__(self, parts: Iterable["ToolSet"] = ()) -> None:
        self._tools: dict[str, Tool] = {name: tool for part in parts for name, tool in part._tools.items()}

    def add(self, tier: Tier, effect: Effect) -> Callable[[Function], Function]:
        def register(function: Function) -> Function:
            arguments = next(iter(get_type_hints(function).values()))
            self._tools[function.__name__] = Tool(function, arguments, tier, effect)
            return function

        return register

    def offered(self, profile: str | None) -> dict[str, Tool]:
        tiers = _PROFILES[profile_name(profile)]
        return {name: tool for name, tool in self._tools.items() if tool.tier in tiers}

    def call(self, name: str, arguments: Mapping[str, Any], profile: str | None, call: ToolCall) -> Reply:
        offered = self.offered(profile)
        if name not in offered:
            raise NotFound(f"There is no such tool in this profile. Use one of: {', '.join(offered)}.")
        return offered[name].run(arguments, call)


def as_result(reply: Reply) -> dict[str, Any]:
    if isinstance(reply, Relayed):
        return reply.result
    return tool_result(reply if isinstance(reply, str) else reply.model_dump_json())


def profile_name(asked: str | None) -> str:
    name = (asked or "").lower()
    return name if name in _PROFILES else "full"
