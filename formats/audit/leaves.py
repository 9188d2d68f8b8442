"""An event's leaf: the structure that was first stored, in canonical JSON (RFC 8785)."""

import json
from typing import Any, cast

import orjson
import rfc8785

from ...domain.serialization import SEPARATOR

Fields = dict[str, Any]


def leaf_of(state: bytes) -> bytes:
    return canonical(orjson.loads(state.partition(SEPARATOR)[0]))


def canonical(value: Any) -> bytes:
    """orjson writes the same bytes for nearly every event, several times faster."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS) if _is_plain(value) else rfc8785.dumps(value)


def _is_plain(value: Any) -> bool:
    """The two differ in how they sort names outside ASCII, and spell whole, huge and tiny numbers."""
    kind: Any = value.__class__
    if kind is dict:
        return "".join(value).isascii() and all(_is_plain(it) for it in value.values() if type(it) is not str)
    if kind is list:
        return all(_is_plain(it) for it in value if type(it) is not str)
    if kind is float:
        return 1e-4 <= abs(value) < 1e15 and not value.is_integer()
    return kind is not int or abs(value) < 2**53


def parse_object(source: bytes) -> Fields:
    """Raises ValueError. A name given twice is refused: a reader might see the unhashed value."""
    value = orjson.loads(source)
    if type(value) is not dict:
        raise ValueError("it is not a JSON object")
    try:
        if orjson.dumps(value) != source:
            json.loads(source, object_pairs_hook=_refuse_repeats)
    except (orjson.JSONEncodeError, RecursionError):
        raise ValueError("it is nested too deeply") from None
    return cast(Fields, value)


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) != len(pairs):
        raise ValueError("it gives a field twice")
