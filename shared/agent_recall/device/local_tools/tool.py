"""A local tool is a function of a pydantic model, and is described and answers as the server's tools do."""

import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any, get_type_hints

from pydantic import ValidationError

from agent_recall.device import home
from agent_recall.device.local_tools.caller import Caller
from agent_recall.device.locks import Lock
from agent_recall.kernel.errors import AppError, Invalid
from agent_recall.kernel.schema import Schema, describe
from agent_recall.kernel.wire import tool_result

Reply = dict[str, Any]


class LocalTool:
    def __init__(self, function: Callable[..., Reply]) -> None:
        self.name = function.__name__
        self._function = function
        self._arguments: type[Schema] = next(iter(get_type_hints(function).values()))

    def describe(self) -> dict[str, Any]:
        schema = self._arguments.model_json_schema()
        properties = {name: _terse(field) for name, field in schema["properties"].items()}
        return {
            "name": self.name,
            "description": " ".join((inspect.getdoc(self._function) or "").split()),
            "inputSchema": {"type": "object", "properties": properties, "required": schema["required"]},
            # What they replace or remove is their own unedited output, never the user's.
            "annotations": {"readOnlyHint": False, "destructiveHint": False, "openWorldHint": False},
        }

    def call(self, arguments: Mapping[str, Any], caller: Caller) -> dict[str, object]:
        try:
            parsed = self._parsed(arguments)
            # Each looks before it writes, so two agents must take turns.
            with Lock(home.path("state", f"{self.name}.lock")):
                return tool_result(json.dumps(self._function(parsed, caller), ensure_ascii=False))
        except AppError as error:
            return tool_result(f"{error.code}: {error}", failed=True)
        except ConnectionError:
            raise
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            return tool_result(f"{Invalid.code}: {cause}. Mend that, or name another path.", failed=True)

    def _parsed(self, arguments: Mapping[str, Any]) -> Schema:
        given = {name: value for name, value in arguments.items() if value is not None}
        try:
            return self._arguments.model_validate(given)
        except ValidationError as error:
            raise Invalid(f"Correct the arguments and call again. {describe(error.errors())}") from None


def _terse(field: dict[str, Any]) -> dict[str, Any]:
    """Without a title, the choice of null, or a default that says nothing."""
    flat = field.get("anyOf", [{}])[0] | field
    return {key: value for key, value in flat.items() if value and key not in ("title", "anyOf")}
