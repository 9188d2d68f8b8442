"""Between events and the rows of the log, as the `eventsourcing` library's transcoder and mapper."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from eventsourcing.persistence import Mapper, MapperDeserialisationError, Notification, StoredEvent, Transcoder

from ..domain.events import Event, Redacted
from ..domain.serialization import SEPARATOR, deserialize, serialize
from .text_caches import CLEARERS, forget_texts

# The writer and every projector soon read what was just written, so small events are kept by their stored form.
_RECENT_EVENTS, _SMALL_BYTES = 3_000, 2_000
_recent: dict[bytes, Event] = {}
CLEARERS.append(_recent.clear)
_SALT_BYTES = 16


@dataclass(frozen=True)
class Entry(Notification):
    """The library's stored event, with its place in a namespace. `id` is 0 until it is appended."""

    space: str
    position: int
    at: datetime

    def is_same_event(self, other: "Entry") -> bool:
        """Even if one is redacted: the first line holds the event's time and the digest of its salted text."""
        return self.state.partition(SEPARATOR)[0] == other.state.partition(SEPARATOR)[0]


class UnreadableEvent(MapperDeserialisationError):
    def __init__(self, stored: StoredEvent, cause: Exception) -> None:
        # A validation error quotes its input, and users' text must stay out of logs.
        reason = str(cause) if type(cause) is ValueError else type(cause).__name__
        in_stream = f"version {stored.originator_version} of stream {stored.originator_id}"
        where = f"position {stored.position}" if isinstance(stored, Entry) else in_stream
        super().__init__(f"the event at {where} cannot be read: {reason}")


class EventTranscoder(Transcoder):
    def __init__(self, expected: int = 1) -> None:
        """It draws the salts of `expected` events in one call, because each call to urandom releases the GIL."""
        self._expected = expected
        self._salts: list[str] = []

    def encode(self, obj: Event) -> bytes:
        if not self._salts:
            self._salts = os.urandom(_SALT_BYTES * self._expected).hex(" ", _SALT_BYTES).split()
        return serialize(obj, self._salts.pop())

    def decode(self, data: bytes) -> Event:
        return deserialize(data)


class EventMapper(Mapper[str]):
    """Gives the classes of `decisis.domain.events` for what any recorder reads from the log."""

    def __init__(self, transcoder: Transcoder | None = None) -> None:
        super().__init__(transcoder or EventTranscoder())

    def to_stored_event(self, domain_event: Any) -> Entry:
        """Takes an event and its place in its stream, since an event knows only its position in its namespace."""
        event, version = domain_event
        return to_entry(event, version, self.transcoder.encode(event))

    def to_domain_event(self, stored_event: StoredEvent) -> Any:
        try:
            return self.transcoder.decode(stored_event.state)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UnreadableEvent(stored_event, error) from error


_READER = EventMapper()


def to_entries(events: Sequence[tuple[Event, int]]) -> list[Entry]:
    """Each event comes with its place in its stream."""
    entries = list(map(EventMapper(EventTranscoder(len(events))).to_stored_event, events))
    _remember(
        {it.state: event for it, (event, _) in zip(entries, events, strict=True) if len(it.state) <= _SMALL_BYTES}
    )
    return entries


def to_entry(event: Event, stream_version: int, state: bytes) -> Entry:
    return Entry(event.stream_id, stream_version, event.topic, state, 0, event.space, event.position, event.at)


def to_event(entry: Entry) -> Event:
    if entry.topic == Redacted.topic:
        forget_texts()
    return _recent.get(entry.state) or _READER.to_domain_event(entry)


def _remember(events: dict[bytes, Event]) -> None:
    _recent.update(events)
    if len(_recent) > _RECENT_EVENTS:
        for older in list(_recent)[: -_RECENT_EVENTS * 3 // 4]:
            _recent.pop(older, None)
