"""The log's events, its latest checkpoint, and how far the views have read."""

from ....contract.audit import CheckpointRequest
from ....contract.ledger import EventsRequest, StatusRequest
from ....domain.errors import Unavailable
from ..visit import Page, Visit

_PAGE = 25


def log(visit: Visit) -> Page:
    try:
        checkpoint, problem = visit.ask(CheckpointRequest), ""
    except Unavailable as error:  # just when an auditor needs the rest of the page
        checkpoint, problem = None, error.message
    values = {"checkpoint": checkpoint, "problem": problem, "progress": visit.ask(StatusRequest)}
    key = visit.query.get("key", "")
    return Page("audit.html", values | (_events_of(visit, key) if key else _latest_events(visit)))


def _latest_events(visit: Visit) -> dict[str, object]:
    """Newest first. The cursor is the position of a page's first event."""
    assert visit.moment
    last = min(visit.number("cursor", visit.moment.position), visit.moment.position)
    after = max(0, last - _PAGE)
    events = visit.ask(EventsRequest, after=after, limit=_PAGE, as_of=last).events
    # Huge events end an answer early, and it is the newest that would be missing.
    while events and events[-1].position < last:
        events = visit.ask(EventsRequest, after=events[-1].position, limit=_PAGE, as_of=last).events
    return {"events": events[::-1], "cursor": events[0].position - 1 if events else None, "key": ""}


def _events_of(visit: Visit, key: str) -> dict[str, object]:
    """Oldest first, as a key's story reads."""
    page = visit.ask(EventsRequest, memory_key=key, after=visit.number("cursor", 0), limit=_PAGE)
    more = visit.ask(EventsRequest, memory_key=key, after=page.next_after, limit=1).events
    return {"events": page.events, "cursor": page.next_after if more else None, "key": key}
