"""ledger.*: the log itself, and counts of what it holds."""

import time
from functools import partial

import orjson

from ...contract.ledger import (
    EVENT_ENVELOPE,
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
from ...domain.events import Event
from ...domain.ownership import may_see
from ...domain.values import NOBODY
from ...projections.budget import Budget
from ...projections.cursors import bad_cursor
from ...projections.engine.read_context import ReadContext
from ...projections.graph import tally
from ...store.connections import Session
from ...store.mapper import Entry, UnreadableEvent, to_event
from ...store.readers import while_asleep
from ..registry import RequestContext, read, serve

_GAP_SECONDS = 0.02  # between a long poll's looks, since a commit to any namespace wakes it


@serve(EventsRequest, long_running=True)
def events(request: EventsRequest, context: RequestContext) -> EventsAnswer:
    ledger = context.ledger

    def look(after: int) -> EventsAnswer:
        return context.read((), partial(_events, request, after), request.as_of)

    answer = look(request.after)
    if answer.events or not request.wait_s or request.as_of is not None:
        return answer

    def found_some() -> bool:
        nonlocal answer
        with while_asleep():
            time.sleep(_GAP_SECONDS)
        answer = look(answer.next_after)
        return bool(answer.events) or ledger.closing

    with ledger.limiter.holding(context.author.org, "long polls open"):
        ledger.commits.wait_until(found_some, request.wait_s, poll=0.25)
    return answer


def _events(request: EventsRequest, after: int, read_context: ReadContext) -> EventsAnswer:
    answer = EventsAnswer(events=[], next_after=after, position=read_context.position, warnings=read_context.warnings)
    if after >= read_context.position:
        return answer
    agent, budget = request.agent_filter, Budget()
    with read_context.database.session() as session:
        page = partial(read_context.log.space_page, session, read_context.space)
        streams = [read_context.key_id(key) for key in keys.spellings(request.memory_key)] if request.memory_key else []
        # The exact key wins over the prefixed one, wherever its events lie.
        stream = next((name for name in streams if page(0, 1, name)), streams[0]) if streams else None
        # Postgres passes over most events of other agents by their bytes. The rest merely quote this one.
        named = b'"agent":' + orjson.dumps(agent) if agent else b""
        while not answer.events and answer.next_after < read_context.position:
            entries = page(answer.next_after, request.limit, stream, named)
            entries = [entry for entry in entries if entry.position <= read_context.position]
            if not entries:
                answer.next_after = read_context.position if agent else answer.next_after
                break
            for row in map(event_row, entries):
                if agent in (None, row.agent) and is_visible(read_context, session, row):
                    if not budget.admits(row.data):
                        return answer
                    answer.events.append(row)
                answer.next_after = row.position
    return answer


def is_visible(context: ReadContext, session: Session, row: EventRow) -> bool:
    """What follows on a record, such as an outcome, belongs to the person whose record it is."""
    if context.person == NOBODY or not may_see(context.person, row.user_id):
        return context.person == NOBODY
    position = keys.position_of(row.data.get("record_id", ""))
    record = position and position != row.position and context.log.entry_at(session, context.space, position)
    return not record or may_see(context.person, event_row(record).user_id)


def event_row(entry: Entry) -> EventRow:
    try:
        event, kind = to_event(entry), entry.topic
        data = event.model_dump(mode="json", exclude=EVENT_ENVELOPE)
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
            counts, stale = context.ledger.read(row["space"], ["graph"], lambda it: (tally.counts(it), it.stale))
            answer.stale |= stale
            for field, kind in (("decisions", "decision"), ("memories", "memory")):
                row[field] = sum(c["count"] for c in counts if (c["kind"], c["status"]) == (kind, "active"))
        answer.namespaces.append(NamespaceRow.model_validate(row))
    return answer


@read(TallyRequest, "graph")
def count_all(_: TallyRequest, read_context: ReadContext, __: RequestContext) -> TallyAnswer:
    return tally.tally(read_context)
