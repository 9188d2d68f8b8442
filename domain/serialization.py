"""An event's stored form: a line of structure, then a line of salted free text that the first one seals.

Proofs cover the first line. Redaction drops the second, and the digest that stays gives nothing away,
because the salt goes with the text.
"""

from hashlib import sha256
from typing import Any

import orjson

from .events import Event
from .upcasting import upcast

SEPARATOR = b"\n"


def serialize(event: Event, salt: str) -> bytes:
    defaults = event.defaults
    structure = {name: value for name, value in vars(event).items() if value != defaults[name]}
    structure["type"], structure["v"] = event.topic, event.schema_version
    text = {name: structure.pop(name) for name in event.text_fields if name in structure}
    if not text:
        return _line(structure)
    # Of strings and lists of strings under ASCII names, this is the RFC 8785 form.
    salted = orjson.dumps(text | {"salt": salt}, option=orjson.OPT_SORT_KEYS)
    structure["text_digest"] = text_digest(salted)
    return _line(structure) + SEPARATOR + salted


def _line(structure: dict[str, Any]) -> bytes:
    return orjson.dumps(structure, default=vars, option=orjson.OPT_UTC_Z)


def text_digest(salted: bytes) -> str:
    return sha256(salted).hexdigest()


def deserialize(stored: bytes) -> Event:
    structure, _, salted = stored.partition(SEPARATOR)
    fields = orjson.loads(structure)
    had_text = fields.pop("text_digest", None)
    if salted:
        fields.update(orjson.loads(salted))
        del fields["salt"]
    elif had_text:
        fields["redacted"] = True
    return upcast(fields.pop("type"), fields.pop("v"), fields)
