"""Reads that only the explorer needs. They are operations like any other, but the registry does not list them."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from ..contract.base import Model, Read, ReadAnswer
from ..contract.fields import MAX_POSITION, Cursor, Instant, Key, KeyOrEmpty, Position, Word
from ..contract.filters import DecisionFilters, LastInstant
from ..contract.ledger import EventRow
from ..contract.rows import MemoryRow
from ..domain.values import Kind, Scalar, Status
from ..projections import browsing
from ..projections.budget import Budget
from ..projections.cursors import next_cursor, resume
from ..projections.doubt.marks import STANDING_VIEWS, add_standing
from ..projections.engine.read_context import ReadContext
from ..projections.graph import records
from .handlers.ledger import event_row, is_visible
from .registry import Operation, RequestContext, placed


class CategoriesAnswer(ReadAnswer):
    counts: dict[str, int]


class CategoriesRequest(DecisionFilters, Read[CategoriesAnswer]):
    op = "explorer.categories"


class SuggestionsAnswer(ReadAnswer):
    by_filter: dict[str, list[str]]


class SuggestionsRequest(Read[SuggestionsAnswer]):
    op = "explorer.suggestions"


class Brief(Model):
    memory_key: str
    kind: Kind
    position: int
    user_id: str
    status: Status
    text: str  # its opening
    repo: str
    path: str  # of the file that it was taken from
    deleted_by: str | None
    deleted_at: datetime | None
    retired_reason: str


class BriefsAnswer(ReadAnswer):
    briefs: list[Brief]


class BriefsRequest(Read[BriefsAnswer]):
    op = "explorer.briefs"

    keys: list[str]


class LinkSentence(Model):
    from_key: str
    relation: str
    to_key: str
    link_id: str


class LinksAnswer(ReadAnswer):
    links: list[LinkSentence]
    truncated: bool


class LinksRequest(Read[LinksAnswer]):
    op = "explorer.links"

    memory_key: Key
    limit: int


class FactsAnswer(ReadAnswer):
    memories: list[MemoryRow]
    next_cursor: str | None


class FactsRequest(Read[FactsAnswer]):
    op = "explorer.facts"

    retired: bool = False

    limit: int
    cursor: Cursor = ""


class EventsPage(ReadAnswer):
    events: list[EventRow]
    next_start: int | None


class LogRequest(Read[EventsPage]):
    """Newest first; or with a key, its events and those of its links, oldest first."""

    op = "explorer.log"

    key: KeyOrEmpty = ""
    by: Word = ""  # an agent, or a token's name
    since: Instant | None = None
    until: LastInstant | None = None
    start: Position | None = None
    limit: int


class TimelineRequest(Read[EventsPage]):
    """A key's own events, newest first."""

    op = "explorer.timeline"

    key: Key
    after: Position = 0
    start: Position = MAX_POSITION
    limit: int


class InDoubtAnswer(ReadAnswer):
    keys: list[str]


class InDoubtRequest(Read[InDoubtAnswer]):
    op = "explorer.in_doubt"

    keys: list[str]


class SpellingsAnswer(ReadAnswer):
    spellings: list[str]


class SpellingsRequest(Read[SpellingsAnswer]):
    op = "explorer.spellings"

    column: browsing.Spelled
    typed: str


class AttributesAnswer(ReadAnswer):
    attributes: list[tuple[str, Scalar]]


class AttributesRequest(Read[AttributesAnswer]):
    op = "explorer.attributes"

    name: str
    texts: list[str]


def _categories(request: CategoriesRequest, context: ReadContext) -> CategoriesAnswer:
    return CategoriesAnswer(counts=browsing.category_counts(context, request))


def _suggestions(_: SuggestionsRequest, context: ReadContext) -> SuggestionsAnswer:
    return SuggestionsAnswer(by_filter=browsing.suggestions(context))


def _briefs(request: BriefsRequest, context: ReadContext) -> BriefsAnswer:
    return BriefsAnswer.model_validate({"briefs": browsing.briefs(context, request.keys)})


