"""A command's flags, made from its operation's request class so that the two cannot drift apart."""

import inspect
import json
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from ...contract.base import Request
from .output.maps import read_conditions, read_map
from .target import Decorator, with_target

_SINGULARS = {
    "alternatives": "alternative",
    "premises": "premise",
    "tags": "tag",
    "files": "file",
    "rules": "rule",
    "attributes": "attribute",
    "metrics": "metric",
}
_SHORTER = {"memory_key": "key"}
_TYPES: dict[str, Any] = {"integer": int, "number": float}


def with_request(request_type: type[Request[Any]], *positional: str) -> Decorator:
    """The command is called with its target, the request's fields that were given, and its own flags."""
    schema = request_type.model_json_schema()
    properties: dict[str, dict[str, Any]] = schema["properties"]
    names = [name for name in properties if name not in ("org", "namespace", "trials")]
    required = schema.get("required", ())
    own = inspect.get_annotations(request_type)
    names.sort(key=lambda name: (name not in required, name not in own))

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def run(target: Any, **arguments: Any) -> Any:
            values = {name: arguments.pop(name) for name in names}
            given = {name: value for name, value in values.items() if value not in (None, ())}
            given |= {name: list(given[name]) for name in given if type(given[name]) is tuple}
            return command(target, given, **arguments)

        decorated = with_target(run)
        for name in reversed([name for name in names if name not in positional]):
            writes_as = name == "agent" and not request_type.filters_by_agent
            decorated = _flag(name, properties[name], name in required, writes_as)(decorated)
        for name in reversed(positional):
            decorated = click.argument(name, metavar=_SHORTER.get(name, name).upper())(decorated)
        return decorated

    return decorate


def _flag(name: str, field: dict[str, Any], required: bool, has_variable: bool) -> Decorator:
    forms: list[dict[str, Any]] = [f for f in field.get("anyOf", [field]) if f.get("type") != "null"]
    kind = forms[0].get("type") if len(forms) == 1 else "string"
    spellings = dict.fromkeys((_SINGULARS.get(name) or _SHORTER.get(name) or name, name))
    flags = ["--" + spelling.replace("_", "-") for spelling in spellings]
    notes = [field.get("description", "")]
    settings: dict[str, Any] = {"required": True} if required else {"default": None}
    if kind == "boolean":
        # Where leaving a field out is not the same as false, the flag has an opposite.
        if name == "check" or field.get("default") is not False:
            flags = ["--success/--failure" if name == "success" else f"{flags[0]}/--no-{flags[0][2:]}"]
        settings["is_flag"] = True
    elif kind == "object":
        compares = name == "where"
        settings = {"multiple": True, "callback": read_conditions if compares else read_map}
        settings["metavar"] = "CONDITION" if compares else "NAME=VALUE"
        notes = ["On an attribute: tier=gold, 'amount>=300' or 'tier in gold,silver'."] if compares else notes
        notes.append("May be repeated, or be a JSON object.")
    elif name == "rules":
        settings = {"multiple": True, "callback": _read_rules, "metavar": "JSON"}
        notes.append("""Such as '{"package": "moment"}'. May be repeated; '[]' is none.""")
    elif kind == "array":
        settings = {"multiple": True}
        notes.append("May be repeated.")
    elif all("enum" in form or "const" in form for form in forms):
        choices = [choice for form in forms for choice in form.get("enum") or [form["const"]]]
        settings["type"] = click.Choice([choice for choice in choices if choice], case_sensitive=False)
    else:
        settings["type"] = _TYPES.get(str(kind), str)
    if field.get("default") and kind != "boolean":
        notes.append(f"Default: {field['default']}.")
    if has_variable:
        settings |= {"envvar": "DECISIS_AGENT", "show_envvar": True}
    return click.option(*flags, name, help=" ".join(notes).strip(), **settings)


def _read_rules(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[Any] | None:
    rules: list[Any] = []
    for text in filter(str.strip, given):
        try:
            parsed: Any = json.loads(text)
        except ValueError as error:
            raise click.BadParameter(f"{text!r} is not JSON: {error}") from None
        rules += parsed if text.lstrip().startswith("[") else [parsed]
    return rules if given else None


all_pages = click.option("--all", "every", is_flag=True, help="Go on through every page.")
