"""Between events and the rows of the log."""

import os
from dataclasses import dataclass
from datetime import datetime

from eventsourcing.persistence import MapperDeserialisationError, Notification

from ..domain.events import Event
from ..domain.sealing import seal, unseal

# The writer and every projector soon read what was just written, so small events are kept by their stored form.
_RECENT_EVENTS, _SMALL_BYTES = 3_000, 2_000
_recent: dict[bytes, Event] = {}


@dataclass(frozen=True)
class Entry(Notification):
    """The library's stored event, with its place in a namespace. `id` is 0 until it is appended."""

    space: str
    position: int
    at: datetime


class UnreadableEvent(MapperDeserialisationError):
    def __init__(self, entry: Entry, cause: Exception) -> None:
        # A validation error quotes its input, and users' text must stay out of logs.
        reason = str(cause) if type(cause) is ValueError else type(cause).__name__
        super().__init__(f"the event at position {entry.position} cannot be read: {reason}")


def to_entry(event: Event, stream_version: int, state: bytes | None = None) -> Entry:
    """Give `state` to keep a stored form, as a restore must."""
    return Entry(
        originator_id=event.stream_id,
        originator_version=stream_version,
        topic=event.topic,
        state=state or _remembered(seal(event, salt=os.urandom(16).hex()), event),
        id=0,
        space=event.space,
        position=event.position,
        at=event.at,
    )


def to_event(entry: Entry) -> Event:
    if event := _recent.get(entry.state):
        return event
    try:
        return unseal(entry.state)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UnreadableEvent(entry, error) from error


def _remembered(state: bytes, event: Event) -> bytes:
    if len(state) <= _SMALL_BYTES:
        if len(_recent) >= _RECENT_EVENTS:
            for older in list(_recent)[: _RECENT_EVENTS // 4]:
                _recent.pop(older, None)
        _recent[state] = event
    return state