def _links(request: LinksRequest, context: ReadContext) -> LinksAnswer:
    found = browsing.links(context, request.memory_key, request.limit + 1)
    return LinksAnswer.model_validate({"links": found[: request.limit], "truncated": len(found) > request.limit})


def _facts(request: FactsRequest, context: ReadContext) -> FactsAnswer:
    positions = browsing.newest_facts(context, request.retired, resume(context, request.cursor), request.limit + 1)
    rows = [records.memory_row(row) for row in records.by_positions(context, positions[: request.limit], Budget())]
    cursor = next_cursor(context, rows[-1].position) if len(rows) < len(positions) else None
    return FactsAnswer(memories=rows, next_cursor=cursor)


def _log(request: LogRequest, context: ReadContext) -> EventsPage:
    first, last = browsing.span(context, request.since, request.until)
    unsearched = None
    if request.key:
        streams, first = browsing.streams_about(context, request.key), max(first, request.start or 0)
        found = browsing.events_of(context, streams, request.by, first, last, request.limit + 1)
    else:
        last = last if request.start is None else min(last, request.start)
        found, searched_to = browsing.latest_events(context, request.by, first, last, request.limit + 1)
        unsearched = searched_to - 1 if searched_to > first else None
    next_start = found.pop() if len(found) > request.limit else unsearched
    return EventsPage(events=_events_at(context, found), next_start=next_start)


def _timeline(request: TimelineRequest, context: ReadContext) -> EventsPage:
    last = min(request.start, context.position)
    found = browsing.latest_events_of(context, request.key, request.after, last, request.limit + 1)
    next_start = found.pop() if len(found) > request.limit else None
    return EventsPage(events=_events_at(context, found), next_start=next_start)


def _events_at(context: ReadContext, positions: list[int]) -> list[EventRow]:
    with context.database.session() as session:
        entries = filter(None, (context.log.entry_at(session, context.space, position) for position in positions))
        return [row for row in map(event_row, entries) if is_visible(context, session, row)]


def _in_doubt(request: InDoubtRequest, context: ReadContext) -> InDoubtAnswer:
    rows = [row for row in browsing.briefs(context, request.keys) if row["kind"] == "decision"]
    add_standing(context, rows)
    return InDoubtAnswer(keys=[row["memory_key"] for row in rows if row["in_doubt"]])


def _spellings(request: SpellingsRequest, context: ReadContext) -> SpellingsAnswer:
    return SpellingsAnswer(spellings=browsing.stored_spellings(context, request.column, request.typed))


def _attributes(request: AttributesRequest, context: ReadContext) -> AttributesAnswer:
    found = browsing.stored_attributes(context, request.name, request.texts)
    return AttributesAnswer(attributes=[(row["name"], row["value"]) for row in found])


def _reading(request_type: type[Read[Any]], query: Callable[[Any, ReadContext], ReadAnswer], *views: str) -> Operation:
    def handler(request: Read[Any], context: RequestContext) -> ReadAnswer:
        # The log must stay readable while a view is stopped, which is when an auditor needs it.
        log_alone = isinstance(request, LogRequest) and not request.key
        return context.read(
            [] if log_alone else views or ["graph"], lambda it: placed(query(request, it), it), request.as_of
        )

    return Operation(request_type, handler=handler)


BROWSING = {
    operation.name: operation
    for operation in (
        _reading(CategoriesRequest, _categories),
        _reading(SuggestionsRequest, _suggestions),
        _reading(BriefsRequest, _briefs),
        _reading(LinksRequest, _links),
        _reading(FactsRequest, _facts),
        _reading(LogRequest, _log),
        _reading(TimelineRequest, _timeline),
        _reading(InDoubtRequest, _in_doubt, *STANDING_VIEWS),
        _reading(SpellingsRequest, _spellings),
        _reading(AttributesRequest, _attributes),
    )
}


def unpinned(cursor: str) -> str:
    """The same page as the ledger stands now. A cursor would show it as it stood when the first page was read."""
    return re.sub(r"(?<![^+])\d+(?=-)", str(MAX_POSITION), cursor)
