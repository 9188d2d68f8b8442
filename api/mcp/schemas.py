"""The tools' schemas: the contract's own, made small and plain enough for every MCP client.

Strict mode makes a model fill in every argument, so each optional one has a way to say "none": its default, an
empty text or list, `none` in an enum, or else its name in `_unset`.
"""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from typing import Any

from ...contract.base import IDENTITY_FIELDS, Request, Write
from ...domain.errors import Problem, ValidationFailed

Schema = dict[str, Any]

RETRY_KEY, UNSET, NONE = "_idempotency_key", "_unset", "none"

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
    declared = {name: whole["properties"][name] for name in names if name not in idle}
    properties = {name: _input(it, whole.get("$defs", {}), name not in required) for name, it in declared.items()}
    if unsettable := [name for name, it in declared.items() if _has_no_blank(it, properties[name])]:
        properties[UNSET] = unset_schema(unsettable)
    if is_write:
        properties[RETRY_KEY] = _RETRY_KEY
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def as_listed(schema: Schema, unlisted: Collection[str]) -> Schema:
    """An input schema for a client, without some optional arguments."""
    hidden = {UNSET, *unlisted}
    properties = {name: _closed(it) for name, it in schema["properties"].items() if name not in hidden}
    if unsettable := [name for name in _unsettable(schema) if name in properties]:
        properties[UNSET] = unset_schema(unsettable)
    return schema | {"properties": properties}


def _closed(schema: Schema) -> Schema:
    """Strict mode has no object with free keys, so a map is asked for as text. An object is taken too."""
    if schema["type"] != "object" or "properties" in schema:
        return schema
    return {"type": "string", "description": f"{schema.get('description', '')} A JSON object.".lstrip()}


def _unsettable(schema: Schema) -> list[str]:
    return schema["properties"][UNSET]["items"]["enum"] if UNSET in schema["properties"] else []


def unset_schema(names: Iterable[str]) -> Schema:
    items = {"type": "string", "enum": list(names)}
    return {"type": "array", "items": items, "description": "Arguments to ignore, if you must give every one."}


@cache
def output_schema(request_type: type[Request[Any]]) -> Schema:
    """Some clients hold an error's structured content to it too, so it requires no field."""
    whole = request_type.answer_type.model_json_schema(mode="serialization")
    schema = _output(whole, whole.get("$defs", {}))
    if status := schema["properties"].get("status"):
        schema["properties"]["status"] = _either([status, {"type": "integer"}])
    return schema


def read_arguments(request_type: type[Request[Any]], arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments as a request's fields, without those that say "none"."""
    whole = input_schema(request_type)
    body = {name: _as_declared(value, whole["properties"].get(name, {})) for name, value in arguments.items()}
    unset: Any = body.pop(UNSET, None) or []
    if type(unset) is not list:
        raise ValidationFailed.of([Problem(UNSET, "must be a list of arguments' names")])
    for name, field in request_type.model_fields.items():
        if name not in body or field.is_required():
            continue
        schema = whole["properties"].get(name, {})
        takes_blank = isinstance(field.default, str) or (name in _unsettable(whole) and schema["type"] == "string")
        says_none = body[name] == NONE and NONE in schema.get("enum", ())
        if name in unset or says_none or (body[name] == "" and not takes_blank):
            del body[name]
    return body


def _as_declared(value: Any, schema: Schema) -> Any:
    """Some clients send a list or an object as JSON inside a string. A text field is never read that way."""
    wanted = {"array": list, "object": dict}.get(schema.get("type", ""))
    if wanted and isinstance(value, str):
        with suppress(ValueError, RecursionError):
            decoded: Any = json.loads(value)
            return decoded if decoded is None or type(decoded) is wanted else value
    return value


def _has_no_blank(declared: Schema, plain: Schema) -> bool:
    """It defaults to nothing, and every value of its type means something."""
    blank_means_something = any(choice.get("const") == "" for choice in declared.get("anyOf", ()))
    is_text = plain["type"] == "string" and ("enum" in plain or not blank_means_something)
    return declared.get("default", "") is None and not is_text


def _resolved(schema: Schema, definitions: Schema) -> Schema:
    return definitions[schema["$ref"].rpartition("/")[2]] | schema if "$ref" in schema else schema


def _input(schema: Schema, definitions: Schema, is_optional: bool = False) -> Schema:
    schema = _resolved(schema, definitions)
    if choices := [_resolved(it, definitions) for it in schema.get("anyOf", []) if it.get("type") != "null"]:
        schema = _one_of(choices) | schema
    plain = {word: schema[word] for word in _INPUT_WORDS if schema.get(word) not in (None, "", [])}
    if "enum" in plain:
        # Gemini's API refuses an empty text in an enum.
        plain["enum"] = [value for value in plain["enum"] if value != ""]
        plain["enum"] += [NONE] if is_optional and "default" not in plain else []
    if is_optional and plain.get("format") == "date-time":  # a strict model could not leave a date-time empty
        del plain["format"]
        plain["description"] = f"{plain.get('description', '')} RFC 3339.".lstrip()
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
