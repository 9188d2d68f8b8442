"""Reads that only the explorer needs. They are operations like any other, but the registry does not list them."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from ..contract.base import Model, Read, ReadAnswer
from ..contract.fields import MAX_POSITION, Cursor, Instant, Key, KeyOrEmpty, Position, Word
from ..contract.filters import DecisionFilters, LastInstant
from ..contract.rows import MemoryRow
from ..domain.values import Kind, Status
from ..projections import browsing
from ..projections.budget import Budget
from ..projections.cursors import next_cursor, resume
from ..projections.engine.read_context import ReadContext
from ..projections.graph import records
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
    record_id: str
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

    limit: int
    cursor: Cursor = ""


class PositionsAnswer(ReadAnswer):
    positions: list[int]  # of a key, oldest first; otherwise newest first
    next_start: int | None


class PositionsRequest(Read[PositionsAnswer]):
    op = "explorer.positions"

    key: KeyOrEmpty = ""
    by: Word = ""
    since: Instant | None = None
    until: LastInstant | None = None
    start: Position | None = None
    limit: int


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
    positions = browsing.newest_facts(context, resume(context, request.cursor), request.limit + 1)
    rows = [records.memory_row(row) for row in records.by_positions(context, positions[: request.limit], Budget())]
    cursor = next_cursor(context, rows[-1].position) if len(rows) < len(positions) else None
    return FactsAnswer(memories=rows, next_cursor=cursor)


def _positions(request: PositionsRequest, context: ReadContext) -> PositionsAnswer:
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
    return PositionsAnswer(positions=found, next_start=next_start)


def _reading(request_type: type[Read[Any]], query: Callable[[Any, ReadContext], ReadAnswer]) -> Operation:
    def handler(request: Read[Any], context: RequestContext) -> ReadAnswer:
        # The log must stay readable while a view is stopped, which is when an auditor needs it.
        log_alone = isinstance(request, PositionsRequest) and not request.key
        return context.read([] if log_alone else ["graph"], lambda it: placed(query(request, it), it), request.as_of)

    return Operation(request_type, handler=handler)


BROWSING = {
    operation.name: operation
    for operation in (
        _reading(CategoriesRequest, _categories),
        _reading(SuggestionsRequest, _suggestions),
        _reading(BriefsRequest, _briefs),
        _reading(LinksRequest, _links),
        _reading(FactsRequest, _facts),
        _reading(PositionsRequest, _positions),
    )
}


def unpinned(cursor: str) -> str:
    """The same page as the ledger stands now. A cursor would show it as it stood when the first page was read."""
    return re.sub(r"^\d+(?=-)", str(MAX_POSITION), cursor)
