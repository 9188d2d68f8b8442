"""Old versions of events become current ones as they are read. What is stored never changes."""

from collections.abc import Callable
from typing import Any

from .events import EVENT_TYPES, Event

Fields = dict[str, Any]

# (topic, version) → the step to the next version. A step must cope with free text that was redacted.
UPCASTERS: dict[tuple[str, int], Callable[[Fields], Fields]] = {}


def upcast(topic: str, version: int, fields: Fields) -> Event:
    event_type = EVENT_TYPES.get(topic)
    if event_type is None or version > event_type.schema_version:
        raise ValueError(f"{topic} version {version} is unknown to this release; upgrade Decisis")
    for step in range(version, event_type.schema_version):
        fields = UPCASTERS[topic, step](fields)
    # A newer release may have added an optional field, and servers of both run during an upgrade.
    return event_type.model_validate(fields, extra="ignore")
