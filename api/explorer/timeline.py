"""What happened under a key, one event at a time, with who acted and what it changed."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ...application.browsing import TimelineRequest
from ...contract.ledger import EventRow
from ...contract.lookups import HistoryRequest
from ...contract.memories import MemoryHistoryRequest
from ...contract.rows import MemoryRow, RecordRow
from ...domain.errors import NotFound
from ...domain.keys import DECISION_PREFIX
from .changes import Change, changes
from .visit import Visit

_PAGE = 20
_CHANGING_FIELDS = ("DecisionRecorded", "Reverted", "Amended", "MemorySet")


class Entry(NamedTuple):
    event: EventRow
    row: RecordRow | MemoryRow | None = None  # the record as this event left it
    changes: list[Change] | None = None  # None before the first record, and beside a redacted one


class Timeline(NamedTuple):
    entries: list[Entry]  # newest first
    cursor: int | None


def of_key(visit: Visit, key: str) -> Timeline:
    found = visit.ask(TimelineRequest, key=key, start=visit.param("cursor"), limit=_PAGE)
    return Timeline(_entries(visit, found.events), found.next_start)


def since(visit: Visit, keys: Sequence[str], position: int) -> list[Entry]:
    """The latest page of what has happened to each key after a position."""
    events = [
        event for key in keys for event in visit.ask(TimelineRequest, key=key, after=position, limit=_PAGE).events
    ]
    visit.describe(event.memory_key for event in events)
    return _entries(visit, sorted(events, key=lambda event: -event.position))


def record_at(visit: Visit, key: str, position: int | None = None) -> RecordRow | None:
    """A decision's latest record at a position, or else at the moment of the visit."""
    with suppress(NotFound):
        moment = {} if position is None else {"as_of": position}
        return visit.ask(HistoryRequest, memory_key=key, limit=1, **moment).records[0]
    return None


def _entries(visit: Visit, events: Sequence[EventRow]) -> list[Entry]:
    # A key's new record retires its last one, which goes without saying.
    events = [event for event in events if event.data.get("by_key") != event.memory_key]
    visit.describe(event.data.get(name, "") for event in events for name in ("by_key", "other_key", "from_key"))
    return [_entry(visit, event) for event in events]


def _entry(visit: Visit, event: EventRow) -> Entry:
    if event.type not in _CHANGING_FIELDS or event.redacted:
        return Entry(event)
    before, after = (_row_at(visit, event.memory_key, at) for at in (event.position - 1, event.position))
    comparable = before and after and not (before.redacted or after.redacted)
    return Entry(event, after, changes(before, after) if comparable and after else None)


def _row_at(visit: Visit, key: str, position: int) -> RecordRow | MemoryRow | None:
    if key.startswith(DECISION_PREFIX):
        return record_at(visit, key, position)
    rows = visit.ask(MemoryHistoryRequest, memory_key=key, limit=1, as_of=position).rows
    return next((row for row in rows if row.memory_key == key), None)
