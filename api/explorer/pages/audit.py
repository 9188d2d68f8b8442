"""The log's events, its latest checkpoint, and how far the views have read."""

from ....application.browsing import LogRequest
from ....contract.audit import CheckpointRequest
from ....contract.ledger import StatusRequest
from ....domain.errors import PreconditionFailed, Unavailable
from ..visit import Page, Visit

_PAGE = 25


def log(visit: Visit) -> Page:
    try:
        checkpoint, problem = visit.ask(CheckpointRequest), ""
    except (PreconditionFailed, Unavailable) as error:  # just when an auditor needs the rest of the page
        checkpoint, problem = None, error.message
    asked = {"key": visit.param("key"), "by": visit.param("agent")}
    asked |= {name: visit.param(name) for name in ("since", "until")}
    start = visit.number("cursor", 0) if visit.param("cursor") else None
    found = visit.ask(LogRequest, start=start, limit=_PAGE, **asked)
    values = {
        "checkpoint": checkpoint,
        "problem": problem,
        "progress": visit.ask(StatusRequest),
        "events": found.events,
        "cursor": found.next_start,
        "key": asked["key"],
        "is_filtered": any(asked.values()),
    }
    return Page("audit.html", values)
