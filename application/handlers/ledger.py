"""ledger.*: the log itself, and counts of what it holds."""

import time
from functools import partial

from ...contract.ledger import (
    EventRow,
    EventsAnswer,
    EventsRequest,
    NamespaceRow,
    NamespacesAnswer,
    NamespacesRequest,
    TallyAnswer,
    TallyRequest,
)
from ...domain import keys
from ...domain.errors import RateLimited
from ...domain.events import Event
from ...projections.budget import Budget
from ...projections.cursors import bad_cursor
from ...projections.engine.read_context import ReadContext
from ...projections.graph import listing
from ...store.mapper import Entry, UnreadableEvent, to_event
from ..registry import RequestContext, read, serve

_GAP_SECONDS = 0.02  # between a long poll's looks, since a commit to any namespace wakes it
_ENVELOPE = {"org", "namespace", "receipt", *EventRow.model_fields}


@serve(EventsRequest, long_running=True)
def events(request: EventsRequest, context: RequestContext) -> EventsAnswer:
    ledger = context.ledger

    def look() -> EventsAnswer:
        return ledger.read(context.space, (), partial(_events, request), request.as_of)

    answer = look()
    if answer.events or not request.wait_s or request.as_of is not None:
        return answer

    def found_some() -> bool:
        nonlocal answer
        time.sleep(_GAP_SECONDS)
        answer = look()
        return bool(answer.events) or ledger.closing

    if not ledger.long_polls.acquire(blocking=False):
        raise RateLimited("the server has too many long polls open; wait a moment and ask again")
    try:
        ledger.commits.wait_until(found_some, request.wait_s, poll=0.25)
    finally:
        ledger.long_polls.release()
    return answer


def _events(request: EventsRequest, read_context: ReadContext) -> EventsAnswer:
    with read_context.log.database.session() as session:
        streams = [read_context.key_id(key) for key in keys.spellings(request.memory_key)] if request.memory_key else []
        # The exact key wins over the prefixed one, wherever its events lie.
        known = (name for name in streams if read_context.log.space_page(session, read_context.space, 0, 1, name))
        stream = next(known, streams[0]) if streams else None
        entries = read_context.log.space_page(session, read_context.space, request.after, request.limit, stream)
    budget = Budget()
    rows = (_event_row(entry) for entry in entries if entry.position <= read_context.position)
    shown = [row for row in rows if budget.admits(row.data)]
    next_after = shown[-1].position if shown else request.after
    return EventsAnswer(
        events=shown, next_after=next_after, position=read_context.position, warnings=read_context.warnings
    )


def _event_row(entry: Entry) -> EventRow:
    try:
        event, kind = to_event(entry), entry.topic
        data = event.model_dump(mode="json", exclude=_ENVELOPE)
    except UnreadableEvent as error:
        event, kind = Event(position=entry.position, at=entry.at, org="", namespace=""), "Unreadable"
        data = {"error": str(error)}
    return EventRow.model_validate(vars(event) | {"type": kind, "data": data})


@serve(NamespacesRequest)
def namespaces(request: NamespacesRequest, context: RequestContext) -> NamespacesAnswer:
    if request.cursor and not (request.cursor.isdecimal() and len(request.cursor) < 10):
        raise bad_cursor()
    token, skipped = context.caller.token, int(request.cursor or 0)
    rows = context.ledger.database.rows(
        "SELECT space, org, namespace, position AS events, at AS last_event_at FROM decisis.heads "
        "WHERE org = coalesce(%s, org) AND namespace = coalesce(%s, namespace) ORDER BY org, namespace "
        "OFFSET %s LIMIT %s",
        [token.org if token else request.org or None, token and token.namespace, skipped, request.limit + 1],
    )
    answer = NamespacesAnswer(
        namespaces=[], next_cursor=str(skipped + request.limit) if rows[request.limit :] else None
    )
    for row in rows[: request.limit]:
        if request.counts:
            counts, stale = context.ledger.read(row["space"], ["graph"], lambda it: (listing.counts(it), it.stale))
            answer.stale |= stale
            for field, kind in (("decisions", "decision"), ("memories", "memory")):
                row[field] = sum(c["count"] for c in counts if (c["kind"], c["status"]) == (kind, "active"))
        answer.namespaces.append(NamespaceRow.model_validate(row))
    return answer


@read(TallyRequest, "graph")
def tally(_: TallyRequest, read_context: ReadContext, __: RequestContext) -> TallyAnswer:
    return listing.tally(read_context)
