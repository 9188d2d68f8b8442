"""The tools' schemas: the contract's own, made small and plain enough for every MCP client."""

from functools import cache
from typing import Any

from ...contract.base import IDENTITY_FIELDS, Request, Write

Schema = dict[str, Any]

RETRY_KEY = "_idempotency_key"

_RETRY_KEY = {"type": "string", "description": "Sent again with the same arguments, it replays the answer."}
_INPUT_WORDS = ("type", "enum", "format", "minimum", "maximum", "description", "default")
_PLAIN_TYPES = ("string", "array", "object")  # of a union; the server reads a number from a string


@cache
def input_schema(request_type: type[Request[Any]]) -> Schema:
    """No references and no unions, which some clients reject. Limits on length are left to the server."""
    whole = request_type.model_json_schema()
    required: list[str] = whole.get("required", [])
    is_write = issubclass(request_type, Write)
    idle = () if is_write else ("user_id", "session_id", *(() if request_type.filters_by_agent else ["agent"]))
    names = sorted(whole["properties"], key=lambda name: (name not in required, name in IDENTITY_FIELDS))
    properties = {name: _input(whole["properties"][name], whole.get("$defs", {})) for name in names if name not in idle}
    if is_write:
        properties[RETRY_KEY] = _RETRY_KEY
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


@cache
def output_schema(request_type: type[Request[Any]]) -> Schema:
    """Some clients hold an error's structured content to it too, so it requires no field."""
    whole = request_type.answer_type.model_json_schema(mode="serialization")
    schema = _output(whole, whole.get("$defs", {}))
    if status := schema["properties"].get("status"):
        schema["properties"]["status"] = _either([status, {"type": "integer"}])
    return schema


def _resolved(schema: Schema, definitions: Schema) -> Schema:
    return definitions[schema["$ref"].rpartition("/")[2]] | schema if "$ref" in schema else schema


def _input(schema: Schema, definitions: Schema) -> Schema:
    schema = _resolved(schema, definitions)
    if choices := [_resolved(it, definitions) for it in schema.get("anyOf", []) if it.get("type") != "null"]:
        schema = _one_of(choices) | schema
    plain = {word: schema[word] for word in _INPUT_WORDS if schema.get(word) not in (None, "", [])}
    if "enum" in plain:
        plain["enum"] = [value for value in plain["enum"] if value != ""]  # which is the same as left out
    if "items" in schema:
        plain["items"] = _input(schema["items"], definitions)
    if "properties" in schema:
        plain["properties"] = {name: _input(it, definitions) for name, it in schema["properties"].items()}
        plain["required"] = schema.get("required", [])
    return plain


def _one_of(choices: list[Schema]) -> Schema:
    if all("enum" in choice or "const" in choice for choice in choices):
        values = [value for choice in choices for value in choice.get("enum") or [choice["const"]]]
        return {"type": choices[0]["type"], "enum": values}
    chosen = next((choice for choice in choices if choice.get("type") in _PLAIN_TYPES), choices[0])
    mixed = any(choice.get("type") != chosen.get("type") for choice in choices)
    return {word: value for word, value in chosen.items() if not (mixed and word == "format")}


def _output(schema: Schema, definitions: Schema) -> Schema:
    schema = _resolved(schema, definitions)
    if "anyOf" in schema:
        return _either([_output(choice, definitions) for choice in schema["anyOf"]])
    plain = {"type": schema["type"]} if "type" in schema else {}
    if "items" in schema:
        plain["items"] = _output(schema["items"], definitions)
    if "properties" in schema:
        plain["properties"] = {name: _output(it, definitions) for name, it in schema["properties"].items()}
    return plain


def _either(choices: list[Schema]) -> Schema:
    distinct = [choice for index, choice in enumerate(choices) if choice not in choices[:index]]
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
