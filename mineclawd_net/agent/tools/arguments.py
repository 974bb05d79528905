"""A tool's typed fields as the model sees them: its JSON Schema, and lenient reading of its arguments."""

import re
from contextlib import suppress
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from mineclawd_net.agent.tools.base import Tool
from mineclawd_net.errors import UserError
from mineclawd_net.llm.messages import ToolSchema

_JSON_TYPES = {
    inspect.StrType: "string",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
    inspect.BoolType: "boolean",
}
_CAMEL_HUMP = re.compile("(?<=[a-z])(?=[A-Z])")


@cache
def schema_of(tool: type[Tool]) -> ToolSchema:
    info = inspect.type_info(tool)
    assert isinstance(info, inspect.StructType)
    parameters: dict[str, Any] = {
        "type": "object",
        "properties": {field.encode_name: _describe(field.type) for field in info.fields},
    }
    if required := [field.encode_name for field in info.fields if field.required]:
        parameters["required"] = required
    return ToolSchema(tool.tool_name, tool.description, parameters)


def _describe(kind: inspect.Type) -> dict[str, Any]:
    """Only the part of JSON Schema that every provider takes, so no unions, references or bounds."""
    match kind:
        case inspect.Metadata():
            return _describe(kind.type) | (kind.extra_json_schema or {})
        case inspect.UnionType():
            return _describe(next(each for each in kind.types if not isinstance(each, inspect.NoneType)))
        case inspect.LiteralType():
            return {"type": "string", "enum": list(kind.values)}
        case inspect.EnumType():
            return {"type": "string", "enum": [member.value for member in kind.cls]}
        case inspect.ListType() | inspect.VarTupleType():
            return {"type": "array", "items": _describe(kind.item_type)}
    return {"type": _JSON_TYPES[type(kind)]}


def read_call(tool: type[Tool], arguments: str) -> Tool:
    """Raises `UserError` if the arguments are not whole and usable: a guess must never run."""
    try:
        # Some services write `null` for a call without arguments.
        given = msgspec.json.decode(arguments.strip() or "null", type=dict[str, Any] | None) or {}
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(f"Nothing was run: the arguments are not a JSON object ({error}).") from None
    properties = schema_of(tool).parameters["properties"]
    values = {}
    for key, value in given.items():
        name = _CAMEL_HUMP.sub("_", key).lower()
        name = tool.argument_aliases.get(name, name)
        if name in properties and value is not None and (key == name or name not in given):
            values[name] = _coerce(value, properties[name])
    try:
        return msgspec.convert({k: v for k, v in values.items() if v is not None}, tool, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"Nothing was run: bad arguments for {tool.tool_name}. {error}.") from None


def _coerce(value: Any, schema: dict[str, Any]) -> Any:
    """Mend the slips that models make. None means absent."""
    match schema["type"], value:
        case "string", bool() | int() | float():
            return msgspec.json.encode(value).decode()
        case "string", str() if "enum" in schema:
            return value.strip().lower() or None
        case "array", list():
            return [_coerce(item, schema["items"]) for item in value if item is not None]
        case "array", str():
            with suppress(msgspec.DecodeError, RecursionError):
                return _coerce(msgspec.json.decode(value, type=list), schema)
        case "integer" | "number" | "boolean", str() if not value.strip():
            return None
        case "integer", str() | float():
            with suppress(ValueError, OverflowError):
                return int(float(value))
    return value
