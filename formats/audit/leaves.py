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
    """orjson writes the same bytes for nearly every event, many times faster than the library."""
    return orjson.dumps(_respelled(value), option=orjson.OPT_SORT_KEYS)


def _respelled(value: Any) -> Any:
    """The two differ in how they sort names outside ASCII, and spell whole, huge and tiny numbers."""
    kind: Any = value.__class__
    if kind is dict:
        members = {name: it if type(it) is str else _respelled(it) for name, it in value.items()}
        if "".join(members).isascii():
            return members
        names = sorted(members, key=lambda name: name.encode("utf-16-be"))
        return orjson.Fragment(orjson.dumps({name: _written(members[name]) for name in names}))
    if kind is list:
        return [it if type(it) is str else _respelled(it) for it in value]
    if kind is float and (value.is_integer() or not 1e-4 <= abs(value) < 1e15):
        return orjson.Fragment(rfc8785.dumps(value))
    if kind is int and abs(value) >= 2**53:
        # A large float is written as bare digits, and so is read back as an integer.
        if rfc8785.dumps(float(value)) != b"%d" % value:
            raise ValueError("the integer is no IEEE 754 number")
        return orjson.Fragment(b"%d" % value)
    return value


def _written(respelled: Any) -> orjson.Fragment:
    return orjson.Fragment(orjson.dumps(respelled, option=orjson.OPT_SORT_KEYS))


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
