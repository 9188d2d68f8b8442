"""Between events and the rows of the log."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from eventsourcing.persistence import MapperDeserialisationError, Notification

from ..domain.events import Event
from ..domain.serialization import deserialize, serialize

# The writer and every projector soon read what was just written, so small events are kept by their stored form.
_RECENT_EVENTS, _SMALL_BYTES = 3_000, 2_000
_recent: dict[bytes, Event] = {}
_SALT_BYTES = 16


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


def to_entries(events: Sequence[tuple[Event, int]]) -> list[Entry]:
    """Each event comes with its place in its stream."""
    salts = os.urandom(_SALT_BYTES * len(events)).hex(" ", _SALT_BYTES).split()  # a call gives up the interpreter
    states = [serialize(event, salt) for (event, _), salt in zip(events, salts, strict=True)]
    _remember({state: event for state, (event, _) in zip(states, events, strict=True) if len(state) <= _SMALL_BYTES})
    return [to_entry(event, version, state) for state, (event, version) in zip(states, events, strict=True)]


def to_entry(event: Event, stream_version: int, state: bytes) -> Entry:
    return Entry(
        originator_id=event.stream_id,
        originator_version=stream_version,
        topic=event.topic,
        state=state,
        id=0,
        space=event.space,
        position=event.position,
        at=event.at,
    )


def to_event(entry: Entry) -> Event:
    if event := _recent.get(entry.state):
        return event
    try:
        return deserialize(entry.state)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UnreadableEvent(entry, error) from error


def _remember(events: dict[bytes, Event]) -> None:
    _recent.update(events)
    if len(_recent) > _RECENT_EVENTS:
        for older in list(_recent)[: -_RECENT_EVENTS * 3 // 4]:
            _recent.pop(older, None)
