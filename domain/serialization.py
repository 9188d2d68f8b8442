"""An event's stored form: a line of structure, then a line of salted free text whose digest is in the first.

Proofs cover the first line. Redaction drops the second, and the digest that stays gives nothing away,
because the salt goes with the text.
"""

from hashlib import sha256
from typing import Any

import orjson
import rfc8785

from .events import ONCE_SIGNED, Event
from .upcasting import upcast

SEPARATOR = b"\n"


def serialize(event: Event, salt: str) -> bytes:
    defaults = event.defaults
    structure = {name: value for name, value in vars(event).items() if value != defaults[name]}
    structure["type"], structure["v"] = event.topic, event.schema_version
    signed = structure.pop("signed", ())
    text = {name: structure.pop(name) for name in event.text_fields if name in structure and name not in signed}
    if not text:
        return _line(structure)
    if "rules" in text:
        text["rules"] = [rule.model_dump(mode="json") for rule in text["rules"]]
    salted = _canonical(text | {"salt": salt})
    structure["text_digest"] = text_digest(salted)
    return _line(structure) + SEPARATOR + salted


def _canonical(text: dict[str, Any]) -> bytes:
    """RFC 8785. For strings and lists of them, orjson writes the same bytes several times faster."""
    if dict in map(type, text.values()):
        return rfc8785.dumps(text)
    return orjson.dumps(text, option=orjson.OPT_SORT_KEYS)


def _line(structure: dict[str, Any]) -> bytes:
    return orjson.dumps(structure, default=vars, option=orjson.OPT_UTC_Z)


def text_digest(salted: bytes) -> str:
    return sha256(salted).hexdigest()


def deserialize(stored: bytes) -> Event:
    structure, _, salted = stored.partition(SEPARATOR)
    fields = orjson.loads(structure)
    had_text = fields.pop("text_digest", None)
    if not ONCE_SIGNED.isdisjoint(fields):
        fields["signed"] = sorted(ONCE_SIGNED.intersection(fields))
    if salted:
        fields.update(orjson.loads(salted))
        del fields["salt"]
    elif had_text:
        fields["redacted"] = True
    return upcast(fields.pop("type"), fields.pop("v"), fields)
