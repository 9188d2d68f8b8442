"""From untrusted JSON to a checked request. Every way in, and the importer, goes through here."""

import json
import math
import re
from itertools import islice
from typing import Any, TypeVar, cast

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ..domain.errors import Malformed, PayloadTooLarge, Problem, ValidationFailed
from . import limits
from .base import Request
from .fields import NOT_BLANK
from .unknown_fields import refusals

R = TypeVar("R", bound=Request[Any])

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# Tiny values take twenty times their size once parsed, so a large body has them counted first.
_VALUE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[{]|[^\s"\[\]{},:]++', re.DOTALL)
_TOO_DEEP = f"nests deeper than {limits.NESTING} levels; flatten it"


def load_object(raw: bytes | str) -> dict[str, Any]:
    if (
        isinstance(raw, bytes)
        and len(raw) > 2 * limits.VALUES
        and any(islice(_VALUE.finditer(raw), limits.VALUES, None))
    ):
        raise PayloadTooLarge(f"it holds more than {limits.VALUES:,} JSON values and names; send less at a time")
    try:
        value = json.loads(raw)
    except RecursionError:
        raise ValidationFailed.of([Problem("body", _TOO_DEEP)]) from None
    except ValueError as error:
        raise Malformed(f"not JSON ({error}); send one JSON object") from None
    if not isinstance(value, dict):
        raise Malformed("not a JSON object; send the fields inside {…}")
    return cast(dict[str, Any], value)


def parse(request_type: type[R], body: dict[str, Any]) -> R:
    """Null counts as left out. Raises one ValidationFailed that holds every problem."""
    problems: list[Problem] = []
    screen(body | {request_type.screened_apart: None} if request_type.screened_apart else body, "", problems)
    problems += (Problem(_printable(it.field), it.message) for it in refusals(request_type, body))
    try:
        request = request_type.model_validate({name: value for name, value in body.items() if value is not None})
    except ValidationError as error:
        named = {problem.field for problem in problems}
        found = map(_problem, error.errors(include_url=False, include_input=False))
        raise ValidationFailed.of(problems + [p for p in found if p.field not in named]) from None
    if problems:
        raise ValidationFailed.of(problems)
    return request


def screen(value: Any, path: str, problems: list[Problem], depth: int = 1) -> None:
    """Find what no field may hold, known or not."""
    if isinstance(value, str):
        if _UNSTORABLE.search(value):
            problems.append(Problem(_printable(path), "holds a NUL or a lone surrogate; take it out"))
    elif isinstance(value, float):
        if not math.isfinite(value):
            problems.append(Problem(_printable(path), "is not a finite number"))
    elif isinstance(value, (dict, list)):
        if depth > limits.NESTING:
            problems.append(Problem(_printable(path.partition(".")[0]), _TOO_DEEP))
            return
        items: Any = cast(Any, value).items() if isinstance(value, dict) else enumerate(cast(Any, value))
        for name, item in items:
            if type(name) is str and not name.isidentifier():
                screen(name, f"{path}.{name}" if path else name, problems)
            if type(item) is str and item.isascii() and "\0" not in item:
                continue  # most fields, so they are spared a call
            if len(problems) >= limits.LIST:
                return
            screen(item, f"{path}.{name}" if path else name, problems, depth + 1)


def _printable(path: str) -> str:
    return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", path[: limits.NAME])


def _problem(error: ErrorDetails) -> Problem:
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "missing":
        message = "is required"
    elif error.get("ctx", {}).get("pattern") == NOT_BLANK:
        message = "must not be blank"
    return Problem(".".join(map(str, error["loc"])) or "body", message)
