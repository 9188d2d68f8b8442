"""Maps as people type them, in a flag or a form: `tier=gold`, and `amount>=300`. A bad one raises ValueError."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

_OPERATORS = {"=": "eq", "==": "eq", "!=": "ne", ">": "gt", ">=": "gte", "<": "lt", "<=": "lte", "in": "in"}
_CONDITION = re.compile(r"(.+?)(==|!=|>=|<=|=|>|<| in )(.*)", re.DOTALL)
# Not 007 or 12e4, which are more often ids than numbers.
_NUMBER_OR_QUOTED = re.compile(r'-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|".*"', re.DOTALL)
_LIST_ITEM = re.compile(r'\s*("(?:[^"\\]|\\.)*"|[^,]+)')


def parse_map(items: Iterable[str]) -> dict[str, Any] | None:
    found: dict[str, Any] = {}
    for item in items:
        name, equals, value = item.partition("=")
        if not (equals or _is_object(item)):
            raise ValueError(f"{item!r} has no value; write NAME=VALUE")
        pairs = _object(item) if _is_object(item) else {name.strip(): _value(value)}
        if repeated := found.keys() & pairs.keys():
            raise ValueError(f"{min(repeated)!r} is given twice")
        found |= pairs
    return found or None


def parse_conditions(items: Iterable[str]) -> dict[str, Any] | None:
    found: dict[str, dict[str, Any]] = {}
    for item in items:
        for name, comparison in _conditions(item):
            if found.setdefault(name, {}).keys() & comparison.keys():
                raise ValueError(f"{name!r} is compared twice in one way; for a choice, write '{name} in A,B'")
            found[name] |= comparison
    return found or None


def _conditions(item: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if _is_object(item):
        for name, asked in _object(item).items():
            yield name, asked if type(asked) is dict else {"eq": asked}  # pyright: ignore[reportUnknownVariableType]
    elif match := _CONDITION.fullmatch(item):
        operator = _OPERATORS[match[2].strip()]
        operand = list(map(_value, _LIST_ITEM.findall(match[3]))) if operator == "in" else _value(match[3])
        yield match[1].strip(), {operator: operand}
    else:
        # A shell reads the > of an unquoted amount>=300 as a redirection, and passes on only the name.
        raise ValueError(f"{item!r} compares nothing; write tier=gold, or 'amount>=300' in quotes")


def _is_object(item: str) -> bool:
    return item.lstrip().startswith("{")


def _object(item: str) -> dict[str, Any]:
    try:
        return json.loads(item)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not a JSON object ({error})") from None


def _value(text: str) -> Any:
    """A number, true or false, or else text. Double quotes make anything text."""
    text = text.strip()
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    with suppress(ValueError):
        return json.loads(text) if _NUMBER_OR_QUOTED.fullmatch(text) else text
    return text
